"""Answers Jupyter's `history_request` from the cells of this kernel. Nothing is kept on disk."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Any

from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS

SESSION = 1

Entry = tuple[int, str, "str | None"]  # count, source, the text of the result


def select(entries: list[Entry], query: dict[str, Any]) -> list[tuple[int, int, Any]]:
    kind, limit = query.get("hist_access_type"), query.get("n")
    if kind == "range":
        start, stop = query.get("start") or 0, query.get("stop")
        end = entries[-1][0] + 1 if entries else 0
        start, stop = (
            start + end if start < 0 else start,
            end if not stop else stop + end if stop < 0 else stop,
        )
        this_session = (query.get("session") or 0) in (0, SESSION)
        entries, limit = (
            [entry for entry in entries if this_session and start <= entry[0] < stop],
            None,
        )
    elif kind == "search":
        entries = [entry for entry in entries if fnmatchcase(entry[1], query.get("pattern") or "*")]
        if query.get("unique"):
            entries = sorted({entry[1]: entry for entry in entries}.values())
    elif kind != "tail":
        return []
    if limit is not None:
        entries = entries[max(0, len(entries) - limit) :]
    return [
        (SESSION, count, (source, result) if query.get("output") else source)
        for count, source, result in entries
    ]
