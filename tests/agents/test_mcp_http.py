"""MCP over streamable HTTP, with real clients."""

import json
from pathlib import Path

import httpx2
import pytest
from mcp.client.streamable_http import streamable_http_client

from support import NODE, TOOLS, wait_for
from support.mcp import connect
from support.serve import Sandbox, Server

pytestmark = pytest.mark.xdist_group("mcp-http")
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def server(module_user):
    log = module_user.base / "audit"
    return Server(module_user, "--shell", "plain", "--timeout", "100s", "--audit-log", log)


def client(server, name, mode="auto"):
    headers = {"Authorization": f"Bearer {server.token}"}
    http = httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False)
    return connect(streamable_http_client(f"{server.url}/mcp/{name}", http_client=http), mode)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_python_client_keeps_variables_between_connections(server, mode):
    with client(server, mode, mode) as first:
        first.run("x = 6")
        first.text("shell", command="export A=kept")
        first.text("checkpoint", name="six")
        first.text("edit_cell", path="a.ipynb", action="insert", source="x += 1; x")
    with client(server, mode, mode) as second:
        assert second.text("shell", command="echo $A") == "kept"
        assert "\n7" in second.text("run_cells", path="a.ipynb")
        second.text("rollback", name="six")
        assert second.run("x * 7") == "42"

        call = second.start("run_code", code="open('began', 'w').close()\nwhile True: pass")
        sandbox = Sandbox(server, mode)
        wait_for(lambda: "began" in sandbox.files())
        call.cancel()
        assert second.run("x") == "6"

        sandbox.call("POST", "/stop")
        assert "from before it are gone" in second.text("run_code", True, code="x")
        assert "a.ipynb" in second.text("list_files")


@pytest.mark.parametrize(
    ("program", "script"),
    [(NODE, "mcp_client.cjs"), (TOOLS / "agents/bin/python", "mcp_langchain.py")],
    ids=["typescript", "langchain"],
)
@pytest.mark.slow
def test_other_clients_keep_variables(server, module_user, program, script):
    url = f"{server.url}/mcp/{Path(script).stem}"
    assert module_user.run(program, HERE / script, url, server.token).stdout == "42\n"


def test_cells_files_and_refusals_are_audited(server, module_user):
    with client(server, "audited") as mcp:
        mcp.run("1")
        mcp.text("write_file", path="a", content="")
        mcp.text("write_file", True, path="../a", content="")
    lines = map(json.loads, (module_user.base / "audit").read_text().splitlines())
    ours = [line for line in lines if line.get("sandbox") == "audited"]
    assert [line["event"] for line in ours] == ["sandbox", "cell", "file", "refusal"]
    assert ours[-1]["outcome"] == "bad_path"


def test_a_bad_name_or_token_creates_nothing(server):
    before = server.sandboxes()
    assert "name" in server.call("POST", "/mcp/no good", 400, json={}).json()["message"]
    server.as_user("wrong").call("POST", "/mcp/mine", 403, json={})
    assert server.sandboxes() == before
