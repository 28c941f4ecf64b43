"""Gathers what the host needs to tell whether the sandbox caused a failure. It judges nothing."""

from __future__ import annotations

import linecache
import os
import re
import sys

from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.tracebacks import message_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from _kern_shim.core.state import Fields

__builtins__ = BUILTINS

_MOST = 8  # of each kind of clue
_LONGEST = 1024


def gather(error: BaseException | None, globs: list[str], first_path: list[str]) -> Fields:
    """Return the `clues` of a `done`. `first_path` is `sys.path` from before the first cell."""
    clues: Fields = {"globs": globs[:_MOST], "messages": [], "files": []}
    clues["import_path"] = _texts([entry for entry in sys.path if entry not in first_path])
    clues["dir"], clues["temporary"] = os.getcwd(), _texts(os.listdir("/tmp"), 64)
    for link in _chain(error):
        clues["messages"].append(f"{type(link).__name__}: {message_of(link)[:_LONGEST]}")
        if isinstance(link, OSError):
            clues["files"] += _texts([link.filename, link.filename2])
        traceback = link.__traceback__
        while traceback is not None:
            _read_frame(traceback.tb_frame, traceback.tb_lineno, link, clues)
            traceback = traceback.tb_next
    return clues


def _chain(error: BaseException | None) -> list[BaseException]:
    """List an error's causes, and then the error."""
    chain: list[BaseException] = []
    while error is not None and len(chain) < _MOST:
        chain.insert(0, error)
        error = error.__cause__ or error.__context__
    return chain


def _texts(values: list[object] | list[str], most: int = _MOST) -> list[str]:
    """Keep the strings and paths. No method of a cell's own classes is called."""
    paths = (value for value in values if type(value) is str or _is_path(value))
    return [text for text in map(str, paths) if 0 < len(text) <= _LONGEST][:most]


def _is_path(value: object) -> bool:
    return type(value).__module__.partition(".")[0] == "pathlib"


def _read_frame(frame: FrameType, number: int, error: BaseException, clues: Fields) -> None:
    module, names = frame.f_globals.get("__name__"), frame.f_locals
    if module == "__main__":
        line = linecache.getline(frame.f_code.co_filename, number)[:_LONGEST]
        named = [names.get(word, frame.f_globals.get(word)) for word in re.findall(r"\w+", line)]
        literals = [text for _, text in re.findall(r"""(["'])(.+?)\1""", line)]
        clues["line"], clues["values"] = line, _texts(named + literals)
        addresses = named
    else:
        addresses = [(names.get("host"), names.get("port")), names.get("address")]
    if module == "os" and isinstance(error, KeyError) and type(names.get("key")) is str:
        clues["variable"] = names["key"][:_LONGEST]
    for address in addresses if "host" not in clues else ():
        if type(address) is tuple and len(address) >= 2 and type(address[1]) is int:
            host = address[0].decode("latin-1") if type(address[0]) is bytes else address[0]
            if _texts([host]):
                clues["host"], clues["port"] = host, str(address[1])
