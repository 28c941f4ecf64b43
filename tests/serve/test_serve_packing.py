"""`serve` in a container. The boxes are real; the cgroup is a folder whose figures the test sets.

tests/cluster has the same under a real pod's limit.
"""

import json
import os
import shlex
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import User, wait_for
from support.serve import Sandbox, Server, wait_for_file

pytestmark = pytest.mark.xdist_group("serve_packing")

PERCENT = 21 << 20
IN_A_POD = {"KUBERNETES_SERVICE_HOST": "192.0.2.1"}
PLAIN = ["--engine", "builtin", "--shell", "plain", "--prewarm", "0"]


def wrapped(user: User, name: str, prepare: str) -> Path:
    """Return a kern-kernel that first runs a shell command in namespaces of its own."""
    script = shlex.quote(f'{prepare} && exec "$0" "$@"')
    path = user.base / name
    path.write_text(f'#!/bin/sh\nexec unshare -Urmu sh -c {script} {user.binary} "$@"\n')
    path.chmod(0o755)
    return path


class Pod:
    """What a container sees of a pod with a limit of 2,100 MiB."""

    def __init__(self, user: User) -> None:
        self.cgroup = user.base / "cgroup"
        self.cgroup.mkdir()
        (self.cgroup / "memory.max").write_text(f"{100 * PERCENT}\n")
        (self.cgroup / "memory.current").write_text(f"{99 * PERCENT}\n")
        (self.cgroup / "memory.stat").touch()
        self.use(10)
        hosts = user.base / "hosts"
        hosts.write_text("127.0.0.1 localhost\n10.1.2.3 w-0.w.team.svc.cluster.local w-0\n")
        mounts = f"mount --bind {self.cgroup} /sys/fs/cgroup && mount --bind {hosts} /etc/hosts"
        self.binary = wrapped(user, "in-pod", f"{mounts} && hostname w-0")

    def use(self, percent: int) -> None:
        """The rest is cache, as in any container that has run for a while."""
        file = os.open(self.cgroup / "memory.stat", os.O_WRONLY)
        os.write(file, f"anon 1\ninactive_file {(99 - percent) * PERCENT:012}\n".encode())
        os.close(file)


@pytest.fixture(scope="module")
def pod(module_user: User) -> Pod:
    return Pod(module_user)


@pytest.fixture(scope="module")
def shared_server(module_user: User, pod: Pod) -> Server:
    return Server(module_user, *PLAIN, binary=pod.binary, env=IN_A_POD)


@pytest.fixture(autouse=True)
def no_leftovers(server: Server) -> Iterator[None]:
    yield
    for name in server.sandboxes():
        Sandbox(server, name).call("DELETE", status=204)


def test_a_full_server_starts_nothing_and_serves_what_it_has(server: Server, pod: Pod) -> None:
    server.call("GET", "/readyz", headers={"Authorization": None})
    warm, cold = server.sandbox("warm"), server.sandbox("cold")
    warm.execute("x = 42")
    pod.use(85)
    cell = {"code": "open('ran', 'w')"}
    for method, path, body in [
        ("GET", "/readyz", None),
        ("POST", "/api/kernels", {}),
        ("POST", "/api/run", cell),
        ("PUT", "/api/sandboxes/new", {}),
        ("POST", f"{cold.path}/execute", cell),
        ("POST", f"{warm.path}/fork", {"count": 2}),
    ]:
        refusal = server.call(method, path, 503, json=body)
        assert refusal.json()["reason"] == "memory_full" and refusal.headers["Retry-After"]
    assert list(server.sandboxes()) == ["cold", "warm"] and server.kernels() == cold.files() == []

    server.call("GET", "/readyz?full=ok")
    server.sandbox("warm", 200)
    cold.put("a.txt", b"kept")
    assert warm.value("x") == "42"
    assert server.metric("kern_kernel_memory_used_bytes") == 85 * PERCENT
    pod.use(10)
    server.call("GET", "/readyz")
    assert cold.value("open('a.txt').read()") == "'kept'"


def end_by_crowding(server: Server, pod: Pod, hog: str) -> None:
    """Fill the container while a cell holds memory. The rest must hold under a tenth of it."""
    greedy = server.sandbox("greedy")
    with ThreadPoolExecutor() as pool:
        code = f"import os, signal\n{hog}\nopen('holding', 'w').close()\n{wait_for_file('never')}"
        running = pool.submit(Sandbox(server.as_user(server.token), "greedy").execute, code)
        wait_for(lambda: "holding" in greedy.files(), "the hog")
        pod.use(95)
        fault = running.result()["fault"]
    assert fault["type"] == "oom" and "this box held the most" in fault["message"]
    assert "--memory" not in fault["message"]
    pod.use(10)
    assert greedy.value("1 + 1") == "2"


@pytest.mark.parametrize(
    "hog",
    [
        "held = b'x' * (200 << 20); os.fork() or signal.pause()",
        "open('/tmp/held', 'wb').writelines([bytes(1 << 20)] * 200)",
    ],
    ids=["shared within the box", "in a file"],
)
def test_the_greediest_box_is_ended_and_no_other(server: Server, pod: Pod, hog: str) -> None:
    """The neighbour's processes map more than the hog's, but all the same pages."""
    neighbour = server.sandbox("neighbour")
    code = (
        "import os, signal; x = b'x' * (60 << 20); [os.fork() or signal.pause() for _ in range(7)]"
    )
    neighbour.value(code)
    end_by_crowding(server, pod, hog)
    assert neighbour.value("len(x) >> 20") == "60"
    assert "the box that held the most was ended" in server.log()


def test_a_fork_is_not_ended_for_what_its_parent_holds_too(server: Server, pod: Pod) -> None:
    """Its part is larger than the hog, but ending it would free nothing."""
    parent = server.sandbox("parent")
    parent.value("x = b'x' * (160 << 20); 1")
    (fork,) = parent.call("POST", "/fork", 201, json={"count": 1}).json()["sandboxes"]
    end_by_crowding(server, pod, "held = b'x' * (60 << 20)")
    assert parent.value("len(x) >> 20") == Sandbox(server, fork["name"]).value("len(x) >> 20")


def test_a_pod_answers_to_its_own_names_only(server: Server) -> None:
    for host in ("10.1.2.3:8888", "w-0", "w-0.w.team.svc:8888", "w-0.w.team.svc.cluster.local."):
        server.call("GET", "/api/kernels", headers={"Host": host})
    server.call("GET", "/api/kernels", 403, headers={"Host": "w-0.example.org"})


def test_where_no_box_starts_the_server_is_not_ready_and_says_why(user: User) -> None:
    masked = wrapped(user, "masked", "mount -t tmpfs none /proc/fs")  # as a runtime does
    server = Server(user, *PLAIN, binary=masked, env=IN_A_POD)
    server.call("GET", "/healthz")
    assert server.call("GET", "/readyz?full=ok", 503).json()["reason"] == "no_box"
    assert "procMount: Unmasked" in server.log() and "--security-opt" not in server.log()

    report = user.run(masked, "doctor", "--json", *PLAIN[:4], env=IN_A_POD, status=1).stdout
    checks = {check["name"]: check for check in json.loads(report)["checks"]}
    assert "hostUsers: false" in checks["pod"]["fix"]
