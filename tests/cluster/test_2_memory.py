"""Workers under a pod's real memory limit, which values.yaml sets to 900 MiB."""

from collections.abc import Iterator

import pytest
import release

from support.serve import Sandbox

MIB = 1 << 20
WORKER = f"{release.NAME}-worker-0"


@pytest.fixture(scope="module")
def together(installed: None) -> Iterator[list[Sandbox]]:
    """Three sandboxes on one worker."""
    service, worker = release.service("memory"), release.workers("memory")[WORKER]
    service.clear()
    for number in range(100):
        service.sandbox(f"box-{number}")
        if len(worker.sandboxes()) == 3:
            break
    yield [Sandbox(service, name) for name in worker.sandboxes()]
    service.clear()


def restarts() -> int:
    return release.get("pod", WORKER)["status"]["containerStatuses"][0]["restartCount"]


@pytest.mark.parametrize(
    "hog",
    [
        "held = [b'x' * (10 << 20) for _ in range(95)]",
        "open('/dev/shm/held', 'wb').writelines([bytes(1 << 20)] * 400); held = b'x' * (550 << 20)",
    ],
    ids=["heap", "files and heap"],
)
def test_a_cell_that_outgrows_the_pod_ends_alone(together: list[Sandbox], hog: str) -> None:
    """Its own limit is 1 GiB, so only the pod's stands in its way."""
    greedy, *neighbours = together
    before = restarts()
    for neighbour in neighbours:
        neighbour.value(f"kept = {neighbour.name!r}; kept")
    fault = greedy.execute(hog)["fault"]
    assert fault["type"] == "oom" and "this box held the most" in fault["message"]
    assert [n.value("kept") for n in neighbours] == [repr(n.name) for n in neighbours]
    assert greedy.value("6 * 7") == "42" and restarts() == before


def test_files_that_fill_the_cache_end_no_box(together: list[Sandbox]) -> None:
    code = (
        "open('large', 'wb').writelines([bytes(1 << 20)] * 950); import os; os.remove('large'); 1"
    )
    assert together[0].value(code) == "1"


def test_a_full_worker_keeps_its_sandboxes_and_gets_no_new_ones(together: list[Sandbox]) -> None:
    large, neighbour, _ = together
    service, worker = large.server, release.workers("memory")[WORKER]
    for sandbox in (large, neighbour):
        sandbox.value("kept = 1; kept")
    used = worker.as_user(release.OPERATOR).metric("kern_kernel_memory_used_bytes")
    large.value(f"held = b'x' * {int(765 * MIB - used)}; 1")
    assert worker.call("GET", "/readyz", 503).json()["reason"] == "memory_full"

    held = worker.sandboxes()
    for number in range(6):
        service.sandbox(f"later-{number}")
    assert service.run("print(42)")["stdout"] == "42\n"
    assert service.start_kernel() not in worker.kernels()
    assert worker.sandboxes().keys() == held.keys()
    assert neighbour.value("kept") == "1" and release.is_ready(release.get("pod", WORKER))

    large.value("del held; 1")
    worker.call("GET", "/readyz")


@pytest.mark.parametrize("shell", ["plain", "ipython"])
def test_a_worker_fills_up_and_then_refuses(together: list[Sandbox], shell: str) -> None:
    """It prints the capacity that docs/deploy.md gives. Memory, unlike time, is true in a guest."""
    service, worker = together[0].server, release.workers("memory")[WORKER]
    metric = worker.as_user(release.OPERATOR).metric
    ballast = int(560 * MIB - metric("kern_kernel_memory_used_bytes"))
    together[0].value(f"ballast = b'x' * {ballast}; 1")  # which saves starting a hundred more
    ended, made, used = metric("kern_kernel_boxes_crowded_out_total"), [], []
    try:
        while worker.http.get(f"{worker.url}/readyz").ok:
            made.append(service.sandbox(f"{shell}-{len(made)}", shell=shell))
            if made[-1].name in worker.sandboxes():
                assert made[-1].value("1") == "1"
                used.append(metric("kern_kernel_memory_used_bytes") / MIB)
        print(f"{len(used)} more ran, with {(used[-1] - used[1]) / (len(used) - 2):.1f} MiB each")
        assert worker.call("POST", "/api/kernels", 503).json()["reason"] == "memory_full"
        assert metric("kern_kernel_boxes_crowded_out_total") == ended
    finally:
        together[0].execute("del ballast")
        for sandbox in made:
            sandbox.call("DELETE", status=204)
