"""Workers and routers that fail, come and go."""

import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import kern_kernel
from support.processes import wait_for
from support.router import Load, Router, Worker
from support.serve import Sandbox, wait_for_file


@pytest.fixture
def workers(user):
    return [Worker(user, "--drain=1m") for _ in range(2)]


@pytest.fixture
def router(user, router_binary, workers):
    return Router(user, router_binary, workers)


def assert_may_be_retried(response):
    assert response.headers["Retry-After"] and response.json()["retryable"] is True


def test_a_worker_that_is_killed_keeps_its_names(user, router_binary, workers, router):
    lost, kept = (router.sandbox_on(worker) for worker in workers)
    cell = {"code": "open('runs', 'a').write('x')\n" + wait_for_file("never")}
    with ThreadPoolExecutor() as pool:
        client = Sandbox(router.as_user(router.token), lost.name)
        once = {"Idempotency-Key": "1"}
        running = pool.submit(client.call, "POST", "/execute", 502, json=cell, headers=once)
        wait_for(lambda: "runs" in lost.files() and lost.get("runs"), "the cell to start")
        workers[0].kill()
        assert running.result().json()["retryable"] is False

    for front in router, Router(user, router_binary, workers):
        for method, path in [("GET", lost.path), ("PUT", lost.path), ("POST", f"/mcp/{lost.name}")]:
            assert_may_be_retried(front.call(method, path, 503))
        listing = front.call("GET", "/api/sandboxes")
        assert [box["name"] for box in listing.json()["sandboxes"]] == [kept.name]
        assert listing.json()["missing"] == [listing.headers["Kern-Missing-Workers"]]
        assert front.missing() == [workers[0].url]
        Sandbox(front, kept.name).put("still", b"works")
        assert front.run("1")["success"]
    assert workers[1].names() == {kept.name}

    workers[0].start()
    assert lost.get("runs") == b"x"


def test_a_router_that_lacks_a_worker_creates_nothing(user, router_binary, workers, router):
    box = router.sandbox_on(workers[1])
    partial = Router(user, router_binary, workers[:1])
    refusal = partial.call("PUT", box.path, 503)
    assert_may_be_retried(refusal)
    assert workers[1].url in refusal.text and partial.missing() == [workers[1].url]

    # Another folder at the same address is another worker.
    lost_id = workers[1].worker_id()
    assert "retire it instead" in router.tool("forget", lost_id, status=1).stderr
    workers[1].kill()
    shutil.rmtree(workers[1].state)
    workers[1].start()
    wait_for(lambda: f"forget {lost_id}" in router.call("PUT", box.path, 503).text, "the advice")
    assert "no worker with the id" in router.tool("forget", "mistyped", status=1).stderr
    router.tool("forget", lost_id)
    router.call("PUT", box.path, 201)


def test_a_worker_creates_a_name_for_a_router_only_with_its_ticket(workers):
    worker, key = workers[0], {"owner": "default", "name": "a"}
    routed = {"Kern-Worker": worker.worker_id()}

    def put(status, name="a", **more):
        worker.call("PUT", f"/api/sandboxes/{name}", status, headers={**routed, **more})

    def holding():
        return worker.cluster_call("find", key=key).json()["holding"]

    put(421)
    for ticket in "cancelled", "good":
        assert holding() == 0
        worker.cluster_call("reserve", key=key, names=["a"], ticket=ticket)
        assert holding() == 1
        worker.cluster_call("cancel", key=key, ticket="cancelled")
    put(421, **{"Kern-Ticket": "cancelled"})
    put(421, "b", **{"Kern-Ticket": "good"})
    put(421, **{"Kern-Ticket": "good", "Kern-Worker": workers[1].worker_id()})
    put(201, **{"Kern-Ticket": "good"})
    worker.call("DELETE", "/api/sandboxes/a", 204)
    put(421, **{"Kern-Ticket": "good"})


def test_restarting_a_worker_under_load_moves_and_loses_nothing(user, router_binary):
    workers = [Worker(user, "--drain=1m", "--handover=1m") for _ in range(2)]
    router = Router(user, router_binary, workers)
    names = [router.sandbox_on(worker).name for worker in workers]
    with Load([router], names):
        workers[0].process.terminate()
        assert workers[0].process.wait() == 0
        workers[0].start()
    assert [worker.names() for worker in workers] == [{name} for name in names]


def test_a_router_that_stops_lets_cells_and_links_end(user, router_binary, workers, router):
    box, other = router.sandbox("a"), Router(user, router_binary, workers)
    entered, go = threading.Event(), threading.Event()

    def tool():
        entered.set()
        return go.wait(120)

    place = {"name": "a", "url": router.url, "token": router.token}
    with (
        kern_kernel.Sandbox(**place, tools={"tool": tool}) as library,
        ThreadPoolExecutor() as pool,
    ):
        on_link = pool.submit(library.run_code, "print(tool())")
        over_http = pool.submit(box.execute, "open('began', 'w')\n" + wait_for_file("go"))
        assert entered.wait(120)
        wait_for(lambda: "began" in Sandbox(other, "a").files(), "the cell to start")
        router.process.terminate()
        wait_for(lambda: not listens(router), "the listener to close")
        Sandbox(other, "a").put("go")
        assert over_http.result()["success"]
        go.set()
        assert on_link.result().stdout == "True\n"
        assert router.process.wait(20) == 0  # well within --drain, though the links were open


def listens(router):
    try:
        router.as_user("").http.get(f"{router.url}/readyz")
    except OSError:
        return False
    return True


def test_users_and_their_quotas_span_the_workers(user, router_binary):
    tokens = user.base / "tokens"
    tokens.write_text("ada ada-token\nbob bob-token\n")
    alone = {"token": "ada-token", "env": {"KERN_KERNEL_TOKEN": None}}
    flags = [f"--tokens={tokens}", "--user-sandboxes=3", "--user-kernels=2"]
    workers = [Worker(user, *flags, **alone) for _ in range(2)]
    ada, again = (Router(user, router_binary, workers, flags[0], **alone) for _ in range(2))
    bob = ada.as_user("bob-token")
    workers[0].cluster_call("list", 403)

    boxes = [workers[0].sandbox("a"), workers[1].sandbox("b"), ada.sandbox("c")]
    a, b, c = (Sandbox(again, box.name) for box in boxes)
    for name in "defg":
        assert again.call("PUT", f"/api/sandboxes/{name}", 429).json()["reason"] == "max_sandboxes"
    bob.call("GET", a.path, 404)
    bob.sandbox("a")
    assert list(bob.sandboxes()) == ["a"]

    assert a.value("1") == b.value("1") == "1"
    assert c.call("POST", "/execute", 429, json={"code": "1"}).json()["reason"] == "max_kernels"
    ada.call("POST", "/api/kernels", 429)

    tokens.write_text("ada ada-token\ncy cy-token\n")
    for server in [*workers, ada]:
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda server=server: "reloaded" in server.log(), "the reload")
    bob.call("GET", "/api/sandboxes", 403)
    ada.await_workers(2)
    workers[1].kill()
    refusal = ada.as_user("cy-token").call("POST", "/api/kernels", 201)
    assert refusal.headers["Kern-Missing-Workers"] == workers[1].url
