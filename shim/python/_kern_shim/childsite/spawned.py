"""Runs in a worker of `spawn` or `forkserver`, and rebuilds what cells defined as it is needed."""

from __future__ import annotations

import importlib
import marshal
import pickle
import sys
from typing import Any


def offer(recipes: dict[str, tuple[str, Any, list[str]]]) -> None:
    """Make `__main__` follow a recipe when it is first asked for its name."""
    namespace = vars(sys.modules["__main__"])
    for name in recipes:
        namespace.pop(name, None)

    def follow(name: str) -> None:
        kind, content, _ = recipes[name]
        if kind == "code":
            code, modules = content
            for module in modules:
                importlib.import_module(module)
            exec(marshal.loads(code), namespace)
        elif kind == "value":
            namespace[name] = pickle.loads(content)
        elif kind == "module":
            namespace[name] = importlib.import_module(content)
        else:
            raise RuntimeError(content)

    def rebuild(name: str) -> Any:
        needed: set[str] = set()
        pending = [name]
        while pending:
            item = pending.pop()
            if item in recipes and item not in namespace and item not in needed | busy:
                needed.add(item)
                pending += recipes[item][2]
        # A name that was defined again can depend on a later one, so go on while any succeeds.
        waiting, failures = [item for item in recipes if item in needed], {}
        while waiting:
            failures = {item: error for item in waiting if (error := attempt(item))}
            waiting = list(failures) if len(failures) < len(waiting) else []
        for item, reason in failures.items():
            print(f"`{item}` from the notebook cannot reach this worker: {reason}", file=sys.stderr)
        if name not in namespace:
            raise AttributeError(f"module '__main__' has no attribute {name!r}")
        return namespace[name]

    def attempt(name: str) -> str | None:
        busy.add(name)
        try:
            if name not in namespace:
                follow(name)
        except Exception as error:
            return str(error) or type(error).__name__
        finally:
            busy.discard(name)
        return None

    busy: set[str] = set()
    namespace["__getattr__"] = rebuild
