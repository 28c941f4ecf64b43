"""Sends what cells defined to workers of `spawn` and `forkserver`, which have no script to read.

A worker gets a recipe for each function and class, and for the globals that those name. It follows
a recipe only when something asks for that name: see childsite/spawned.py.
"""

from __future__ import annotations
import __future__

import ast
import io
import marshal
import pickle
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any

from _kern_shim.core import escapes
from _kern_shim.core.guard import BUILTINS, FOLDER

__builtins__ = BUILTINS

# The worker may need none of the globals, so large ones must not cost every start.
MAX_VALUE_BYTES = 16 << 20

Recipe = tuple[str, Any, list[str]]  # its kind, its content, and the names that it needs
Definition = tuple[str, ast.stmt]  # a cell's file name, and a statement in it


def add_definitions(preparation: dict[str, Any], cells: list[tuple[str, str]]) -> None:
    """Add to the data that `multiprocessing` sends a new worker first."""
    # A script that the box lacks goes by the name "__main__", which gives a worker nothing to read.
    module = preparation.get("init_main_from_name", "__main__")
    if module == "__main__" and "init_main_from_path" not in preparation:
        preparation["cells"] = _Parcel(_recipes(dict(vars(sys.modules["__main__"])), cells))


class _Parcel:
    """Sets up a worker's `__main__` as it is unpickled."""

    def __init__(self, recipes: dict[str, Recipe]) -> None:
        self._recipes = recipes

    def __reduce__(self) -> tuple[Any, ...]:
        with open(FOLDER + "childsite/spawned.py", encoding="utf-8") as file:
            return exec, (file.read() + "\noffer(recipes)", {"recipes": self._recipes})


class _Bounded(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > MAX_VALUE_BYTES:
            raise ValueError(f"it is over {MAX_VALUE_BYTES >> 20} MiB")
        return super().write(data)


def _recipes(namespace: dict[str, Any], cells: list[tuple[str, str]]) -> dict[str, Recipe]:
    definitions: dict[str, list[Definition]] = {}
    for filename, source in cells:
        for name, statement in _definitions(_parse(source)):
            if name in namespace and _may_have_made(statement, namespace[name]):
                definitions.setdefault(name, []).append((filename, statement))
    postponed = namespace.get("annotations") is __future__.annotations
    flags = __future__.annotations.compiler_flag if postponed else 0
    recipes: dict[str, Recipe] = {}
    pending = list(definitions)
    while pending:
        name = pending.pop()
        if name in namespace and name not in recipes:
            if name in definitions:
                recipes[name] = _from_source(namespace[name], definitions[name], flags)
            else:
                recipes[name] = _from_value(namespace[name])
            pending += recipes[name][2]
    return {name: recipes[name] for name in namespace if name in recipes}


def _may_have_made(statement: ast.stmt, value: object) -> bool:
    """Assignments count for lambdas, and for classes from a call such as `namedtuple`."""
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call):
        return issubclass(type(value), type) and value.__module__ == "__main__"
    try:
        return callable(value) and getattr(value, "__module__", None) == "__main__"
    except Exception:
        return False


def _parse(source: str) -> list[ast.stmt]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(escapes.translate(source.removeprefix("%%time"))).body
        except (SyntaxError, ValueError, RecursionError):
            return []


def _definitions(nodes: Any) -> Iterator[tuple[str, ast.stmt]]:
    for node in nodes:
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            yield node.name, node
        elif isinstance(node, ast.Assign):
            if isinstance(node.targets[0], ast.Name) and type(node.value) in (ast.Lambda, ast.Call):
                yield node.targets[0].id, node
        elif not isinstance(node, ast.expr):
            yield from _definitions(ast.iter_child_nodes(node))


def _from_source(value: Any, candidates: list[Definition], flags: int) -> Recipe:
    """Take the statement that holds the value's code, or else the latest."""
    members = vars(value).values() if isinstance(value, type) else [value]
    codes = [getattr(getattr(item, "__wrapped__", item), "__code__", None) for item in members]
    places = [
        (code.co_filename, code.co_firstlineno) for code in codes if isinstance(code, CodeType)
    ]

    def holds_the_code(candidate: Definition) -> bool:
        filename, node = candidate
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        return any(f == filename and first <= line <= (node.end_lineno or 0) for f, line in places)

    filename, statement = next(filter(holds_the_code, reversed(candidates)), candidates[-1])
    names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
    try:
        code = compile(ast.Module([statement], []), filename, "exec", flags, True)
    except SyntaxError as error:
        return "missing", str(error), []
    # `concurrent.futures.wait` needs more than the module that `concurrent` names.
    paths = {ast.unparse(node) for node in ast.walk(statement) if isinstance(node, ast.Attribute)}
    return "code", (marshal.dumps(code), sorted(paths & sys.modules.keys())), sorted(names)


def _from_value(value: object) -> Recipe:
    if isinstance(value, ModuleType):
        return "module", value.__name__, []
    data = _Bounded()
    try:
        pickle.dump(value, data, pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        return "missing", str(error), []
    return "value", data.getvalue(), []
