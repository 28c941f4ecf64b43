"""The MCP tools that fork, over stdio and over HTTP."""

from support.mcp import fork, over_http, serve
from support.serve import Server


def try_ideas(mcp):
    """Work as a model would, and return the id of the one fork that is left."""
    mcp.run("x = [1]")
    mcp.text("write_file", path="data", content="old")
    a, b = fork(mcp, count="2")
    mcp.run("x.append(2)", fork=a)
    mcp.text("write_file", path="data", content="new", fork=a)
    mcp.text("shell", command="rm data", fork=b)
    mcp.text("run_code", True, code="import os; os._exit(1)", fork=b)
    assert mcp.text("list_files", fork=b) == "(empty)"
    assert (mcp.run("x", fork=""), mcp.text("read_file", path="data")) == ("[1]", "old")

    (best,) = fork(mcp, fork=a)
    assert "nothing was dropped" in mcp.text("drop_forks", True, forks="all", keep="typo")
    assert mcp.text("drop_forks", forks=[b]).startswith("Dropped 1.")
    assert mcp.text("drop_forks", forks="all", keep=best) == f"Dropped 1. Forks now held: {best}."
    assert f"Forks now held: {best}." in mcp.text("run_code", True, code="x", fork=a)
    mcp.text("checkpoint", name="two", fork=best)
    mcp.run("x.clear()", fork=best)
    mcp.text("rollback", name="two", fork=best)
    assert mcp.run("x, open('data').read()", fork=best) == "([1, 2], 'new')"
    for count in 0, 1.5, 33:
        assert "from 1 to 32" in mcp.text("fork", True, count=count)
    return best


def test_over_stdio(user):
    with serve(user, "--workspace", user.work) as mcp:
        mcp.text("write_file", path="of-the-fork", content="", fork=try_ideas(mcp))
    assert [path.name for path in user.work.iterdir()] == ["data"]
    assert not list(user.base.rglob("of-the-fork"))


def test_over_http_a_model_reaches_only_its_own_forks(ordinary_user):
    server = Server(ordinary_user, "--shell=plain", "--prewarm=0")
    with over_http(server, "chat") as mcp:
        best = try_ideas(mcp)
    with over_http(server, "other") as mcp:
        assert "No fork is held" in mcp.text("run_code", True, code="x", fork=best)
        assert "no fork" in mcp.text("run_code", True, code="x", fork="chat")
    with over_http(server, "chat") as mcp:
        assert mcp.run("x", fork=best) == "[1, 2]"
        mcp.text("drop_forks", forks="all")
    assert list(server.sandboxes()) == ["chat", "other"]


def test_the_kern_engine_refuses(user):
    with serve(user, "--engine", "kern") as mcp:
        assert "--engine auto" in mcp.text("fork", True)
