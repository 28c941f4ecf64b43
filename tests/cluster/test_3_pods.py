"""`doctor` in pods with other settings than the chart's, and the JupyterHub image."""

import json
from typing import Any

import pytest
import yaml
from images import NOTEBOOK, SERVER, TAG
from release import PATIENCE, get, kubectl

from support import ROOT, wait_for

POWERLESS = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
UNCONFINED = {"seccompProfile": {"type": "Unconfined"}}


def output_of_pod(container: dict[str, Any], **spec: Any) -> str:
    spec |= {"restartPolicy": "Never", "containers": [{"name": "it", **container}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "once-"}, "spec": spec}
    name = kubectl("create", "--filename=-", "--output=name", given=pod).strip()
    try:
        ended = {"Succeeded", "Failed"}
        wait_for(lambda: get(name)["status"]["phase"] in ended, name, PATIENCE, interval=2)
        return kubectl("logs", name)
    finally:
        kubectl("delete", name, "--wait=false")


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ({"seccompProfile": {"type": "RuntimeDefault"}}, "seccomp filter"),
        (UNCONFINED, "hides parts of its /proc"),
        ({**UNCONFINED, "runAsUser": 0}, "uid 0"),
    ],
    ids=["default", "masked", "root"],
)
def test_doctor_gives_a_pods_settings(context: dict[str, Any], cause: str) -> None:
    container = {"image": f"{SERVER}:{TAG}", "securityContext": POWERLESS | context}
    report = output_of_pod({**container, "args": ["kern-kernel", "doctor"], "workingDir": "/tmp"})
    assert cause in report and "hostUsers: false" in report, report
    assert "--security-opt" not in report and "CONFIG_USER_NS" not in report, report


def test_a_users_pod_with_the_jupyterhub_values_runs_a_notebook() -> None:
    """The hub itself is not here, so this makes the pod as its spawner would."""
    values = yaml.safe_load((ROOT / "deploy/kubernetes-values.yaml").read_text())
    user = values["singleuser"]
    cell = {"cell_type": "code", "id": "a", "metadata": {}, "outputs": [], "execution_count": None}
    cell["source"] = "%kern status"
    notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    script = f"""set -e; {user["cmd"]} --version; jupyter kernelspec list
        echo '{json.dumps(notebook)}' >a.ipynb
        jupyter execute --kernel_name kern-python --startup_timeout {PATIENCE} --inplace a.ipynb
        cat a.ipynb"""
    container = {
        "image": f"{NOTEBOOK}:{TAG}",
        "args": ["sh", "-c", script],
        "env": [{"name": name, "value": value} for name, value in user["extraEnv"].items()],
        "resources": {"requests": {"memory": "1G"}, "limits": {"memory": user["memory"]["limit"]}},
        "securityContext": values["hub"]["config"]["KubeSpawner"]["container_security_context"],
        "volumeMounts": [{"name": "home", "mountPath": user["storage"]["homeMountPath"]}],
    }
    volumes = [{"name": "home", "emptyDir": {}}]
    said = output_of_pod(container, volumes=volumes, **user["extraPodConfig"])
    assert "5.5.0" in said and "kernels/python3" not in said, said
    assert '"output_type": "stream"' in said and "watchdog" in said, said
