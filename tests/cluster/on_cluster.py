"""A pytest plugin: where another suite would start `serve`, it gets the cluster's service."""

import os
from typing import Any

import release

import support.serve
from support import User, free_port, wait_for


class Service(release.Client):
    """Its `port` is on loopback, where some tests put a relay of their own in front of it."""

    def __init__(self, user: User, *_flags: str, **_options: Any) -> None:
        address = release.get("service", release.NAME)["spec"]["clusterIP"]
        super().__init__(address, release.TOKENS[os.environ["CLUSTER_USER"]])
        self.port = free_port()
        forward = ["-e", "busybox", "nc", address, 8888]
        user.popen("busybox", "nc", "-ll", "-p", self.port, *forward)
        wait_for(lambda: release.command("ss", "-Hltn", f"sport = {self.port}"), "the forwarder")
        self.clear()


support.serve.Server = Service
