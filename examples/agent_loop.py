"""An agent's loop over `kern-kernel repl --json`: try some code, and take it back if it fails.

Run it with kern-kernel on PATH: python3 examples/agent_loop.py [box flags]
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Generator
from typing import Any


def model() -> Generator[str, str, None]:
    """Stands in for a language model, which is shown each outcome and writes the next cell."""
    yield "prices = {'tea': 3, 'cake': '4', 'soup': 5}"
    outcome = yield "total = 0\nwhile prices:\n    total += prices.popitem()[1]"
    if "TypeError" in outcome:  # that cell also ate two prices, but the rollback undid it
        yield "sum(int(price) for price in prices.values())"


def main() -> None:
    command = ["kern-kernel", "repl", "--json", *sys.argv[1:]]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as repl:

        def ask(**request: Any) -> Any:
            assert repl.stdin and repl.stdout
            print(json.dumps(request), file=repl.stdin, flush=True)
            return json.loads(repl.stdout.readline() or sys.exit("kern-kernel ended"))

        agent = model()
        code = next(agent)
        while True:
            ask(checkpoint="before")
            result = ask(code=code, timeout_s=10)
            values = [bundle.get("text/plain", "") for bundle in result["results"]]
            outcome = result["stdout"] + result["stderr"] + "\n".join(values)
            if result["fault"]:
                outcome += result["fault"]["message"]
            elif result["error"]:
                outcome += "{ename}: {evalue}".format(**result["error"])
            if not result["success"] and not result["state_lost"]:
                outcome += "\n" + ask(rollback="before")["stdout"]
            print(">>>", code.replace("\n", "\n... "))
            print(outcome.strip() or "(no output)")
            try:
                code = agent.send(outcome)
            except StopIteration:
                return


if __name__ == "__main__":
    main()
