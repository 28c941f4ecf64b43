"""`kern-kernel repl` off a terminal: lines of JSON, piped source, and the example agent."""

import json
import signal
import time
from subprocess import PIPE

import pytest

from support import EXAMPLES, wait_for

FIELDS = {"id", "stdout", "stderr", "exit_code", "success", "duration_ms", "results", "error"}
FIELDS |= {"fault", "files", "truncated", "state_lost"}


def raw(user, data, *flags):
    return user.kern_kernel("repl", "--json", *flags, input=data, text=False).stdout.splitlines()


def ask(user, *requests, flags=()):
    lines = raw(user, "".join(json.dumps(r) + "\n" for r in requests).encode(), *flags)
    results = [json.loads(line) for line in lines]
    assert len(results) == len(requests) and all(set(result) == FIELDS for result in results)
    return results


def value(result):
    assert result["success"], result
    return result["results"][-1]["text/plain"]


def test_state_faults_and_recovery(user, engine):
    first, warm, fresh, bash, failed, late, after = ask(
        user,
        {"id": 1, "code": "x = 41; print('<é>'); open('a.csv', 'w').write('abc')"},
        {"code": "x + 1"},
        {"code": "'x' in globals()", "ephemeral": True},
        {"code": "cat a.csv", "language": "bash"},
        {"code": "input()"},
        {"code": "while True: pass", "timeout_s": 0.2},
        {"code": "'x' in globals()"},
        flags=["--engine", engine],
    )
    assert (first["id"], first["stdout"]) == (1, "<é>\n")
    assert first["files"] == [{"path": "a.csv", "size": 3, "change": "created"}]
    assert (warm["id"], value(warm), value(fresh), bash["stdout"]) == (None, "42", "False", "abc")
    assert failed["exit_code"] == 1 and not failed["state_lost"]
    assert (late["fault"]["type"], late["exit_code"], late["state_lost"]) == ("timeout", 124, True)
    assert value(after) == "False"


def test_ids_come_back_exactly(user):
    ids = [b"12345678901234567890123", b"1.50", b"-0", b"1e400", b'"\\u00e9<\\ud800"', b'""']
    ids += ['"é\u2028"'.encode(), b'{"b":[1,null],"a":true}', b"false", b"null"]
    lines = raw(user, b"\n".join(b'{"code": "1", "id": %s}' % id for id in ids))
    assert [line[: line.index(b',"stdout"')] for line in lines] == [b'{"id":' + id for id in ids]


def test_each_bad_line_gets_an_error_and_the_loop_goes_on(user):
    bad = [
        (b"", None, "not valid JSON"),
        (b" \r", None, "not valid JSON"),
        (b"x = 0", None, "not valid JSON"),
        (b'{"id": 1, "code": "x = 0"', 1, "not valid JSON"),
        (b'{"id": 2, "code": "x = 0"} {}', 2, "not valid JSON"),
        (b'["x = 0"]', None, "not a JSON object"),
        (b'{"id": 3}', 3, '"code"'),
        (b'{"code": 5, "id": 4}', 4, "must be a string"),
        (b'{"id": 5, "code": "x = 0", "timeout": 1}', 5, "unknown field"),
        (b'{"id": 6, "code": "x = 0", "timeout_s": "1"}', 6, "number"),
        (b'{"id": 7, "code": "x = 0", "timeout_s": 31}', 7, "--max-timeout"),
        (b'{"id": 8, "code": "x = 0", "language": "ruby"}', 8, "python"),
        (b'{"id": 9, "code": "x = 0 # \xff"}', 9, "UTF-8"),
        (b'{"id": 10, "code": "' + b"#" * (64 << 20) + b'"}', 10, "longer than 64 MiB"),
        (b"[" * 100_000, None, "not valid JSON"),
    ]
    data = b"\n".join([b'{"code": "x = 42"}', *(line for line, _, _ in bad), b'{"code": "x"}'])
    _, *errors, last = map(json.loads, raw(user, data))
    for error, (_, id, said) in zip(errors, bad, strict=True):
        assert set(error) == FIELDS
        assert (error["id"], error["success"], error["exit_code"]) == (id, False, 2)
        assert error["error"]["ename"] == "InvalidRequest" and said in error["error"]["evalue"]
    assert value(last) == "42"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files_read_like_clean_ones(user, encoding):
    data = '{"code": "x = \'é\'"}\r\n{"code": "x"}\r\n'.encode(encoding)
    first, second = map(json.loads, raw(user, data))
    assert first["success"] and value(second) == "'é'"


def test_checkpoint_and_rollback(user):
    *_, restored, missing = ask(
        user,
        {"code": "items = [1]"},
        {"checkpoint": "a"},
        {"code": "items.clear()"},
        {"rollback": "a"},
        {"code": "items"},
        {"rollback": "b"},
    )
    assert value(restored) == "[1]"
    assert "no checkpoint" in missing["error"]["evalue"]


