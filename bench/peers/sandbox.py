"""Time kern-sandbox or our Python library: python sandbox.py ORDER.

ORDER is JSON: the module, the arguments of its Sandbox, the work, pause_s and at_once.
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

SMALL, PANDAS = "x = {}; x + 1", "import pandas; int(pandas.Series([{}, 1]).sum())"


def small_cell(runner: Any, n: int, form: str = SMALL) -> float:
    code = form.format(n)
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
    order = json.loads(sys.argv[1])
    pause, at_once, arguments = order["pause_s"], order["at_once"], order["arguments"]
    form = PANDAS if order["work"] == "pandas" else SMALL
    new_sandbox = importlib.import_module(order["module"]).Sandbox
    if order["module"] == "kern_sandbox":
        await_bytecode_cache(new_sandbox(image=arguments["image"]))
    if "mounts" in arguments:
        arguments["mounts"] = {path: tuple(at) for path, at in arguments["mounts"].items()}
    sandbox = new_sandbox(**arguments)
    numbers = itertools.count()
    with ExitStack() as stack:
        runner: Any = stack.enter_context(sandbox)
        if order["work"] == "warm":
            runner = stack.enter_context(runner.kernel(timeout_s=600))
        for line in sys.stdin:
            samples = []
            for n in itertools.islice(numbers, int(line)):
                if pause:
                    time.sleep(pause)
                took = many_cells(runner, at_once) if at_once else small_cell(runner, n, form)
                samples.append(took)
            print(json.dumps(samples), flush=True)


if __name__ == "__main__":
    main()
