"""Gives each cell the file that a front end expects, and converts between their line numbers.

A front end names a cell by a hash of its text. The cell's code keeps the name that its shell gave
it, so a function from before the debugger started takes breakpoints too.
"""

from __future__ import annotations

import os
from itertools import takewhile
from struct import iter_unpack
from typing import TYPE_CHECKING, NamedTuple

from _kern_shim.core.guard import BUILTINS

if TYPE_CHECKING:
    from collections.abc import Callable

__builtins__ = BUILTINS


def murmur2(data: bytes, seed: int) -> int:
    """Return the 32-bit MurmurHash2, which is the one hash that JupyterLab knows."""

    def times(value: int) -> int:
        return value * 0x5BD1E995 & 0xFFFFFFFF

    whole = len(data) & ~3
    state = seed ^ len(data)
    for (word,) in iter_unpack("<I", data[:whole]):
        mixed = times(word)
        state = times(state) ^ times(mixed ^ mixed >> 24)
    if whole < len(data):
        state = times(state ^ int.from_bytes(data[whole:], "little"))
    state = times(state ^ state >> 13)
    return state ^ state >> 15


def _blank_lines(text: str) -> int:
    return sum(1 for _ in takewhile(str.isspace, text.splitlines(keepends=True)))


class _Cell(NamedTuple):
    shown: str  # as the front end has it, with any %kern lines
    dropped: int  # how many of its first lines the shell does not count


class CellFiles:
    """`link` tells the debugger that the code with a name is from a file."""

    def __init__(
        self, folder: str, seed: int, drops_blank_lines: bool, link: Callable[[str, str], None]
    ) -> None:
        self._folder, self._seed, self._link = folder, seed, link
        self._drops_blank_lines = drops_blank_lines
        self.client_drops_blank_lines = False
        self._cells: dict[str, _Cell] = {}  # by path
        self._paths: dict[str, str] = {}  # by the text that is run
        self._names: dict[str, list[str]] = {}  # by the text that is run

    def note(self, name: str, text: str) -> None:
        """Take a cell that is compiled under `name`."""
        self._names.setdefault(text, []).append(name)
        if text in self._paths:
            self._link(name, self._paths[text])
        else:
            self.dump(text, text)

    def dump(self, shown: str, text: str) -> str:
        """Write the file of a cell that runs as `text`, and return its path."""
        path = f"{self._folder}{murmur2(shown.encode(errors='replace'), self._seed)}.py"
        dropped = _blank_lines(text) if self._drops_blank_lines else 0
        os.makedirs(self._folder, exist_ok=True)
        with open(path, "w", encoding="utf-8", errors="replace", newline="") as file:
            file.writelines(text.splitlines(keepends=True)[dropped:])
        self._cells[path], self._paths[text] = _Cell(shown, dropped), path
        for name in self._names.get(text, ()):
            self._link(name, path)
        return path

    def text(self, path: str) -> str | None:
        return self._cells[path].shown if path in self._cells else None

    def offset(self, path: str | None) -> int:
        """Return what the front end adds to the debugger's line numbers in a file."""
        cell = self._cells.get(path or "")
        if cell is None:
            return 0
        return cell.dropped - (_blank_lines(cell.shown) if self.client_drops_blank_lines else 0)
