"""The frames themselves: whole, in order, and each request answered once."""

import json
import random
import socket
import subprocess

import pytest
from shim_host import BOOT, MARK, pack

from support import PYTHON_OLDEST


def test_plain_starts_without_heavy_imports(start_shim):
    loaded = start_shim("oldest").run("import sys; print(*sys.modules)").stdout.split()
    assert "_kern_shim.plain.shell" in loaded
    heavy = "json re socket ast typing threading traceback enum collections asyncio linecache"
    assert not set(loaded) & set(heavy.split())


def test_a_result_needs_no_fence(shim):
    shim.run("print(1)")
    answer = shim.run("print(2)\n6 * 7")
    assert [(frame.kind, frame.fence) for frame in answer.frames] == [("result", 0), ("done", 0)]
    assert (answer.result, answer.done) == ("42", {})


def test_text_after_a_result_is_fenced_behind_it(plain):
    plain.start("import atexit\natexit.register(print, 'after')\nprint('before')\n1", last=True)
    assert (plain.receive().kind, plain.fence) == ("result", 1)
    plain.wait_for("after\n")
    assert MARK.sub(b"|", plain.text[plain.process.stdout]) == b"before\n|after\n"


def test_frames_may_arrive_in_any_pieces(plain):
    chance = random.Random(1)
    for number in range(1, 60):
        text = "é" * chance.choice([0, 1, 100, 40_000, 200_000])
        data = pack("interrupt", 0, {}) * chance.randrange(3)
        data += pack("execute", number, {}, f"len({text!r})".encode(), b"")
        while data:
            size = chance.choice([1, 3, 15, 16, 17, 5000, 70_000])
            plain.socket.sendall(data[:size])
            data = data[size:]
        assert plain.finish().result == str(len(text))


def test_any_text_survives_the_encoder(plain):
    chance = random.Random(2)
    alphabet = [*map(chr, range(40)), *'\\/"unrt\x7fé\u2028🐢']
    for _ in range(60):
        text = "".join(chance.choices(alphabet, k=chance.choice([0, 5, 4095, 4096, 9000])))
        bundle = {"text/plain": text, "a+json": [text]}
        assert plain.run(f"display({bundle!r}, raw=True)").bundles("display") == [bundle]


def test_signals_and_threads_never_tear_a_frame(shim):
    shim.run("""
import signal, sys, threading
armed = False
def ring(*_):
    global armed
    if armed:
        armed = False
        print("in the handler", file=sys.stderr)
        raise KeyboardInterrupt
def show():
    display({"text/plain": "x" * 300_000}, raw=True)
def flood(times):
    global armed
    for _ in range(times):
        try:
            armed = True
            show()
            armed = False
        except KeyboardInterrupt:
            caught.append(1)
caught = []
signal.signal(signal.SIGALRM, ring)
""")
    answer = shim.run("""
other = threading.Thread(target=lambda: [show() for _ in range(30)])
other.start()
signal.setitimer(signal.ITIMER_REAL, 0.0003, 0.0003)
flood(100)
signal.setitimer(signal.ITIMER_REAL, 0)
other.join()
len(caught) > 0
""")
    assert answer.result == "True"
    assert {len(bundle["text/plain"]) for bundle in answer.bundles("display")} == {300_000}


def test_an_interrupt_that_beats_its_cell_still_stops_it(shim):
    cell = pack("execute", 1, {}, b"ran = True", b"")
    shim.socket.sendall(cell + pack("interrupt", 1, {}))
    shim.request = 1
    assert shim.finish().error == "KeyboardInterrupt"
    shim.interrupt()  # too late: it must not hit the next cell
    assert shim.run("'ran' in globals()").result == "False"


def test_a_task_that_never_yields_can_be_interrupted_from_the_next_cell(plain):
    answer = plain.run("""
import asyncio
async def spin():
    print("spinning")
    while True: pass
task = asyncio.create_task(spin())
""")
    if "spinning" not in answer.stdout:
        plain.wait_for("spinning")
    plain.start("1")
    plain.interrupt()
    assert plain.finish().error == "KeyboardInterrupt"
    assert plain.run("task.exception()").result == "KeyboardInterrupt()"


def test_an_output_too_large_for_a_frame_is_an_error(plain):
    answer = plain.run("display({'text/plain': 'x' * (256 << 20)}, raw=True)")
    assert "256 MiB" in answer.done["error"]["evalue"]
    assert plain.run("1").result == "1"


@pytest.mark.parametrize("reply", [{"eof": True}, {}])
def test_input_at_its_end_or_empty(plain, reply):
    plain.start("input('?')", allow_stdin=True)
    assert plain.receive().fields == {"prompt": "?", "password": False}
    plain.socket.sendall(pack("input_reply", plain.request, reply))
    answer = plain.finish()
    assert (answer.error, answer.result) == (("EOFError", None) if reply else (None, "''"))


def test_a_missing_ipython_is_named_with_its_fixes():

    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(pack("start", 0, {"shell": "ipython"}))
        command = ["sh", "-c", 'exec "$@" 3<&0', "sh", PYTHON_OLDEST, "-c", BOOT]
        ended = subprocess.run(command, stdin=theirs, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 1
    assert ended.stderr.startswith("--shell ipython needs IPython")
    assert "--shell plain" in ended.stderr


def test_installed_packages_reach_cells_and_children(start_shim, tmp_path):
    shim = start_shim("plain")
    assert shim.run("import late").error == "ModuleNotFoundError"
    (tmp_path / ".deps/extra").mkdir(parents=True)
    (tmp_path / ".deps/late.py").write_text("")
    (tmp_path / ".deps/numpy.py").write_text("MINE = 1")
    (tmp_path / ".deps/extra/linked.py").write_text("")
    (tmp_path / ".deps/extra.pth").write_text("extra\n")
    assert shim.run("import late, numpy; numpy.MINE").result == "1"
    child = json.dumps("import late, linked, numpy; print(numpy.MINE)")
    cell = f"import linked, subprocess, sys; subprocess.call([sys.executable, '-c', {child}])"
    answer = start_shim("plain").run(cell)
    assert (answer.stdout, answer.stderr, answer.result) == ("1\n", "", "0")


def test_a_spare_reads_pth_files_that_came_while_it_waited(start_shim, tmp_path):
    shim = start_shim("plain")
    (tmp_path / ".deps/extra").mkdir(parents=True)
    (tmp_path / ".deps/extra/linked.py").write_text("VALUE = 3")
    (tmp_path / ".deps/extra.pth").write_text("extra\n")
    assert shim.run("import linked; linked.VALUE").result == "3"


def test_the_start_hides_nothing_from_the_collector(shim):
    code = "import gc, os\ngc.isenabled(), any(item is os.environ for item in gc.get_objects())"
    assert shim.run(code).result == "(True, True)"


def test_a_prompt_notices_a_signal_that_did_not_cut_its_wait_short(plain):
    code = "import signal, threading\n"
    code += "threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()\ninput()"
    plain.start(code, allow_stdin=True)
    while (frame := plain.receive()).kind != "done":
        pass
    assert frame.fields["error"]["ename"] == "KeyboardInterrupt"
