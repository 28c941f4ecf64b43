"""Load a DataFrame once, try eight candidates at once in forks, and go on from the best.

    pip install kern-kernel pandas && python best_of_eight.py [SECONDS FOR EACH]

Each candidate has its own copy of the variables and the files, so the bad ones spoil nothing.
"""

from __future__ import annotations

import sys
from concurrent.futures import ThreadPoolExecutor

import kern_kernel

DEADLINE_S = float(sys.argv[1]) if sys.argv[1:] else 2
LOAD = """
import numpy as np, pandas as pd
df = pd.read_csv("sales.csv")
"""
SCORE = "float((df.guess - df.sales).abs().mean())"

# A model would write these. Each is to forecast the sales.
CANDIDATES = {
    "mean": "df['guess'] = df.sales.mean()",
    "yesterday": "df['guess'] = df.sales.shift(1).bfill()",
    "last week": "df['guess'] = df.sales.shift(7).bfill()",
    "trend": "df['guess'] = np.polyval(np.polyfit(df.day, df.sales, 1), df.day)",
    "trend and weekday": """
trend = np.polyval(np.polyfit(df.day, df.sales, 1), df.day)
df['guess'] = trend + (df.sales - trend).groupby(df.day % 7).transform('mean')
""",
    "loops": "import time\nwhile 'guess' not in df: time.sleep(0.1)",
    "crashes": "import ctypes; ctypes.string_at(0)",
    "deletes the data": "import os; os.remove('sales.csv'); del df",
}


def attempt(fork: kern_kernel.Kernel, name: str) -> tuple[float, str]:
    """Return a candidate's mean error, and what to say of it."""
    result = fork.run_code(CANDIDATES[name], timeout_s=DEADLINE_S)
    if result.success:
        result = fork.run_code(SCORE)
    if result.success:
        error = float(result.for_model())
        return error, f"is off by {error:.1f}"
    why = result.fault.type if result.fault else result.error and result.error.name
    return float("inf"), f"failed: {why}"


def main() -> None:
    rows = (f"{day},{100 + 2 * day + 40 * (day % 7 > 4) + day % 3}\n" for day in range(364))
    with kern_kernel.Sandbox(preload=["pandas"]) as box, box.kernel() as kernel:
        box.write_file("sales.csv", "day,sales\n" + "".join(rows))
        kernel.run_code(LOAD)

        with kernel.fork(len(CANDIDATES)) as forks, ThreadPoolExecutor(len(forks)) as threads:
            outcomes = list(threads.map(attempt, forks, CANDIDATES))
            best = forks.pop(outcomes.index(min(outcomes)))  # the rest are closed
        for name, (_, outcome) in zip(CANDIDATES, outcomes):
            print(name, outcome)

        best.run_code("df.round(1).to_csv('forecast.csv', index=False)")
        print("best:", best.read_file("forecast.csv").decode().splitlines()[-1])
        print("parent:", kernel.run_code("list(df), len(pd.read_csv('sales.csv'))").for_model())


if __name__ == "__main__":
    main()
