"""`kern-kernel mcp`, driven by the official Python client."""

import base64
import json
import re
import time

import jsonschema
import pytest

from support import wait_for
from support.mcp import serve

pytestmark = pytest.mark.xdist_group("mcp-client")


@pytest.fixture(scope="module")
def server(module_user):
    with serve(module_user, "--workspace", module_user.work, "--timeout", "100s") as server:
        yield server


@pytest.fixture
def work(module_user):
    return module_user.work


def test_tools_take_what_kerns_own_server_takes(server):
    from kern_sandbox.mcp import _TOOLS

    ours = server.tools()
    assert set(ours) - {t["name"] for t in _TOOLS} == {
        *("restart", "checkpoint", "rollback", "shell", "read_notebook", "edit_cell", "run_cells"),
        *("fork", "drop_forks"),
    }
    for theirs in _TOOLS:
        want, schema = theirs["inputSchema"], ours[theirs["name"]].input_schema
        assert schema.get("required") == want.get("required")
        for name, argument in want["properties"].items():
            assert schema["properties"][name]["type"] == argument["type"]
            assert schema["properties"][name].get("enum") == argument.get("enum")


def test_tools_say_what_they_change_and_what_they_return(server):
    tools = server.tools()
    hints = {name: tool.annotations for name, tool in tools.items()}
    readers = {name for name, hint in hints.items() if hint.read_only_hint}
    assert readers == {"read_file", "list_files", "read_notebook"}
    harmless = {name for name, hint in hints.items() if hint.destructive_hint is False}
    assert harmless == {*readers, "checkpoint", "fork"}
    assert {hint.open_world_hint for hint in hints.values()} == {False}
    for code in ["1", "1 / 0", "open('listed', 'w').close()"]:
        result = server.call("run_code", code=code).structured_content
        jsonschema.validate(result, tools["run_code"].output_schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**result, "exit_code": "0"}, tools["run_code"].output_schema)


def test_arguments_may_come_as_text(server):
    server.run("warm = 1")
    probe = "'warm' in globals()"
    assert server.run(probe, timeout_s="20", ephemeral="False", language="Python") == "True"
    assert server.run(probe, timeout_s="", ephemeral="true", language="null") == "False"


def test_binary_files_go_both_ways(server, work):
    data = bytes(range(256)) * 200
    content = base64.encodebytes(data).decode()
    server.text("write_file", path="data.bin", content=content, encoding="base64")
    assert (work / "data.bin").read_bytes() == data
    first, more = server.text("read_file", path="data.bin", encoding="base64").split("\n")
    offset = re.search(r"offset=(\d+)", more)[1]
    rest = server.text("read_file", path="data.bin", encoding="base64", offset=offset)
    assert base64.b64decode(first + rest) == data
    said = server.text("write_file", True, path="data.bin", content="a,b", encoding="base64")
    assert "not base64" in said and (work / "data.bin").read_bytes() == data


def test_the_shell_lasts_and_a_timeout_ends_only_its_command(server):
    server.run("kept = 1")
    server.text("shell", command="mkdir -p sub && cd sub; export A=1; f() { echo f$A; }")
    assert "timeout" in server.text("shell", True, command="sleep 60", timeout_s=0.2)
    assert server.text("shell", command="f; pwd; cd ..") == "f1\n/workspace/sub"
    assert server.run("kept") == "1"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_state_lasts_until_a_timeout_and_the_server_recovers(user, engine, mode):
    with serve(user, "--engine", engine, mode=mode) as server:
        assert server.run("x = 41; open('kept', 'w').close()").startswith("(no output)")
        assert server.run("print('hi'); x + 1") == "hi\n42"
        result = server.call("run_code", code="while True: pass", timeout_s=0.2)
        assert result.is_error
        assert "sandbox fault: timeout" in result.content[0].text
        assert "variables, imports and checkpoints are gone" in result.content[0].text
        assert result.structured_content["fault"]["type"] == "timeout"
        assert result.structured_content["state_lost"] is True
        assert server.run("'x' in globals()") == "False"
        assert server.text("list_files") == "kept (0B)"


def test_an_exception_keeps_the_state_and_has_no_colours(server):
    text = server.run("y = 1\nprint('\\x1b[31mred\\x1b[0m')\n1 / 0", failing=True)
    assert text.startswith("red\n")
    assert "1 / 0" in text and "ZeroDivisionError" in text and text.endswith("[exit 1]")
    assert "\x1b" not in text
    assert server.run("y") == "1"


