"""Forks need nested namespaces, overlays and setns, which a pod's settings could forbid."""

import pytest
import release

from support import wait_for
from support.serve import Sandbox

PROFILE = "worker.securityContext.seccompProfile"


@pytest.mark.parametrize(
    "settings",
    [
        f"{PROFILE}.type=Unconfined",
        f"{PROFILE}.type=Localhost,{PROFILE}.localhostProfile=kern-kernel.json",
    ],
    ids=["unconfined", "the project's profile"],
)
def test_a_sandbox_forks_in_a_pod(installed: None, settings: str) -> None:
    release.upgrade(settings)
    release.settle()
    service = release.service("load")
    service.clear()
    parent = service.sandbox("parent")
    parent.value("x = [42]; open('file', 'w').write('before')")
    made = parent.call("POST", "/fork", 201, json={"count": 2}).json()["sandboxes"]
    first, second = (Sandbox(service, fork["name"]) for fork in made)
    first.value("x.append(1); open('file', 'w').write('after')")
    seen = [each.value("x, open('file').read()") for each in (parent, first, second)]
    assert seen == ["([42], 'before')", "([42, 1], 'after')", "([42], 'before')"]
    assert sorted(len(w.sandboxes()) for w in release.workers("load").values()) == [0, 3]

    service.clear()


def test_runs_start_from_a_template_in_a_pod(installed: None) -> None:
    """If it failed, boxes would start cold. One of its boxes has a pid in three namespaces."""
    service = release.service("load")
    assert service.run("print(6 * 7)")["stdout"] == "42\n"
    look = ["sh", "-c", "cat /proc/[0-9]*/status | grep NSpid"]

    def nested() -> bool:
        listed = release.kubectl("exec", f"{release.NAME}-worker-0", "--", *look)
        return any(len(line.split()[1:]) == 3 for line in listed.splitlines())

    wait_for(nested, "a spare from the template", release.PATIENCE, interval=5)
