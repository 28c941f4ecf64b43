"""Takes the shim's own frames out of exceptions."""

from __future__ import annotations

from _kern_shim.core.guard import BUILTINS, FOLDER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType

__builtins__ = BUILTINS

# The start of the names that debugpy's compiled files have, and a part of the others' paths.
_DEBUGGER_PREFIX, _DEBUGGER_FOLDER = "_pydevd_", "/debugpy/_vendored/pydevd/"


def without_shim(traceback: TracebackType | None) -> TracebackType | None:
    """Unlink the shim's frames, and the import system's, which a hook keeps Python from hiding."""
    kept: list[TracebackType] = []
    while traceback is not None:
        name = traceback.tb_frame.f_code.co_filename
        if name.startswith(_DEBUGGER_PREFIX) or _DEBUGGER_FOLDER in name:
            # Stopped code was interrupted. Python lists the frame that was traced twice.
            if len(kept) > 1 and kept[-1].tb_frame is kept[-2].tb_frame:
                kept.pop()
            traceback = None
            break
        if not name.startswith((FOLDER, "<frozen importlib._bootstrap")):
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        entry.tb_next, traceback = traceback, entry
    return traceback


def hide_shim(error: BaseException) -> None:
    """Clean `error` and every exception that it is chained to or groups."""
    pending: list[object] = [error]
    seen = set()
    while pending:
        item = pending.pop()
        if isinstance(item, BaseException) and id(item) not in seen:
            seen.add(id(item))
            BaseException.with_traceback(item, without_shim(item.__traceback__))
            pending += (item.__cause__, item.__context__)
            if isinstance(item, BUILTINS.get("BaseExceptionGroup", ())):
                pending += item.exceptions


def message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<exception str() failed>"
