"""What the Helm chart renders. tests/cluster installs it."""

import re
import subprocess
from typing import Any

import pytest
import yaml

from support import ROOT, TOOLS, User
from support.serve import Server

pytestmark = pytest.mark.xdist_group("chart")

CHART = ROOT / "deploy/helm/kern-kernel"
Objects = dict[str, dict[str, Any]]


def helm(*settings: str, name: str = "kk") -> subprocess.CompletedProcess[str]:
    argv = [TOOLS / "helm/bin/helm", "template", name, CHART, "--namespace=team"]
    argv += ["--kube-version=1.34.3", "--set=image.repository=image"]
    return subprocess.run(argv + [f"--set={s}" for s in settings], capture_output=True, text=True)


def render(*settings: str) -> Objects:
    done = helm(*settings)
    assert done.returncode == 0, done.stderr
    return {f"{o['kind']}/{o['metadata']['name']}": o for o in yaml.safe_load_all(done.stdout)}


def pod_of(objects: Objects, name: str) -> dict[str, Any]:
    return objects[name]["spec"]["template"]["spec"]


@pytest.fixture(scope="module")
def plain() -> Objects:
    return render()


def test_each_selector_picks_one_role(plain: Objects) -> None:
    owners = {"worker": "StatefulSet/kk-worker", "router": "Deployment/kk-router"}
    labels = {
        role: plain[o]["spec"]["template"]["metadata"]["labels"] for role, o in owners.items()
    }

    def picked(selector: dict[str, Any]) -> list[str]:
        wanted = selector.get("matchLabels", selector).items()
        return [role for role in labels if wanted <= labels[role].items()]

    assert picked(plain["Service/kk"]["spec"]["selector"]) == ["router"]
    assert picked(plain["Service/kk-worker"]["spec"]["selector"]) == ["worker"]
    for role in owners:
        assert picked(plain[f"PodDisruptionBudget/kk-{role}"]["spec"]["selector"]) == [role]
        assert picked(plain[f"NetworkPolicy/kk-{role}"]["spec"]["podSelector"]) == [role]
    policy = plain["NetworkPolicy/kk-worker"]["spec"]
    assert [picked(p["podSelector"]) for r in policy["ingress"] for p in r["from"]] == [["router"]]
    assert "Egress" in policy["policyTypes"] and "egress" not in policy


def test_workers_cannot_reach_kubernetes_or_gain_privilege(plain: Objects) -> None:
    pod = pod_of(plain, "StatefulSet/kk-worker")
    context = pod["containers"][0]["securityContext"]
    assert pod["automountServiceAccountToken"] is pod["hostUsers"] is False
    assert context["capabilities"] == {"drop": ["ALL"]} and not context["allowPrivilegeEscalation"]
    assert [s["name"] for s in plain["RoleBinding/kk-router"]["subjects"]] == ["kk-router"]
    assert "serviceAccountName" not in pod and not [o for o in plain if o.startswith("Secret")]


def test_serve_takes_the_workers_arguments(user: User) -> None:
    flags = ["worker.flags.max-kernels=1000000", "worker.flags.env={A=1,B=two words}"]
    objects = render("hosts={box.example.org}", "worker.flags.shell=plain", *flags)
    args = pod_of(objects, "StatefulSet/kk-worker")["containers"][0]["args"]
    assert args[:3] == ["kern-kernel", "serve", "--listen=0.0.0.0:8888"]
    server = Server(user, *(arg.replace("/data", str(user.tmp)) for arg in args[3:]))
    for host in ("kk:8888", "kk.team.svc", "box.example.org"):
        server.call("GET", "/readyz?full=ok", headers={"Host": host})
    assert server.run("echo $A $B", language="bash")["stdout"] == "1 two words\n"
    server.process.kill()  # or it would wait for a router's word


def test_the_optional_parts() -> None:
    objects = render(
        "worker.autoscaling.enabled=true,worker.runtimeClassName=kata,networkPolicy.clients=null",
        "tokens.users=true,tokens.secret=ours",
    )
    assert objects["HorizontalPodAutoscaler/kk-worker"]["spec"]["scaleTargetRef"] == {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "name": "kk-worker",
    }
    assert "replicas" not in objects["StatefulSet/kk-worker"]["spec"]
    assert "ingress" not in objects["NetworkPolicy/kk-router"]["spec"]
    assert pod_of(objects, "StatefulSet/kk-worker")["runtimeClassName"] == "kata"
    for name in ("StatefulSet/kk-worker", "Deployment/kk-router"):
        assert pod_of(objects, name)["volumes"][-1]["secret"]["secretName"] == "ours"


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("image.repository=", "Set image.repository"),
        ("worker.replica=3", "replica"),
        ("worker.flags.token=secret", "worker.flags cannot have token"),
        ("worker.resources.limits=null", "Set worker.resources.limits.memory"),
    ],
)
def test_a_bad_value_is_refused_by_name(setting: str, said: str) -> None:
    done = helm(setting)
    assert done.returncode and said in done.stderr


def test_the_versions_agree() -> None:
    version = re.search(r'version = "(.*)"', (ROOT / "cmd/kern-kernel/version.go").read_text())[1]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    hub = (ROOT / "deploy/kubernetes-values.yaml").read_text()
    assert chart["version"] == chart["appVersion"] == version
    assert yaml.safe_load(hub)["singleuser"]["image"]["tag"] == version
    in_image = re.search(r"JUPYTERHUB_VERSION=(\S+)", (ROOT / "deploy/Dockerfile").read_text())[1]
    assert f"has JupyterHub {in_image}," in hub
