"""What Kubernetes does to pods, under a steady load."""

import collections
import contextlib
from collections.abc import Iterator

import pytest
import release
from load import Load
from release import NAME, kubectl, pods, settle

pytestmark = pytest.mark.usefixtures("installed")


@contextlib.contextmanager
def steady_load() -> Iterator[Load]:
    settle()
    service = release.service("load")
    service.clear()
    load = Load(service)
    try:
        load.await_progress()
        yield load
        load.await_progress()
    finally:
        load.stop()
    print(load.check())
    held = collections.Counter(n for w in release.workers("load").values() for n in w.sandboxes())
    assert set(held.values()) == {1}, f"one name is two sandboxes: {held.most_common(3)}"
    assert service.sandboxes().keys() == held.keys()
    service.clear()


def identities() -> set[str]:
    return {pod["metadata"]["uid"] for role in ("worker", "router") for pod in pods(role)}


def busiest_worker() -> str:
    def running(name: str) -> int:
        return sum(s["state"] != "stopped" for s in workers[name].sandboxes().values())

    workers = release.workers("load")
    return max(workers, key=running)


def test_a_deleted_router() -> None:
    with steady_load() as load:
        for pod in pods("router"):  # each in turn, so that the library's is among them
            kubectl("delete", "pod", pod["metadata"]["name"])
            settle()
    assert load.doubtful == []


def test_a_deleted_worker() -> None:
    with steady_load() as load:
        kubectl("delete", "pod", busiest_worker())
        settle()
    assert load.retried and load.doubtful == []


def test_scaling_to_three_workers_and_back() -> None:
    with steady_load() as load:
        release.upgrade("worker.replicas=3")
        settle(workers=3)
        third = release.workers("load")[f"{NAME}-worker-2"]
        while len(third.sandboxes()) < 3:
            load.await_progress()
        load.run_cells_in(next(iter(third.sandboxes())))
        load.await_progress()
        release.upgrade("worker.replicas=2")
        settle()
    assert load.doubtful == []


def test_a_rolling_update() -> None:
    """The new workers have the project's seccomp profile, so the load tries that too."""
    profile = "worker.securityContext.seccompProfile"
    with steady_load() as load:
        before = identities()
        release.upgrade(
            f"{profile}.type=Localhost,{profile}.localhostProfile=kern-kernel.json",
            "router.podAnnotations.revision=next",
        )
        settle()
        assert not before & identities()
    assert load.retried and load.doubtful == []


def test_a_worker_that_is_killed_leaves_only_its_running_cells_in_doubt() -> None:
    with steady_load() as load:
        worker = busiest_worker()
        kill = "kill -KILL $(cat /proc/1/task/1/children)"  # PID 1 is tini
        kubectl("exec", worker, "--", "sh", "-c", kill, check=False)
        load.await_progress()
        settle()
        assert release.get("pod", worker)["status"]["containerStatuses"][0]["restartCount"] == 1
    assert len(load.doubtful) <= load.clients, load.doubtful
    assert all("worker_lost" in said or "may have run" in said for said in load.doubtful)
