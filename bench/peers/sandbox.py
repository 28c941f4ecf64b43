"""Time kern-sandbox or our Python library: python sandbox.py MODULE WHERE MODE PAUSE_S AT_ONCE.

WHERE is an image for kern_sandbox, and an interpreter for kern_kernel.
Each line of input is a number of samples to take, and is answered by a JSON list of seconds. The
clock runs in this process, so the pipe to the benchmark costs the peer nothing.
"""

from __future__ import annotations

import importlib
import itertools
import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any


def small_cell(runner: Any, n: int) -> float:
    code = f"x = {n}; x + 1"
    start = time.perf_counter()
    result = runner.run_code(code)
    took = time.perf_counter() - start
    if not result.success or [r.text for r in result.results] != [str(n + 1)]:
        raise SystemExit(f"wrong answer to {code!r}: {result}")
    return took


def many_cells(runner: Any, count: int) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(small_cell, itertools.repeat(runner), range(count)))
    return time.perf_counter() - start


def await_bytecode_cache(sandbox: Any) -> None:
    """kern-sandbox compiles an image's bytecode on a thread at first use; let it finish."""
    with sandbox:
        for thread in threading.enumerate():
            if thread is not threading.current_thread():
                thread.join(300)


def main() -> None:
    module, where, mode = sys.argv[1:4]
    pause, at_once = float(sys.argv[4]), int(sys.argv[5])
    new_sandbox = importlib.import_module(module).Sandbox
    if module == "kern_sandbox":
        await_bytecode_cache(new_sandbox(image=where))
        sandbox = new_sandbox(image=where, prewarm=int(mode == "spare"))
    else:  # which keeps a spare unless it is told not to
        sandbox = new_sandbox(python=where, engine="kern")
    numbers = itertools.count()
    with ExitStack() as stack:
        runner: Any = stack.enter_context(sandbox)
        if mode == "warm":
            runner = stack.enter_context(runner.kernel(timeout_s=600))
        for line in sys.stdin:
            samples = []
            for n in itertools.islice(numbers, int(line)):
                if pause:
                    time.sleep(pause)
                samples.append(many_cells(runner, at_once) if at_once else small_cell(runner, n))
            print(json.dumps(samples), flush=True)


if __name__ == "__main__":
    main()
