"""Forks are found through a router, whoever names them."""

from kern_kernel import Sandbox as Library
from support import NODE, ROOT
from support.mcp import fork, over_http
from support.router import Router, Worker
from support.serve import Sandbox

IN_NODE = """
const [, library, url, token] = process.argv;
require(library).withSandbox({ url, token }, async (box) => {
  const kernel = await box.kernel();
  await kernel.runCode("x = 8");
  const [fork] = await kernel.fork();
  console.log((await fork.runCode("x")).forModel());
});
"""


def test_forks_stay_with_their_parent_and_any_router_finds_them(user, router_binary):
    workers = [Worker(user), Worker(user)]
    first, second = (Router(user, router_binary, workers) for _ in range(2))
    for router in first, second:
        router.await_workers(2)
    parent, other = (first.sandbox_on(worker) for worker in workers)
    parent.execute("x = 42")
    forks = parent.fork(2) + parent.fork(1, names=["named"])
    assert workers[0].names() == {box.name for box in (parent, *forks)}
    assert [Sandbox(second, box.name).value("x") for box in forks] == ["42"] * 3
    parent.call("POST", "/fork", 409, json={"names": [other.name]})

    before = second.sandboxes().keys()
    with Library(url=second.url, token=second.token) as box, box.kernel() as kernel:
        kernel.run_code("x = 7; open('data', 'w').write('kept')")
        (last,) = kernel.fork(2)[1].fork()
        assert (last.run_code("x").for_model(), last.read_file("data")) == ("7", b"kept")
    done = user.run(NODE, "-e", IN_NODE, ROOT / "clients/node", second.url, second.token)
    assert done.stdout == "8\n"
    assert second.sandboxes().keys() == before


def test_a_models_forks_count_over_all_workers_and_move_with_their_parent(user, router_binary):
    workers = [Worker(user, "--user-sandboxes=8") for _ in range(3)]
    router = Router(user, router_binary, workers)
    router.await_workers(3)
    parent = router.sandbox_on(workers[0])
    workers[1].sandbox("elsewhere")  # with no router, which would tell the others
    with over_http(router, parent.name) as mcp:
        mcp.text("write_file", path="data", content="kept")
        assert "has room for 6 more" in mcp.text("fork", True, count=7)
        forks = fork(mcp, count=6)
        router.tool("retire", workers[0].url)
        assert [mcp.text("read_file", path="data", fork=each) for each in forks] == ["kept"] * 6
        mcp.text("drop_forks", forks="all")
    assert router.sandboxes().keys() == {parent.name, "elsewhere"}
