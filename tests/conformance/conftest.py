"""Lets each case be a test of its own, although several are played at once: they mostly wait.

A module parametrises a test over `case` (from `load_cases`) and `flags` (box flags, as a tuple),
calls `conform(case, flags)` in it, and puts itself in one xdist group.
"""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from case_driver import play_case

AT_ONCE = int(os.environ.get("CONFORMANCE_AT_ONCE", "4"))


@pytest.fixture(scope="module")
def conform(request, module_user):
    selected = [
        (item.callspec.params["case"], item.callspec.params["flags"])
        for item in request.session.items
        if getattr(item, "module", None) is request.module and "conform" in item.fixturenames
    ]
    kernels = {flags: module_user.install(*flags) for flags in {flags for _, flags in selected}}

    def play(case, flags):
        folder = module_user.jupyter_data / "kernels"
        return asyncio.run(play_case(case, kernels[flags], folder, module_user.env))

    pool = ThreadPoolExecutor(AT_ONCE)
    verdicts = {(case["name"], flags): pool.submit(play, case, flags) for case, flags in selected}

    def check(case, flags):
        if problem := verdicts[case["name"], flags].result():
            pytest.fail(f"{case['name']}: {problem}", pytrace=False)

    yield check
    pool.shutdown(cancel_futures=True)
