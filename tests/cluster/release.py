"""The chart's release in the test cluster, and clients for it."""

import json
import subprocess
from pathlib import Path
from typing import Any

from support import ROOT, wait_for
from support.serve import Server

NAME = "kk"
CHART = ROOT / "deploy/helm/kern-kernel"
OPERATOR = "the-operators-token-for-tests"
# Each part of the suite is a user, and so has sandboxes of its own.
TOKENS = {name: f"the-token-of-{name}-for-tests" for name in ("library", "lab", "load", "memory")}
# An emulated node takes long over everything.
PATIENCE = 600


def command(*argv: object, given: object = None, check: bool = True) -> str:
    text = None if given is None else json.dumps(given)
    options = {"input": text, "text": True, "capture_output": True, "timeout": PATIENCE + 60}
    done = subprocess.run(list(map(str, argv)), **options)
    assert not check or done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"
    return done.stdout


def kubectl(*args: object, **options: Any) -> str:
    return command("kubectl", *args, **options)


def get(*args: str) -> dict[str, Any]:
    return json.loads(kubectl("get", "--output", "json", *args))


def pods(role: str) -> list[dict[str, Any]]:
    return get("pods", "--selector", f"app.kubernetes.io/component={role}")["items"]


def is_ready(pod: dict[str, Any]) -> bool:
    conditions = {c["type"]: c["status"] for c in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


def settle(workers: int = 2) -> None:
    """Wait until every pod is new and ready, and no other is left."""
    for name in (f"statefulset/{NAME}-worker", f"deployment/{NAME}-router"):
        kubectl("rollout", "status", name, f"--timeout={PATIENCE}s")
    for role, count in [("worker", workers), ("router", 2)]:
        wait_for(
            lambda role=role, count=count: list(map(is_ready, pods(role))) == [True] * count,
            f"{count} {role}s",
            timeout=PATIENCE,
            interval=2,
        )


def upgrade(*settings: str) -> None:
    """Give the release the tests' values, with `--set` for each setting, and do not wait."""
    values = ["--values", Path(__file__).with_name("values.yaml")]
    command("helm", "upgrade", "--install", NAME, CHART, *values, *(f"--set={s}" for s in settings))


def install() -> None:
    """Install the chart as the manual does, or put an earlier run's release back as it was."""
    users = "".join(f"{name} {token}\n" for name, token in TOKENS.items())
    keys = [f"--from-literal=token={OPERATOR}", f"--from-literal=tokens={users}"]
    if not kubectl("get", "secret", NAME, "--ignore-not-found"):
        kubectl("create", "secret", "generic", NAME, *keys)
    upgrade()
    settle()


class Client(Server):
    """A server that is running already."""

    def __init__(self, address: str, token: str) -> None:
        self.url, self.port, self.token = f"http://{address}:8888", 8888, token
        self.open_session()

    def open_session(self) -> None:
        super().open_session()
        self.http.headers["Connection"] = "close"  # so that requests go to any router

    def clear(self) -> None:
        self.stop_kernels()
        for name in self.sandboxes():
            self.call("DELETE", f"/api/sandboxes/{name}", 204)


def service(user: str) -> Client:
    return Client(get("service", NAME)["spec"]["clusterIP"], TOKENS[user])


def workers(user: str) -> dict[str, Client]:
    """Return a client of each worker, by its pod's name. No plugin enforces the policy here."""
    return {
        pod["metadata"]["name"]: Client(pod["status"]["podIP"], TOKENS[user])
        for pod in pods("worker")
    }
