"""`kern-kernel repl` on a pty. tmux is the terminal, so the tests see what a person sees."""

import json

import pytest

from support import program, wait_for


class Terminal:
    def __init__(self, user, *flags):
        self.user = user
        # The shell shows the exit code, and whether the terminal's modes were put back.
        script = 'a=$(stty -g); "$@"; s=$?; [ "$a" = "$(stty -g)" ] && echo "exit $s"; read _'
        command = ["sh", "-c", script, "sh", user.binary, "repl", "--timeout", "200s", *flags]
        self.socket = user.tmp / f"tmux{len(list(user.tmp.glob('tmux*')))}"
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", "60", "-y", "40", *command)
        self.shows(">>>")

    def tmux(self, *args, **options):
        return self.user.run(program("tmux"), "-u", "-S", self.socket, *args, **options).stdout

    def lines(self):
        return self.tmux("capture-pane", "-p").rstrip().splitlines()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def paste(self, text, *flags):
        self.tmux("load-buffer", "-", input=text)
        self.tmux("paste-buffer", *flags)

    def shows(self, *ending):
        """Wait until the screen ends with these lines. Each may be only the start of its line."""

        def matches():
            last = self.lines()[-len(ending) :]
            return (
                len(last) == len(ending)
                and last[-1] == ending[-1]
                and all(map(str.startswith, last, ending))
            )

        try:
            wait_for(matches, timeout=40)
        except AssertionError:
            pytest.fail(f"wanted {ending}, but the screen is:\n" + "\n".join(self.lines()))

    def enter(self, line, *ending):
        self.press("-l", line)
        self.press("Enter")
        self.shows(*ending)


@pytest.fixture
def start(user):
    started = []
    yield lambda *flags: started.append(Terminal(user, *flags)) or started[-1]
    for terminal in started:
        terminal.tmux("kill-server", status=None)


@pytest.mark.parametrize("shell", ["plain", "ipython"])
def test_blocks_are_indented_and_end_at_a_blank_line(start, shell):
    t = start("--shell", shell)
    t.enter("def sign(n):", ">>> def sign(n):", "...")
    t.enter("if n < 0:", "...     if n < 0:", "...")
    t.enter("s = -1", "...         s = -1", "...")
    t.enter("else:", "...     else:", "...")
    t.enter("        s = 1", "...         s = 1", "...")  # typing the indent works too
    t.press("BSpace")
    t.enter("return s", "...     return s", "...")
    t.press("Enter")
    t.shows("...", ">>>")
    t.enter("sign(-5), sign(5)", "(-1, 1)", ">>>")


def test_a_paste_is_one_cell_and_waits_for_enter(start):
    t = start()
    t.paste("def f():\n\tx = 'é世'\n\n\treturn x\nf()", "-p")
    t.shows(">>> def f():", "...     x = 'é世'", "...", "...     return x", "... f()")
    t.press("Enter")
    t.shows("'é世'", ">>>")
    t.paste(
        "for i in (1, 2):\n\tif i > 1:\n\t\tprint(i)\n\n"
    )  # a terminal that does not mark pastes
    t.shows("2", ">>>")


def test_history_recalls_whole_blocks_in_a_later_session(start, user):
    t = start("--workspace", user.work)
    t.paste("for i in [1]:\n    print(i + 10)\n", "-p")
    t.press("Enter")
    t.shows("11", ">>>")
    t.enter("'other'", "'other'", ">>>")
    t.press("C-d")
    t.shows("exit 0")
    assert list(user.work.iterdir()) == []
    saved = user.home / ".local/share/kern-kernel/history-python.jsonl"
    assert json.loads(saved.read_text().splitlines()[-1]) == "'other'"
    assert saved.stat().st_mode & 0o077 == 0

    t = start()
    t.press("f", "Up", "Up", "End", "Left", "Left", "BSpace", "5", "Down", "End", "Enter")
    t.shows(">>> for i in [5]:", "...     print(i + 10)", "...")
    t.press("Enter")
    t.shows("15", ">>>")
    t.press("C-r", "oth", "Enter")
    t.shows(">>> 'other'", "'other'", ">>>")


def test_completion_and_long_lines(start):
    t = start()
    t.enter("value_one = 1; value_two = 2", ">>> value_one", ">>>")
    t.press("'世' and valu", "Tab")
    t.shows(">>> '世' and value_")
    t.press("Tab")
    t.shows("value_one  value_two", ">>> '世' and value_")
    t.press("t", "Tab", "Enter")
    t.shows("2", ">>>")
    t.press("'" + "a" * 70 + "')", "Home", "len(")
    t.shows("2", ">>> len('" + "a" * 50, "a" * 20 + "')")
    t.press("Enter")
    t.shows("70", ">>>")


def test_input_prompts(start, user):
    t = start()
    t.enter("input('Name: ')", "Name:")
    t.enter("Ada", "Name: Ada", "'Ada'", ">>>")
    t.enter("import getpass; len(getpass.getpass('Key: '))", "Key:")
    t.enter("sesame", "Key:", "6", ">>>")
    assert "sesame" not in "".join(t.lines())
    assert "Ada" not in (user.home / ".local/share/kern-kernel/history-python.jsonl").read_text()
    for key, error in [("C-d", "EOFError"), ("C-c", "KeyboardInterrupt")]:
        t.enter("input('? ')", "?")
        t.press(key)
        t.shows(error, ">>>")


def test_ctrl_c_drops_a_line_interrupts_a_cell_and_then_insists(start):
    t = start()
    t.press("unfinished", "C-c")
    t.shows(">>> unfinished^C", ">>>")
    t.enter("x = 5; exec('print(\"spinning\")\\nwhile 1: pass')", "spinning")
    t.press("C-c")
    t.shows("KeyboardInterrupt", ">>>")
    t.enter("x", "5", ">>>")

    t.enter("import signal, time; signal.signal(2, signal.SIG_IGN); print(1); time.sleep(99)", "1")
    t.press("C-c", "C-c")
    t.shows(">>>")
    t.enter("'x' in globals()", "False", ">>>")
    t.enter("exit()", "exit 0")


def test_late_output_goes_above_what_is_being_typed(start, user):
    t = start("--workspace", user.work)
    t.paste(
        "import os, threading, time\ndef late():\n"
        "    while not os.path.exists('go'): time.sleep(0.01)\n    print('late')\n"
        "threading.Thread(target=late).start()",
        "-p",
    )
    t.press("Enter", "1 +")
    t.shows(">>> 1 +")
    (user.work / "go").touch()
    t.shows("... threading", "late", ">>> 1 +")
    t.enter(" 1", "2", ">>>")


def test_node(start):
    t = start("--language", "node")
    t.enter("function twice(n) {", "...")
    t.enter("return 2 * n", "...   return 2 * n", "...")
    t.enter("}", "... }", ">>>")
    t.enter("twice(21)", "42", ">>>")


@pytest.mark.parametrize(
    ("flags", "network"),
    [
        ([], "network off,"),
        (["--network"], "network on,"),
        (["--engine", "kern", "--egress-allow", "a.test"], "network only a.test,"),
    ],
)
def test_the_greeting_describes_the_network(start, flags, network):
    assert network in start(*flags).tmux("capture-pane", "-p", "-J")
