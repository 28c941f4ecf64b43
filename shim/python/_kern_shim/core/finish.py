"""What the end of a script does, without the cost of taking the interpreter apart."""

from __future__ import annotations

import sys
from _io import TextIOWrapper, _IOBase
from atexit import _run_exitfuncs
from gc import get_objects
from posix import listdir

from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from _kern_shim.core.state import Fields, State

__builtins__ = BUILTINS

# The standard three, the shim's three, and the one that lists them.
_OWN_DESCRIPTORS = 7


class Exit:
    """`exit` and `quit`. They end only the cell, and unlike those of `site` leave stdin open."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._raised: SystemExit | None = None
        self._keep_kernel = False

    def __repr__(self) -> str:
        return "Use exit() to end the cell, or to leave a console"

    def __call__(self, code: Any = None, keep_kernel: bool = False) -> NoReturn:
        self._raised, self._keep_kernel = SystemExit(code), keep_kernel
        raise self._raised

    def _ends_a_process(self) -> bool:
        cell = self._state.cell
        return bool(cell.get("last") or cell.get("script")) or not self._state.wire.attached

    def is_quiet(self, error: BaseException | None) -> bool:
        """Tell whether `error` ends its cell with no traceback."""
        if not isinstance(error, SystemExit):
            return False
        return self._ends_a_process() or (error is self._raised and exit_status(error) == 0)

    def outcome(self, error: Any) -> Fields | None:
        """Return the fields of a cell that ended quietly, or None if it failed."""
        if not self.is_quiet(error):
            return None
        if not self._ends_a_process():
            return {"payload": [{"source": "ask_exit", "keepkernel": self._keep_kernel}]}
        if not isinstance(error.code, (int, type(None))):
            self._state.output.stderr.write(f"{error.code}\n")
        return {"exit_code": exit_status(error)}


def exit_status(error: BaseException) -> int:
    """Return the status with which `error` would end a script."""
    code = error.code if isinstance(error, SystemExit) else 1
    return 0 if code is None else code & 0xFF if isinstance(code, int) else 1


def end_script(wait_for_threads: bool) -> None:
    threading: Any = sys.modules.get("threading")
    if wait_for_threads and hasattr(threading, "_shutdown"):
        threading._shutdown()
    _run_exitfuncs()
    namespace = getattr(sys.modules.get("__main__"), "__dict__", {})
    for name in [name for name, value in namespace.items() if hasattr(type(value), "__del__")][
        ::-1
    ]:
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
    files: list[Any] = [
        item for item in get_objects() if issubclass(type(item), (_IOBase, archive))
    ]
    # The layers written in Python, such as gzip's, write their trailers only when they are closed.
    wrappers = [
        file for file in files if type(file).__module__ in ("gzip", "bz2", "lzma", "zipfile")
    ]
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
