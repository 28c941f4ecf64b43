"""Forks are found through a router, whoever names them."""

from kern_kernel import Sandbox as Library
from support.router import Router, Worker
from support.serve import Sandbox


def test_forks_stay_with_their_parent_and_any_router_finds_them(user, router_binary):
    workers = [Worker(user), Worker(user)]
    first, second = (Router(user, router_binary, workers) for _ in range(2))
    for router in first, second:
        router.await_workers(2)
    parent, other = (first.sandbox_on(worker) for worker in workers)
    parent.execute("x = 42")
    forks = parent.fork(2) + parent.fork(1, names=["named"])
    assert workers[0].names() == {box.name for box in (parent, *forks)}
    assert [Sandbox(second, fork.name).value("x") for fork in forks] == ["42"] * 3
    parent.call("POST", "/fork", 409, json={"names": [other.name]})

    before = second.sandboxes().keys()
    with Library(url=second.url, token=second.token) as box, box.kernel() as kernel:
        kernel.run_code("x = 7; open('data', 'w').write('kept')")
        (fork,) = kernel.fork(2)[1].fork()
        assert (fork.run_code("x").for_model(), fork.read_file("data")) == ("7", b"kept")
    assert second.sandboxes().keys() == before