def test_a_chart_comes_back_as_an_image(server):
    code = "import matplotlib.pyplot as plt\nplt.plot([1, 4, 9])\nplt.savefig('chart.png')"
    result = server.call("run_code", code=code)
    assert [part.type for part in result.content] == ["image", "text"]
    assert "created chart.png" in result.content[1].text
    assert len(json.dumps(result.structured_content)) < 2000
    for image in (result.content[0], server.call("read_file", path="chart.png").content[0]):
        assert image.mime_type == "image/png"
        assert base64.b64decode(image.data).startswith(b"\x89PNG")


def test_images_are_bounded_and_checked(server, work):
    code = r"""
for data in [b"not a picture"] + [b"\x89PNG\r\n\x1a\n%d" % i for i in range(9)]:
    display({"image/png": __import__("base64").b64encode(data).decode()}, raw=True)"""
    *images, text = server.call("run_code", code=code).content
    assert [base64.b64decode(image.data)[8:] for image in images] == [b"%d" % i for i in range(8)]
    assert (work / re.search(r"\.kern-output/\S+png", text.text)[0]).read_bytes()[8:] == b"8"


@pytest.mark.parametrize(
    "code",
    ["print(whole)", "print(whole, file=sys.stderr)", "display({'text/plain': whole}, raw=True)"],
)
def test_long_output_is_cut_and_kept_whole(server, code):
    whole = "\n".join(f"lïné {i}" for i in range(20_000))
    server.run("import sys; whole = '\\n'.join(f'lïné {i}' for i in range(20_000))")
    result = server.call("run_code", code=code)
    text = result.content[0].text
    assert "lïné 0\n" in text and text.endswith("\nlïné 19999") and "lïné 10000" not in text
    assert len(text) < 13_000 and len(json.dumps(result.structured_content)) < 30_000

    path, offset, pages = re.search(r"the whole is in (\S+)]", text)[1], 0, []
    while True:
        page = server.text("read_file", path=path, offset=offset)
        more = re.search(r"\n\[bytes .* offset=(\d+)]\Z", page)
        pages.append(page[: more.start()] if more else page)
        if not more:
            break
        offset = int(more[1])
    assert "".join(pages).rstrip("\n") == whole


def test_files_are_shared_with_cells(server, work):
    server.text("write_file", path="data/né.txt", content="a\r\nü")
    assert (work / "data/né.txt").read_bytes() == "a\r\nü".encode()
    assert server.run("len(open('data/né.txt', 'rb').read())") == "5"
    assert server.text("read_file", path="/workspace/data/né.txt") == "a\r\nü"
    assert "data/né.txt (5B)" in server.text("list_files").split("\n")
    (work / "blob").write_bytes(b"\0\1")
    assert "not UTF-8 text" in server.text("read_file", path="blob", failing=True)
    assert "no such file" in server.text("read_file", path="missing", failing=True)
    assert "past the end" in server.text("read_file", path="blob", offset=3, failing=True)


def test_paths_out_of_the_workspace_are_refused(server, work):
    outside = work.parent / "outside.txt"
    outside.write_text("private")
    (work / "link").symlink_to(outside)
    for path in ["../outside.txt", "a/../../outside.txt", str(outside), "link"]:
        assert "private" not in server.text("read_file", path=path, failing=True)
        assert "unsafe path" in server.text("write_file", path=path, content="x", failing=True)
    assert outside.read_text() == "private"


def test_languages_and_ephemeral_runs(server):
    server.run("warm = 'python'")
    server.run("let warm = 'node'", language="node")
    assert server.run("warm", language="node") == "'node'"
    assert server.run("'warm' in globals()", ephemeral=True) == "False"
    assert server.run("[[ a == a ]] && echo bash", language="bash") == "bash"
    assert server.run("echo $0; exit 3", language="sh", failing=True) == "sh\n[exit 3]"
    assert server.run("warm", language=None, timeout_s=None) == "'python'"
    assert server.run("warm", timeout_s=0) == "'python'"

    assert "gone" in server.text("restart")
    assert server.run("'warm' in globals()") == "False"
    assert server.run("typeof warm", language="node") == "'undefined'"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, '"code" is required'),
        ({"code": 1}, '"code" must be a string'),
        ({"code": "", "timeout": 1}, "it takes code, language, timeout_s, ephemeral"),
        ({"code": "", "timeout_s": "soon"}, '"timeout_s" must be a number'),
        ({"code": "", "timeout_s": "nan"}, '"timeout_s" must be a number'),
        ({"code": "", "timeout_s": -1}, "must not be negative"),
        ({"code": "", "ephemeral": "yes"}, "must be a boolean"),
        ({"code": "", "language": "ruby"}, "use one of python, bash, sh, node"),
    ],
)
def test_bad_arguments_are_named(server, arguments, said):
    assert said in server.text("run_code", failing=True, **arguments)


