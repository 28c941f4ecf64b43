"""Takes the shim's own frames out of exceptions."""

from __future__ import annotations

from _kern_shim.core.guard import BUILTINS, FOLDER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, TracebackType

__builtins__ = BUILTINS


def _is_debugpy(code: CodeType) -> bool:
    """Its compiled parts have no real path, and some show whose they are only by their name."""
    place = code.co_filename + code.co_name
    return "_pydevd_" in place or "/debugpy/_vendored/pydevd/" in place


def without_shim(traceback: TracebackType | None) -> TracebackType | None:
    """Unlink the shim's frames, and the import system's, which a hook keeps Python from hiding."""
    kept: list[TracebackType] = []
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if _is_debugpy(code):
            # Stopped code was interrupted. Python lists the frame that was traced twice.
            if len(kept) > 1 and kept[-1].tb_frame is kept[-2].tb_frame:
                kept.pop()
            traceback = None
            break
        if not code.co_filename.startswith((FOLDER, "<frozen importlib._bootstrap")):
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
