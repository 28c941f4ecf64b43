"""After `helm install`: the service works for the clients that work with one `serve`."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import release
from release import NAME, OPERATOR, kubectl, pods

from support import ROOT, VENV_BIN

pytestmark = pytest.mark.usefixtures("installed")


def run_suite(user: str, *selection: str) -> None:
    """Run tests of `make test` as they are, with the service in the place of their server."""
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parent), "CLUSTER_USER": user}
    argv = [VENV_BIN / "pytest", "-p", "on_cluster", "--timeout=900", *selection]
    assert subprocess.run(argv, cwd=ROOT, env=env).returncode == 0
    release.service(user).clear()


def test_the_workers_are_on_two_nodes_and_have_no_credentials() -> None:
    assert {pod["spec"]["nodeName"] for pod in pods("worker")} == {"node1", "node2"}
    look = "cat /proc/self/status /proc/self/mounts; id -u"
    seen = kubectl("exec", f"{NAME}-worker-0", "--", "sh", "-c", look)
    assert "serviceaccount" not in seen
    assert "CapBnd:\t0000000000000000" in seen and seen.endswith("\n1000\n")


def test_a_router_may_not_read_secrets_or_change_workers() -> None:
    router = f"--as=system:serviceaccount:default:{NAME}-router"
    for asked in ["get secrets", "create pods", "update statefulsets --subresource=scale"]:
        assert kubectl("auth", "can-i", *asked.split(), router, check=False) == "no\n"


def test_the_service_and_a_worker_answer_to_their_names() -> None:
    worker = f"{NAME}-worker-1.{NAME}-worker"
    hosts = [NAME, f"{NAME}.default.svc", worker, f"{worker}.default.svc.cluster.local"]
    curl = ["curl", "--silent", "--fail", "--header", f"Authorization: token {OPERATOR}"]
    urls = [f"http://{host}:8888/api/kernels" for host in hosts]
    answers = kubectl("exec", f"deployment/{NAME}-router", "--", *curl, *urls)
    assert list(map(json.loads, answers.split())) == [[]] * len(hosts)


def test_the_api_server_takes_the_optional_parts() -> None:
    settings = "worker.autoscaling.enabled=true,router.autoscaling.enabled=true"
    argv = ["helm", "template", "other", release.CHART, "--set", f"image.repository=x,{settings}"]
    check = ["kubectl", "create", "--dry-run=server", "--validate=strict", "--filename=-"]
    taken = subprocess.check_output(check, input=release.command(*argv), text=True)
    assert taken.count("horizontalpodautoscaler") == 2


def test_the_python_librarys_suite() -> None:
    # Each of these needs a server with flags of its own, or looks at the server's process.
    left_out = "only_if_it_asks or audit_log or waits_for_room or caller_has_gone or 100_calls"
    run_suite("library", "tests/library", "-k", f"remote and not ({left_out})")


def test_jupyterlab_as_a_gateway() -> None:
    # The image has no ipympl, which the other widget test draws with.
    run_suite("lab", "tests/serve/test_serve_clients.py", "-k", "not matplotlib_widget")
