"""Many calls at once on one Sandbox."""

import asyncio
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import kern_kernel
from kern_kernel import Sandbox
from support import PYTHON_OLDEST, descendants, wait_for
from support.serve import Server


def from_threads(options, codes):
    with Sandbox(**options) as box, ThreadPoolExecutor(len(codes)) as pool:
        with box.kernel() as kernel:
            return [*pool.map(box.run_code, codes), *pool.map(kernel.run_code, codes)]


def from_asyncio(options, codes):
    async def main():
        async with kern_kernel.AsyncSandbox(**options) as box, box.kernel() as kernel:
            calls = [runner.run_code(code) for runner in (box, kernel) for code in codes]
            return await asyncio.gather(*calls)

    return asyncio.run(main())


@pytest.mark.parametrize(("run_all", "is_remote"), [(from_threads, False), (from_asyncio, True)])
def test_100_calls_at_once_leave_nothing(run_all, is_remote, user, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(user.tmp))
    options = {"engine": "builtin", "python": str(PYTHON_OLDEST)}
    watched = [psutil.Process()]
    if is_remote:
        server = Server(user, *(f"--{k}={v}" for k, v in options.items()), "--prewarm=0")
        options = {"url": server.url, "token": server.token}
        watched.append(psutil.Process(server.process.pid))

    def held():
        # The folders above these are made once for each user.
        files = set(user.tmp.glob("*/*/**/*"))
        descriptors = {(p.pid, n) for p in watched for n in range(p.num_fds())}
        return {*files, *descendants(os.getpid()), *descriptors, *threading.enumerate()}

    assert kern_kernel.run_code("1", **options)  # which opens what a process keeps for good
    before = held()
    options |= {"timeout_s": 120, "tools": {"same": lambda n: n}}
    results = run_all(options, [f"same({n})" for n in range(100)])
    assert [result.for_model() for result in results] == [str(n) for n in range(100)] * 2
    wait_for(lambda: held() <= before, "all to be given back")


def test_a_long_cell_after_many_small_ones_costs_the_caller_no_processor():
    with Sandbox(engine="builtin") as box, box.kernel() as kernel:
        for n in range(500):
            assert kernel.run_code(f"{n} + 1").results[0].text == str(n + 1)
        before = time.thread_time()
        assert kernel.run_code("import time; time.sleep(1)")
        assert time.thread_time() - before < 0.1
