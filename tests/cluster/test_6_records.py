"""What many sandboxes cost a router and the API server. docs/deploy.md has the printed figures."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from release import kubectl
from test_0_router import Site, site  # noqa: F401

from support.router import Router

COUNT, CLIENTS = 10_000, 16


def memory(router: Router, field: str) -> int:
    status = Path(f"/proc/{router.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) << 10


def test_a_new_router_finds_each_of_many_sandboxes(site: Site) -> None:  # noqa: F811
    first = site.router()
    empty = memory(first, "VmHWM")

    def create(start: int) -> None:
        client = first.as_user(first.token)
        for number in range(start, COUNT, CLIENTS):
            client.sandbox(f"box-{number}")

    began = time.monotonic()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(create, range(CLIENTS)))
    created = time.monotonic()
    second = site.router()
    print(f"{COUNT / (created - began):.0f} created a second")
    print(f"a router starts in {time.monotonic() - created:.1f} s, with {empty >> 20} MiB and")
    print(f"{(memory(second, 'VmHWM') - empty) // COUNT} bytes for each at its peak")
    for number in range(0, COUNT, 97):
        second.sandbox(f"box-{number}", 200)
    assert len(second.sandboxes()) == COUNT
    one = f"/apis/coordination.k8s.io/v1/namespaces/{site.namespace}/leases?limit=100"
    print(f"a Lease is {len(kubectl('get', '--raw', one)) // 100} bytes of JSON")
