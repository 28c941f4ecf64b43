"""Routers against the real API server, with the chart's role. They need no node.

The routers and workers are plain processes, and the tests write the EndpointSlices.
"""

import json
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

import cluster
import pytest
import yaml
from release import CHART, command, kubectl

from support import wait_for
from support.router import Load, Router, Worker
from support.serve import Sandbox

SERVICE = "rt-worker"


class Site:
    """A namespace with the chart's role, and a StatefulSet whose pods never start."""

    def __init__(self, user, binary):
        self.user, self.binary, self.namespace = user, binary, f"router-{uuid.uuid4().hex[:8]}"
        kubectl("create", "namespace", self.namespace)
        flags = [f"--namespace={self.namespace}", "--set=image.repository=none"]
        for item in yaml.safe_load_all(command("helm", "template", "rt", CHART, *flags)):
            if item["kind"] == "StatefulSet":
                item["spec"]["template"]["spec"]["nodeSelector"] = {"no-such": "node"}
            if item["kind"] in ("ServiceAccount", "Role", "RoleBinding", "StatefulSet"):
                self.kubectl("create", "-f", "-", given=item)
        config = json.loads(kubectl("config", "view", "--flatten", "-o", "json"))
        config["users"][0]["user"] = {"token": self.kubectl("create", "token", "rt-router").strip()}
        config["contexts"][0]["context"]["namespace"] = self.namespace
        self.kubeconfig = user.base / "kubeconfig"
        self.kubeconfig.write_text(json.dumps(config))
        self.workers = []

    def kubectl(self, *args, **options):
        return kubectl("-n", self.namespace, *args, **options)

    def add_worker(self):
        self.workers.append(Worker(self.user, f"--listen={cluster.API}:0", "--handover=1m"))
        self.scale(len(self.workers))
        return self.workers[-1]

    def scale(self, replicas):
        self.kubectl("scale", "statefulset", SERVICE, f"--replicas={replicas}")

    def show(self, *ordinals):
        for n in ordinals:
            name, labels = f"{SERVICE}-{n}", {"kubernetes.io/service-name": SERVICE}
            endpoint = {"addresses": [cluster.API], "targetRef": {"kind": "Pod", "name": name}}
            endpoints = {
                "apiVersion": "discovery.k8s.io/v1",
                "kind": "EndpointSlice",
                "metadata": {"name": name, "labels": labels},
                "addressType": "IPv4",
                "ports": [{"name": "http", "port": self.workers[n].port}],
                "endpoints": [endpoint],
            }
            self.kubectl("apply", "-f", "-", given=endpoints)

    def hide(self, ordinal):
        self.kubectl("delete", "endpointslice", f"{SERVICE}-{ordinal}")

    def router(self):
        flags = [f"--kubernetes-service={SERVICE}", f"--kubeconfig={self.kubeconfig}"]
        return Router(self.user, self.binary, [], *flags)

    def records(self):
        """Return each name's worker."""
        leases = json.loads(self.kubectl("get", "leases", "-o", "json"))["items"]
        notes = [lease["metadata"]["annotations"] for lease in leases]
        return {n["kern-kernel/sandbox"].split("/")[1]: n["kern-kernel/worker"] for n in notes}


@pytest.fixture
def site(user, router_binary):
    site = Site(user, router_binary)
    for _ in range(2):
        site.add_worker()
    site.show(0, 1)
    yield site
    user.kill()
    kubectl("delete", "namespace", site.namespace, "--wait=false")


def test_routers_that_race_while_workers_come_and_go_create_each_name_once(site):
    routers = [site.router(), site.router()]
    site.add_worker()

    def put(turn):
        front = routers[turn % 2].as_user(routers[0].token)
        return front.http.put(f"{front.url}/api/sandboxes/race-{turn // 6}").status_code

    with ThreadPoolExecutor(6) as pool:
        statuses = pool.map(put, range(1200))
        for _ in range(3):
            site.show(2)
            site.hide(2)
        statuses = list(statuses)
    made = [name for worker in site.workers for name in worker.names()]
    assert len(made) == len(set(made)) == statuses.count(201) > 100
    assert set(statuses) <= {200, 201, 503}
    records = site.records()
    for n, worker in enumerate(site.workers):
        assert {records[name] for name in worker.names()} <= {f"{SERVICE}-{n}"}


def test_a_worker_that_still_answers_outside_the_slice_keeps_its_names(site):
    router = site.router()
    box = router.sandbox_on(site.workers[1])
    box.put("a", b"kept")
    # As by a library or MCP, of whose forks a router hears nothing.
    made = site.workers[1].call("POST", f"{box.path}/fork", 201).json()
    fork = Sandbox(router, made["sandboxes"][0]["name"])
    site.hide(1)
    router.await_workers(1)
    for front in router, site.router():
        for method in "GET", "PUT":
            assert front.call(method, box.path, 503).headers["Retry-After"]
            front.call(method, fork.path, 503)
        assert front.missing() == [f"{SERVICE}-1"]
    assert router.sandbox("new").name in site.workers[0].names()
    site.show(1)
    router.await_workers(2)
    assert box.get("a") == fork.get("a") == b"kept"
    box.call("POST", "/fork", 409, json={"names": ["new"]})
    box.call("POST", "/fork", 201, json={"names": ["named"]})
    assert site.records()["named"] == site.records()[fork.name] == f"{SERVICE}-1"

    lost_id = site.workers[1].worker_id()
    site.workers[1].kill()
    shutil.rmtree(site.workers[1].state)
    site.workers[1].start()
    assert lost_id in router.call("PUT", box.path, 503).text
    router.tool("forget", lost_id)
    router.call("PUT", box.path, 201)


def test_only_scaling_down_moves_sandboxes(site):
    routers, third = [site.router(), site.router()], site.add_worker()
    site.show(2)
    for router in routers:
        router.await_workers(3)
    names = [routers[0].sandbox_on(worker).name for worker in [*site.workers, third, third]]
    wait_for(lambda: set(site.records()) == set(names), "the records of the spare names to go")
    places = site.records()
    with Load(routers, names) as load:
        third.process.terminate()
        assert third.process.wait() == 0
        site.hide(2)
        assert len(third.names()) == 3 and site.records() == places
        third.start()
        site.show(2)
        load.await_progress()

        third.call("DELETE", routers[0].sandbox_on(third).path, 204)  # which leaves its record
        site.scale(2)
        third.process.terminate()
        assert third.process.wait() == 0
        site.hide(2)
        assert not third.names()
    assert set(site.records()) == set(names) and f"{SERVICE}-2" not in site.records().values()
    wait_for(lambda: not routers[0].missing(), "the worker to be off the list")


def test_records_follow_what_workers_do_by_themselves(site):
    router = site.router()
    gone = router.sandbox_on(site.workers[0])
    site.workers[0].call("DELETE", gone.path, 204)
    site.workers[1].sandbox("older").put("a", b"b")
    later = site.router()
    assert Sandbox(later, "older").get("a") == b"b"
    wait_for(lambda: site.records() == {"older": f"{SERVICE}-1"}, "the records to match")
    later.sandbox("refused", 400, memory="a lot")
    later.call("DELETE", "/api/sandboxes/older", 204)
    wait_for(lambda: not site.records(), "the record to go")
