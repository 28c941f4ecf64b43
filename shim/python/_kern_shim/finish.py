"""What the end of a script does, without the cost of taking the interpreter apart."""

from __future__ import annotations

import sys
from _io import TextIOWrapper, _IOBase
from atexit import _run_exitfuncs
from gc import get_objects
from posix import listdir

from _kern_shim.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__builtins__ = BUILTINS

# The standard three, the shim's three, and the one that lists them.
_OWN_DESCRIPTORS = 7


def exit_status(request: SystemExit) -> int:
    """Return the status with which a script would end."""
    code = request.code
    return 0 if code is None else code & 0xFF if isinstance(code, int) else 1


def end_script(wait_for_threads: bool) -> None:
    threading: Any = sys.modules.get("threading")
    if wait_for_threads and hasattr(threading, "_shutdown"):
        threading._shutdown()
    _run_exitfuncs()
    namespace = getattr(sys.modules.get("__main__"), "__dict__", {})
    for name in [name for name, value in namespace.items() if hasattr(type(value), "__del__")][::-1]:
        namespace.pop(name, None)
    try:
        any_open = len(listdir("/proc/self/fd")) != _OWN_DESCRIPTORS
    except OSError:
        any_open = True
    if any_open:
        _close_files()


def _close_files() -> None:
    """Get what files have buffered to the disk, from the outermost layer inwards."""
    archive = getattr(sys.modules.get("zipfile"), "ZipFile", _IOBase)
    files: list[Any] = [item for item in get_objects() if issubclass(type(item), (_IOBase, archive))]
    # The layers written in Python, such as gzip's, write their trailers only when they are closed.
    wrappers = [file for file in files if type(file).__module__ in ("gzip", "bz2", "lzma", "zipfile")]
    wrappers.sort(key=lambda file: not isinstance(file, _IOBase))
    _call_each("flush", [file for file in files if isinstance(file, TextIOWrapper)])
    _call_each("close", wrappers)
    _call_each("flush", files)
    if "ctypes" in sys.modules:
        import ctypes

        ctypes.CDLL(None).fflush(None)


def _call_each(method: str, files: list[Any]) -> None:
    for file in files:
        try:
            # Flushing a reader would wait for the lock of a thread that is blocked in it.
            if not isinstance(file, _IOBase) or file.writable():
                getattr(file, method)()
        except Exception:
            continue  # closed or detached already
