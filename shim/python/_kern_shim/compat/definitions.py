"""Finds the cell that defined a class."""

from __future__ import annotations

import re
from types import FunctionType

from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS


def cell_of_class(cls: type, cells: list[tuple[str, str]]) -> str | None:
    """Return the cell that holds the methods of `cls`, or else the last to use its name."""
    statement = re.compile(rf"^[ \t]*class\s+{re.escape(cls.__name__)}\b", re.MULTILINE)
    candidates = [name for name, source in cells if statement.search(source)]
    for member in vars(cls).values():
        if isinstance(member, FunctionType) and member.__code__.co_filename in candidates:
            return member.__code__.co_filename
    return candidates[-1] if candidates else None