def test_sigint_stops_a_cell_and_then_an_idle_loop(user):
    repl = user.popen(user.binary, "repl", "--json", "--workspace", ".", stdin=PIPE, stdout=PIPE)
    code = "x = 1\nopen('began', 'w').close()\nwhile True: pass"
    print(json.dumps({"code": code}), '{"code": "x"}', sep="\n", file=repl.stdin, flush=True)
    wait_for((user.work / "began").exists)
    repl.send_signal(signal.SIGINT)
    assert json.loads(repl.stdout.readline())["error"]["ename"] == "KeyboardInterrupt"
    assert value(json.loads(repl.stdout.readline())) == "1"
    repl.send_signal(signal.SIGINT)
    assert repl.wait(60) == 130


def test_the_example_agent_recovers_from_its_mistake(user):
    lines = user.run(user.python, EXAMPLES / "agent_loop.py").stdout.splitlines()
    assert any(line.startswith("TypeError") for line in lines)
    assert lines[-1] == "12"


SCRIPT = '''\
# a comment
import functools
@functools.cache
def f(n):
    """One.

Two."""
    total = 0

# still inside
    return total + n
f(1)
try:
    1 / 0

except ZeroDivisionError:
    print("caught")
if f(0): print("no")
else: print("yes")
[
2,
]
name = input("name? ")
Ada
name
%kern checkpoint a
for i in range(2):
    print(i)'''


@pytest.mark.parametrize("shell", ["plain", "ipython"])
def test_piped_source_runs_a_statement_at_a_time(user, shell):
    source = "\ufeff" + SCRIPT.replace("\n", "\r\n")
    done = user.kern_kernel("repl", "--shell", shell, input=source)
    lines = [line for line in done.stdout.splitlines() if not line.startswith("Checkpoint a")]
    assert (lines, done.stderr) == (["1", "caught", "yes", "[2]", "name? ", "'Ada'", "0", "1"], "")


def test_piped_source_goes_on_after_a_failure_and_exits_with_it(user):
    done = user.kern_kernel("repl", input="1 / 0\n2\nexit()\n3\n", status=1)
    assert done.stdout == "2\n" and "ZeroDivisionError" in done.stderr


def test_a_clean_exit_in_piped_source_is_not_an_exit_code(user):
    assert user.kern_kernel("repl", input="raise SystemExit\n2\n", status=0).stdout == "2\n"
    user.kern_kernel("repl", input="1 / 0\nraise SystemExit\n", status=1)


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("node", "let x = [6]\n  .map((n) => n)\nif (!x) {\n}\nelse x = 7\nconsole.log(x * 6)\n"),
        ("bash", "x=6\necho $((x * 7))\n"),
    ],
)
def test_piped_source_in_other_languages(user, language, source):
    assert user.kern_kernel("repl", "--language", language, input=source).stdout.endswith("42\n")


def test_a_live_pipe_is_answered_without_a_further_line(user):
    repl = user.popen(user.binary, "repl", stdin=PIPE, stdout=PIPE)
    for source, answer in [("6 * 7\n", "42\n"), ("if True:\n    print(1)\n\n", "1\n")]:
        repl.stdin.write(source)
        repl.stdin.flush()
        assert repl.stdout.readline() == answer
    repl.stdin.close()
    assert repl.wait(60) == 0


def test_a_host_that_was_stopped_past_a_deadline_tells_the_truth(user):
    repl = user.popen(user.binary, "repl", "--json", "--workspace", ".", stdin=PIPE, stdout=PIPE)

    def send(**request):
        print(json.dumps(request), file=repl.stdin, flush=True)

    # The cell ends only once the host is stopped, and leaves a sign when its deadline has passed.
    cell = """
import os, threading, time
kept = open('began', 'w').close()
while not os.path.exists('stopped'): time.sleep(0.001)
threading.Timer(1.3, lambda: open('late', 'w').close()).start()
"""

    def stop_past_the_deadline():
        """Return both results, or None if a busy machine let the deadline come first."""
        for name in ("began", "stopped", "late"):
            (user.work / name).unlink(missing_ok=True)
        sent = time.monotonic()
        send(code=cell, timeout_s=1)
        wait_for(lambda: (user.work / "began").exists() or time.monotonic() > sent + 1, "the cell")
        repl.send_signal(signal.SIGSTOP)
        in_time = time.monotonic() < sent + 0.8
        (user.work / "stopped").touch()
        if in_time:
            wait_for((user.work / "late").exists, "the deadline")
        repl.send_signal(signal.SIGCONT)
        send(code="kept")
        lines = [repl.stdout.readline() for _ in range(2)]
        assert all(lines), f"the host exited with {repl.wait(60)}; in time: {in_time}; {lines}"
        results = list(map(json.loads, lines))
        if not in_time:
            send(code="import threading\nfor t in threading.enumerate()[1:]: t.join()")
            repl.stdout.readline()
        return results if in_time else None

    for _ in range(3):
        first, second = wait_for(stop_past_the_deadline, "a host that is stopped in time")
        assert (first["fault"], second["state_lost"], second["error"]) == (None, False, None)
