"""Keeps the shim working whatever a cell does to builtins, `sys.path` or `sys.modules`.

Each module of the shim sets `__builtins__ = BUILTINS`. Its functions then see the builtins of a
fresh interpreter, and their `import` statements find the standard library, not a workspace file.
"""

from __future__ import annotations

import builtins
import os
import sys
from posix import listdir
from sys import getrecursionlimit, setrecursionlimit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

BUILTINS: Any = dict(vars(builtins))
__builtins__ = BUILTINS

FOLDER = __file__.removesuffix("core/guard.py")
STDLIB = os.__file__.rpartition("/")[0]

_STDLIB_PATH = [STDLIB] + [entry for entry in sys.path if entry.endswith("/lib-dynload")]
_STDLIB_PREFIXES = tuple(entry + "/" for entry in _STDLIB_PATH)
_ORIGINAL_BUILTINS = {
    name: value for name, value in BUILTINS.items() if name[0] != "_" or name == "__import__"
}
for _replaced_on_purpose in ("input", "print", "exit", "quit", "help"):
    _ORIGINAL_BUILTINS.pop(_replaced_on_purpose, None)
_RECURSION_LIMIT = getrecursionlimit()
_ABSENT: Any = object()
_import = builtins.__import__
_imported: dict[tuple[str, tuple[str, ...]], Any] = {}
_boot_modules: dict[str, Any] = {}
_stdlib_names: set[str] = set()


def seal() -> None:
    """Guard the shim's imports from now on. Call it before the first cell."""
    # The shim's own modules, and those that the import system expects to find loaded.
    for name, module in sys.modules.items():
        if (name[0] == "_" and name != "__main__") or name in ("sys", "os", "os.path", "builtins"):
            _boot_modules[name] = module
    BUILTINS["__import__"] = _guarded_import


def _guarded_import(
    name: str,
    scope: Any = None,
    _locals: Any = None,
    fromlist: Iterable[str] | None = None,
    level: int = 0,
) -> Any:
    key = (name, tuple(fromlist or ()))
    if key not in _imported:
        with Pristine():
            _imported[key] = _import(name, scope, None, key[1], level)
    return _imported[key]


def _standard_names() -> set[str]:
    if not _stdlib_names:
        _stdlib_names.update(entry.partition(".")[0] for entry in listdir(STDLIB))
        _stdlib_names.difference_update(("sitecustomize", "distutils", "test"))
    return _stdlib_names


def is_standard(module: object) -> bool:
    """Tell whether a module comes from the standard library."""
    origin = getattr(getattr(module, "__spec__", None), "origin", None)
    return isinstance(origin, str) and (
        origin in ("frozen", "built-in") or origin.startswith(_STDLIB_PREFIXES)
    )


def has_standard_name(name: str) -> bool:
    return name.partition(".")[0] in _standard_names()


def _impostors() -> list[str]:
    """List the entries of `sys.modules` that only have a standard module's name."""
    names = _standard_names().intersection(sys.modules)
    return [name for name in names if not is_standard(sys.modules.get(name))]


class Pristine:
    """A context in which standard library code runs as it would in a fresh interpreter.

    It changes only what a cell has disturbed, so other threads normally see nothing of it.
    """

    def __enter__(self) -> None:
        self._limit = getrecursionlimit()
        if self._limit < _RECURSION_LIMIT:
            setrecursionlimit(_RECURSION_LIMIT)
        self._undo: list[tuple[dict[str, Any], str, Any]] = []
        for table, originals in (
            (vars(builtins), _ORIGINAL_BUILTINS),
            (sys.modules, _boot_modules),
        ):
            for name, value in originals.items():
                if table.get(name) is not value and (
                    name != "__import__" or not callable(table.get(name))
                ):
                    self._undo.append((table, name, table.get(name, _ABSENT)))
                    table[name] = value
        self._undo += [(sys.modules, name, sys.modules.pop(name)) for name in _impostors()]
        path = getattr(sys, "path", None)
        if (
            not isinstance(path, list)
            or STDLIB not in path[:2]
            or not (path[0] == STDLIB or str(path[0]).endswith(".zip"))
        ):
            self._undo.append((vars(sys), "path", path))
            sys.path = _STDLIB_PATH + (path if isinstance(path, list) else [])

    def __exit__(self, *_: object) -> None:
        for table, name, value in reversed(self._undo):
            if value is _ABSENT:
                table.pop(name, None)
            else:
                table[name] = value
        if self._limit < _RECURSION_LIMIT:
            setrecursionlimit(self._limit)