def test_a_timeout_above_the_limit_is_lowered(server):
    assert server.run("1", timeout_s=1e30).startswith("1\n[timeout_s was lowered to 100,")


def test_progress_is_sent_while_a_cell_runs(server, work):
    seen = []

    async def progress(amount, total, message):
        seen.append((amount, message))

    code = "import os, time\nprint('step 1\\nstep 2')\n"
    code += "while not os.path.exists('go'): time.sleep(0.01)"
    call = server.start("run_code", progress, code=code)
    wait_for(lambda: len(seen) > 1 and seen[-1][1] == "step 2")
    (work / "go").touch()
    assert not call.result().is_error
    assert seen[0][0] < seen[1][0]


def test_cancelling_interrupts_the_cell_and_keeps_the_state(server, work):
    call = server.start("run_code", code="n = 7\nopen('began', 'w').close()\nwhile True: pass")
    wait_for((work / "began").exists)
    began = time.monotonic()
    call.cancel()
    assert server.run("n") == "7"
    assert time.monotonic() - began < 90, "the cell ran until its timeout"


def test_a_cancelled_cell_that_must_be_killed_is_reported_next_time(server, work):
    code = "import signal\nsignal.signal(2, signal.SIG_IGN)\nopen('busy', 'w').close()\nwhile 1: 1"
    call = server.start("run_code", code=code)
    wait_for((work / "busy").exists)
    call.cancel()
    assert "variables and imports from before it are gone" in server.run("1")
    assert server.run("1") == "1"


def test_a_checkpoint_can_be_returned_to_twice(server):
    server.run("items = [1]")
    assert "Saved checkpoint one" in server.text("checkpoint", name="one")
    for _ in range(2):
        assert server.run("items.append(2); items") == "[1, 2]"
        assert "files were not put back" in server.text("rollback", name="one")
    assert server.run("items") == "[1]"
    assert "one" in server.text("rollback", name="other", failing=True)


def test_with_rollback_a_timeout_keeps_the_state(user):
    with serve(user, "--rollback") as server:
        server.run("x = 1")
        text = server.run("x = 2\nwhile True: pass", timeout_s=0.2, failing=True)
        assert "rolled back" in text and "gone" not in text
        assert server.run("x") == "1"
        assert server.run("1 + 1", language="node").startswith("2\n[Node ran in a fresh box")


KERN_MCP = {
    "KERN_MCP_MEMORY_MB": "300",
    "KERN_MCP_TIMEOUT": "70",
    "KERN_MCP_KERNEL": "0",
    "KERN_MCP_PROFILES": " , ",
    "KERN_MCP_SETUP": "echo done > set-up",
}


def test_kern_mcp_variables_apply(user):
    with serve(user, env={**KERN_MCP, "KERN_MCP_WORKSPACE": str(user.work)}) as server:
        assert "Each call starts afresh" in server.tools()["run_code"].description
        server.run("x = 1")
        assert server.run("'x' in globals()") == "False"
        assert (user.work / "set-up").read_text() == "done\n"
        status = server.run("%kern status")
        assert "300" in status and "1m10s" in status
        assert "warm kernel" in server.text("checkpoint", name="a", failing=True)


def test_flags_and_our_variables_win(user):
    env = {**KERN_MCP, "KERN_KERNEL_MEMORY": "400m", "KERN_KERNEL_EPHEMERAL": "0"}
    with serve(user, "--timeout", "45s", env=env) as server:
        server.run("x = 1")
        assert server.run("x") == "1"
        status = server.run("%kern status")
        assert "400" in status and "45s" in status


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("KERN_MCP_MEMORY_MB", "1g", "KERN_MCP_MEMORY_MB"),
        ("KERN_MCP_TIMEOUT", "-5", "KERN_MCP_TIMEOUT"),
        ("KERN_MCP_KERNEL", "maybe", "KERN_MCP_KERNEL"),
        ("KERN_MCP_IMAGE", "local-only", "kern"),
        ("KERN_MCP_PROFILES", "vcpu:small,", "kern"),
    ],
)
def test_an_unusable_variable_stops_the_start(user, name, value, said):
    done = user.kern_kernel("mcp", "--engine", "builtin", env={name: value}, status=2)
    assert said in done.stderr and done.stdout == ""
