"""A real Kubernetes on this machine, in a network namespace with no way out. It needs root.

Usage: python3 tests/cluster/cluster.py COMMAND

    up [NODES]    start a control plane and that many nodes (default 2), and leave them running
    run CMD...    run a command in the cluster's network, with kubectl, helm and KUBECONFIG
    test ARG...   run pytest there; if no cluster is up, start one and stop it afterwards
    down          stop all that `up` started

The control plane runs natively. Each node is an emulated guest, so `up 0` is much the cheapest.
Logs are in build/cluster.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TOOLS = (ROOT / ".tools").resolve()
STATE = ROOT / "build/cluster"
PIDS = STATE / "pids"
# The machine is 10.77.0.1, node N is 10.77.0.1N, and its pods are in 10.244.N.0/24.
API = "10.77.0.1"
SERVICES = "10.96.0.0/24"
VOLUMES_PER_NODE = 8


def environment() -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    env["PATH"] += f":{TOOLS}/kubernetes/bin:{TOOLS}/helm/bin"
    env["KUBECONFIG"], env["KUBECACHEDIR"] = f"{STATE}/kubeconfig", f"{STATE}/cache"
    return env


def running() -> list[int]:
    """Return the processes that `up` started. A pid that was reused has another folder."""
    found = []
    for pid in PIDS.read_text().split() if PIDS.exists() else []:
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/cwd") == str(STATE):
                found.append(int(pid))
    return found


def inside(*argv: str | Path) -> list[str]:
    if not running():
        sys.exit("No cluster is up. Start one with `python3 tests/cluster/cluster.py up`.")
    return ["nsenter", "--net", "--target", str(running()[0]), *map(str, argv)]


def run(command: str, given: object = None) -> None:
    text = None if given is None else json.dumps(given)
    options = {"cwd": STATE, "env": environment(), "input": text, "text": True}
    done = subprocess.run(inside(*command.split()), capture_output=True, **options)
    if done.returncode:
        raise RuntimeError(f"{command}: {done.stderr}")


def start(name: str, argv: list[str]) -> None:
    with open(STATE / f"{name}.log", "w") as log, open(PIDS, "a") as pids:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        child = subprocess.Popen(
            argv, cwd=STATE, env=environment(), start_new_session=True, **streams
        )
        print(child.pid, file=pids)


def keep_trying(action: Callable[[], None], seconds: float = 400) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return action()
        except RuntimeError as error:
            if time.monotonic() > deadline or len(running()) < len(PIDS.read_text().split()):
                sys.exit(f"The cluster did not start. See the logs in {STATE}.\n{error}")
            time.sleep(1)


def make_network() -> None:
    start("network", ["unshare", "--net", "sleep", "infinity"])
    (holder,) = running()
    while os.readlink(f"/proc/{holder}/ns/net") == os.readlink("/proc/self/ns/net"):
        time.sleep(0.01)
    for change in ["link set lo up", "link add br0 up type bridge", f"addr add {API}/24 dev br0"]:
        run(f"ip {change}")


def make_keys() -> None:
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30"
    signed = f"{new} -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    run(f"{new} -keyout ca.key -out ca.crt -subj /CN=test-cluster")
    names = f"subjectAltName=IP:{API},IP:10.96.0.1"
    run(f"{signed} -keyout api.key -out api.crt -subj /CN=api -addext {names}")
    run(f"{signed} -keyout admin.key -out admin.crt -subj /O=system:masters/CN=admin")
    run("openssl genrsa -out accounts.key 2048")
    # Paths are relative to the file, which the nodes get too.
    cluster = {"server": f"https://{API}:6443", "certificate-authority": "ca.crt"}
    user = {"client-certificate": "admin.crt", "client-key": "admin.key"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
    }
    (STATE / "kubeconfig").write_text(json.dumps(config))


def start_control_plane() -> None:
    def serve(command: str) -> None:
        start(command.split()[0], inside(*command.split()))

    serve("etcd --data-dir etcd")
    serve(f"""kube-apiserver --etcd-servers http://127.0.0.1:2379 --authorization-mode RBAC
        --bind-address {API} --advertise-address {API} --service-cluster-ip-range {SERVICES}
        --tls-cert-file api.crt --tls-private-key-file api.key --client-ca-file ca.crt
        --service-account-key-file accounts.key --service-account-signing-key-file accounts.key
        --service-account-issuer https://{API}:6443 --kubelet-preferred-address-types InternalIP
        --kubelet-client-certificate admin.crt --kubelet-client-key admin.key""")
    keep_trying(lambda: run("kubectl get --raw /readyz"))
    alone = "--kubeconfig kubeconfig --leader-elect=false --secure-port 0"
    # An emulated node that is busy can be slow to report.
    serve(f"""kube-controller-manager {alone} --node-monitor-grace-period 5m
        --service-account-private-key-file accounts.key --root-ca-file ca.crt""")
    serve(f"kube-scheduler {alone}")
    zone = f"cluster.local {{\nbind {API}\nkubernetes {{\nkubeconfig kubeconfig test\n}}\n}}\n"
    (STATE / "Corefile").write_text(zone)
    serve("coredns -conf Corefile")
    keep_trying(lambda: run("kubectl get serviceaccount default"))


def storage(nodes: list[int]) -> dict[str, object]:
    """Return a default storage class, and its volumes: folders on the nodes' disks."""
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    items: list[object] = [
        {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": "local", "annotations": default},
            "provisioner": "kubernetes.io/no-provisioner",
            "volumeBindingMode": "WaitForFirstConsumer",
        }
    ]
    for node in nodes:
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [f"node{node}"]}
        for number in range(VOLUMES_PER_NODE):
            spec = {
                "storageClassName": "local",
                "capacity": {"storage": "1Ti"},
                "accessModes": ["ReadWriteOnce"],
                "local": {"path": f"/volumes/{number}"},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
            }
            name = {"name": f"node{node}-{number}"}
            items.append(
                {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": name, "spec": spec}
            )
    return {"apiVersion": "v1", "kind": "List", "items": items}


def up(count: int) -> None:
    if running():
        sys.exit("A cluster is up already. Stop it with `python3 tests/cluster/cluster.py down`.")
    subprocess.run([sys.executable, ROOT / "scripts/tools.py", "kubernetes", "helm"], check=True)
    nodes = list(range(1, count + 1))
    if nodes:
        import node_disk

        node_disk.build()
    shutil.rmtree(STATE, ignore_errors=True)
    STATE.mkdir(parents=True, mode=0o700)
    try:
        make_network()
        make_keys()
        start_control_plane()
        if nodes:
            node_disk.write_initrd(STATE)
        for n in nodes:
            run(f"ip tuntap add tap{n} mode tap")
            run(f"ip link set tap{n} master br0 up")
            run(f"ip route add 10.244.{n}.0/24 via {API}{n}")
            start(f"node{n}", inside(*node_disk.guest_command(n)))
        run("kubectl create -f -", storage(nodes))
        for n in nodes:
            ready = f"kubectl wait --for condition=Ready node/node{n} --timeout 30s"
            keep_trying(lambda ready=ready: run(ready))
        if nodes:
            run(f"ip route add {SERVICES} via {API}1")
    except BaseException:
        down()
        raise
    print(f"The cluster is up, with {count} nodes.", flush=True)


def down() -> None:
    for pid in running():
        os.kill(pid, signal.SIGKILL)
    while running():
        time.sleep(0.05)
    PIDS.unlink(missing_ok=True)


def test(args: list[str]) -> int:
    own = not running()
    if own:
        up(2)
    try:
        pytest = inside(TOOLS / "venv/bin/pytest", "-sv", "--durations=0", *(args or [HERE]))
        return subprocess.run(pytest, env=environment()).returncode
    finally:
        if own:
            down()


def main(command: str = "", *args: str) -> NoReturn:
    if command not in ("up", "run", "test", "down") or command == "run" and not args:
        sys.exit(__doc__)
    if os.geteuid() != 0:
        sys.exit("The test cluster needs root, for its network and its images.")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    if command == "up":
        up(int(args[0]) if args else 2)
    elif command == "run":
        os.execvpe("nsenter", inside(*args), environment())
    elif command == "down":
        down()
    sys.exit(test(list(args)) if command == "test" else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
