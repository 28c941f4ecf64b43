"""`kern-kernel mcp` under input that no well-behaved client sends, and its end."""

import json
import signal
from subprocess import PIPE

import pytest

from support import assert_gone, descendants, wait_for


def message(method, id=None, **params):
    fields = {"jsonrpc": "2.0", "method": method, "params": params}
    return json.dumps(fields if id is None else {**fields, "id": id})


def call(id, tool="run_code", **arguments):
    return message("tools/call", id, name=tool, arguments=arguments)


def session(*lines, version="2024-11-05"):
    client = {"name": "test", "version": "1"}
    hello = message(
        "initialize", "hello", protocolVersion=version, capabilities={}, clientInfo=client
    )
    return "\n".join([hello, message("notifications/initialized"), *lines]) + "\n"


def replies(user, *lines, **options):
    done = user.kern_kernel("mcp", input=session(*lines, **options))
    answers = map(json.loads, done.stdout.splitlines())
    return [reply for reply in answers if "id" not in reply or reply["id"] != "hello"]


def text(reply):
    return reply["result"]["content"][-1]["text"]


def test_calls_take_effect_in_order_and_are_answered_after_the_end_of_input(user):
    lines = []
    for i in range(50):
        lines.append(call(2 * i, "write_file", path="n", content=str(i)))
        lines.append(call(2 * i + 1, code="int(open('n').read())"))
    got = replies(user, *lines)
    assert [reply["id"] for reply in got] == list(range(100))
    assert [text(reply) for reply in got[1::2]] == [str(i) for i in range(50)]


def test_a_tool_without_arguments_takes_a_clients_placeholder_and_no_other(user):
    _, listed, refused = replies(
        user,
        call(1, "write_file", path="a", content="x"),
        call(2, "list_files", random_string="dummy"),
        call(3, "restart", language="node"),
    )
    assert text(listed) == "a (1B)"
    assert text(refused) == 'restart has no argument "language"; it takes fork'


def test_bad_lines_get_errors_and_cost_no_state(user):
    got = replies(
        user,
        call(1, code="x = 42"),
        "not json",
        "",
        '{"id": "cut", "method": ',
        '{"id": "old", "method": "ping"}',
        f"[{call(2, code='x = 0')}]",
        call(None, code="x = 0"),
        '{"id": null}',
        json.dumps({"id": "huge", "code": "x" * (16 << 20)}),
        call("unknown", "no_such_tool"),
        "\ufeff" + call("last", code="x") + "\r",
    )
    errors = [
        (reply.get("id", "no id"), reply["error"]["code"]) for reply in got if "error" in reply
    ]
    assert errors == [
        ("no id", -32700),
        ("cut", -32700),
        ("old", -32600),
        ("no id", -32600),
        ("no id", -32600),
        ("no id", -32600),
        ("huge", -32600),
        ("unknown", -32602),
    ]
    assert text(got[-1]) == "42"


def test_the_version_that_has_batches_gets_one_array_for_each(user):
    def batch(*messages):
        return f"[{','.join(messages)}]"

    got = replies(
        user,
        batch(call(1, code="x = 6"), "7", call(2, code="x * 7"), message("ping", 3)),
        batch(message("notifications/cancelled", requestId=99)),
        batch(),
        batch(call(4, code="while True: pass"), call(5, "list_files"), call(6, code="x")),
        message("notifications/cancelled", requestId=5),
        message("notifications/cancelled", requestId=4),
        version="2025-03-26",
    )
    first, last = ({r.get("id"): r for r in reply} for reply in got if isinstance(reply, list))
    assert first.keys() == {1, 2, 3, None} and last.keys() == {6} and len(got) == 3
    assert (text(first[2]), first[None]["error"]["code"], text(last[6])) == ("42", -32600, "6")


def test_a_waiting_call_that_is_cancelled_never_runs(user):
    got = replies(
        user,
        call(1, code="while True: pass"),
        call(2, "write_file", path="never", content=""),
        message("notifications/cancelled", requestId=2),
        message("ping", "ping"),
        message("notifications/cancelled", requestId=1),
        call(3, "list_files"),
    )
    assert {reply["id"] for reply in got} == {"ping", 3}
    assert [text(reply) for reply in got if reply["id"] == 3] == ["(empty)"]


@pytest.mark.parametrize("command", ["mcp", "repl"])
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGPIPE])
def test_nothing_is_left_when_stopped_in_mid_cell(user, command, how):
    code = "open('began', 'w').close()\nwhile True: pass"
    argv, request = ["mcp"], session(call(1, code=code))
    if command == "repl":
        argv, request = ["repl", "--json"], json.dumps({"code": code}) + "\n"
    server = user.popen(user.binary, *argv, "--timeout", "1h", stdin=PIPE, stdout=PIPE)
    server.stdin.write(request)
    server.stdin.flush()
    began = wait_for(lambda: next(user.tmp.glob("*/scratch/*/*/began"), None))
    boxes = descendants(server.pid)
    if how == signal.SIGPIPE:  # as when the client dies
        server.stdin.close()
        server.stdout.close()
    else:
        server.send_signal(how)
    assert server.wait(60) == 128 + how
    assert_gone(boxes)
    assert not began.parent.exists()
