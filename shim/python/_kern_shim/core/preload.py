"""Imports the modules of `--preload`."""

from __future__ import annotations

import sys
from posix import _exit

from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

    from _kern_shim.core.state import State

__builtins__ = BUILTINS

_import = BUILTINS["__import__"]  # the one that a cell has


def import_all(names: Iterable[str]) -> None:
    for name in names:
        if name not in sys.modules:
            _import(name)


def import_or_exit(state: State) -> None:
    for name in state.settings.get("preload", ()):
        try:
            import_all((name,))
        except BaseException as error:
            state.output.stderr.write(
                f"--preload names {name}, which {sys.executable} cannot import "
                f"({type(error).__name__}: {error}). Check the name, install it there, "
                "or add it with --setup.\n"
            )
            _exit(1)
