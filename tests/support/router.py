"""Running routers and workers, and a steady load that notices a lost file or a repeated cell."""

import threading
import time
import uuid

import requests

from .processes import wait_for
from .serve import Sandbox, Server


class Worker(Server):
    """A server with a state folder, which can be started again at the same address."""

    def __init__(self, user, *flags, **options):
        self.user, self.options = user, options
        self.state = user.base / f"state-{uuid.uuid4().hex[:8]}"
        self.flags = ["--engine=builtin", "--shell=plain", "--prewarm=0", *flags]
        super().__init__(user, "--state-dir", self.state, *self.flags, **options)
        self.call("GET", "/readyz")  # or a router would pass it over at first

    def kill(self):
        self.process.kill()
        self.process.wait()

    def start(self):
        """Start it again. Its port may have been given to some client's socket for a moment."""
        place = ["--state-dir", self.state, "--listen", self.url.removeprefix("http://")]

        def started():
            try:
                Server.__init__(self, self.user, *self.flags, *place, **self.options)
            except AssertionError:
                assert "address already in use" in self.log(), self.log()
                return False
            return True

        wait_for(started, "the worker to start again")
        self.call("GET", "/readyz")

    def names(self, user="default"):
        """Return the sandboxes on its disk."""
        return {path.name for path in self.state.glob(f"sandboxes/{user}/*")}

    def cluster_call(self, call, status=200, **fields):
        return self.call("POST", f"/api/cluster/{call}", status, json=fields)

    def worker_id(self):
        return self.cluster_call("status").json()["id"]


class Router(Server):
    command = ()

    def __init__(self, user, binary, workers, *flags, **options):
        self.user, self.binary, self.options = user, binary, options
        self.flags = [*(f"--worker={worker.url}" for worker in workers), *flags]
        super().__init__(user, *self.flags, binary=binary, **options)

    def tool(self, *args, **options):
        """Run a command of kern-router, with this router's flags."""
        env = {"KERN_KERNEL_TOKEN": self.token, **self.options.get("env", {})}
        return self.user.run(self.binary, *args, *self.flags, env=env, **options)

    def missing(self):
        return self.call("GET", "/api/sandboxes?limit=0").json().get("missing", [])

    def await_workers(self, count):
        def all_up():
            text = self.http.get(f"{self.url}/metrics").text
            return f"kern_router_workers {count}\n" in text

        wait_for(all_up, f"{count} workers")

    def sandbox_on(self, worker, **settings):
        """Create sandboxes until one is on that worker, and return it."""
        while True:
            box = self.sandbox(f"box-{uuid.uuid4().hex[:8]}", **settings)
            if box.name in worker.names():
                return box
            box.call("DELETE", status=204)


class Load:
    """Keeps writing to sandboxes through routers, and repeats only what an answer says it may."""

    def __init__(self, routers, names):
        self.routers, self.done, self.failures = routers, threading.Event(), []
        self.acknowledged = dict.fromkeys(names, 0)
        self.threads = [threading.Thread(target=self.write, args=[name]) for name in names]

    def send(self, method, path, **options):
        for _ in range(2000):
            router = self.routers[uuid.uuid4().int % len(self.routers)]
            headers = {"Authorization": f"token {router.token}"}
            with requests.Session() as http:
                http.trust_env = False
                response = http.request(method, router.url + path, headers=headers, **options)
            if response.status_code != 503:
                assert response.ok, f"{method} {path}: {response.text}"
                return response
            assert response.headers["Retry-After"]
            time.sleep(0.05)
        raise AssertionError(f"{method} {path}: {response.text}")

    def write(self, name):
        try:
            while not self.done.wait(0.05):
                n, path = self.acknowledged[name], f"/api/sandboxes/{name}"
                self.send("PUT", f"{path}/files/sent/{n}", data=str(n))
                cell = {"code": f"with open('cells', 'a') as f: print({n}, file=f)"}
                assert self.send("POST", f"{path}/execute", json=cell).json()["success"]
                self.acknowledged[name] += 1
        except Exception as error:
            self.failures.append(error)

    def await_progress(self):
        before = dict(self.acknowledged)
        wait_for(
            lambda: self.failures or all(self.acknowledged[n] > before[n] for n in before),
            "each sandbox to take a write",
        )
        assert not self.failures, self.failures

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        self.await_progress()
        return self

    def __exit__(self, failed, *_):
        try:
            if not failed:
                self.await_progress()
        finally:
            self.done.set()
        for thread in self.threads:
            thread.join()
        assert not self.failures, self.failures
        for name, count in self.acknowledged.items() if not failed else ():
            box = Sandbox(self.routers[0], name)
            assert box.get("cells").split() == [b"%d" % n for n in range(count)]
            assert {f"sent/{n}" for n in range(count)} <= set(box.files())
