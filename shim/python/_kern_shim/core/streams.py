"""`sys.stdout` and `sys.stderr`: unbuffered, so that a crash loses nothing."""

from __future__ import annotations

import sys
from _io import FileIO, TextIOWrapper
from _thread import _count, allocate_lock, get_ident
from posix import dup2, get_inheritable, set_blocking, write
from sys import _getframe

from _kern_shim.core import wire
from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

__builtins__ = BUILTINS

# How long a thread waits for another to finish its line.
_LINE_WAIT_S = 0.05
# How many writes a forked child gathers into one line at most.
_MAX_PIECES = 256
_PRINT_KEYWORDS = frozenset(("sep", "end", "file", "flush"))


class _LineLock:
    """Keeps the lines of threads whole without buffering: `print` writes one in several pieces.

    Only the wait is bounded, not the holding. Once a thread has left a line open for longer, nobody
    waits until that line ends. It is taken before `Wire.send_lock`.
    """

    def __init__(self) -> None:
        self._lock = allocate_lock()
        self.writer = 0  # the thread whose line is open
        self._lines = 0
        self._abandoned = False
        self._waiting: set[int] = set()

    def acquire(self) -> None:
        thread = get_ident()
        # A signal handler that prints must not wait inside a wait: the next signal would too.
        if self.writer == thread or thread in self._waiting:
            return
        try:
            self._waiting.add(thread)
            while self.writer != thread and not self._abandoned:
                lines = self._lines
                if self._lock.acquire(timeout=_LINE_WAIT_S):
                    self.writer = thread
                elif lines == self._lines:
                    self._abandoned = True
        finally:
            self._waiting.discard(thread)

    def release(self) -> None:
        if self.writer == get_ident() or self._abandoned:
            self.writer, self._abandoned = 0, False
            self._lines += 1
            try:
                self._lock.release()
            except RuntimeError:
                return  # another thread ended the abandoned line too


class Streams:
    """Calls `on_switch` before a write to any descriptor but `current`, and makes that current."""

    def __init__(self, connection: wire.Wire, on_switch: Callable[[], None]) -> None:
        self.current = 1
        self._wire = connection
        self._on_switch = on_switch
        self.forked()
        # As in other notebooks, a cell's text arrives even if it has closed or redirected 1 or 2.
        self.stdout = self._open(1, wire.STDOUT, "<stdout>")
        self.stderr = self._open(2, wire.STDERR, "<stderr>")
        sys.stdout, sys.stderr = self.stdout, self.stderr
        self.originals = self._open(1, 1, "<stdout>"), self._open(2, 2, "<stderr>")
        vars(sys).update(__stdout__=self.originals[0], __stderr__=self.originals[1])

    def forked(self) -> None:
        """Forget the parent's unfinished lines."""
        self._line_locks = {1: _LineLock(), 2: _LineLock()}
        self._unfinished: dict[int, dict[int, list[bytes]]] = {1: {}, 2: {}}  # then by thread

    def _open(self, fd: int, target: int, name: str) -> TextIOWrapper:
        connection = self._wire

        def write_all(data: Any) -> int:
            if not connection.attached:
                return self._write_in_child(fd, data, _more_follows(data, _getframe().f_back))
            lock = self._line_locks[fd] if _count() else None
            if lock:
                lock.acquire()
            try:
                if self.current != fd and len(data):
                    self._on_switch()
                    self.current = fd
                try:
                    count = write(target, data)
                except BlockingIOError:
                    count = 0
                if count == len(data) and type(data) is bytes:
                    return count
                return _finish(target, memoryview(data).cast("B"), count)
            finally:
                if lock and not _more_follows(data, _getframe().f_back):
                    lock.release()

        def flush() -> None:
            if not connection.attached:
                for thread in list(self._unfinished[fd]):
                    _finish(fd, memoryview(b"".join(self._unfinished[fd].pop(thread, ()))), 0)
            elif self._line_locks[fd].writer:
                self._line_locks[fd].release()

        file = FileIO(fd, "w", closefd=False)
        # A cell that closes the stream, or drops its own wrapper of it, must not silence the next.
        vars(file).update(name=name, write=write_all, flush=flush, close=flush, raw=file)
        stream = TextIOWrapper(file, "utf-8", "backslashreplace", "\n", write_through=True)

        def reconfigure(**options: Any) -> None:
            """Change `errors` or `newline`. The stream stays unbuffered, and UTF-8."""
            options.update(encoding=None, write_through=True)
            TextIOWrapper.reconfigure(stream, **options)

        vars(stream).update(mode="w", detach=lambda: file, reconfigure=reconfigure)
        if target != fd:
            vars(stream)["tell"] = lambda: -1  # dill asks any stream but the originals
        return stream

    def _write_in_child(self, fd: int, data: Any, more_follows: bool) -> int:
        """Join the pieces of one `print`: forked workers share a pipe but no lock."""
        piece = bytes(memoryview(data))
        pieces = self._unfinished[fd].pop(get_ident(), [])
        pieces.append(piece)
        if more_follows and b"\n" not in piece and b"\r" not in piece and len(pieces) < _MAX_PIECES:
            self._unfinished[fd][get_ident()] = pieces
        else:
            _finish(fd, memoryview(b"".join(pieces)), 0)
        return len(piece)


def _more_follows(data: object, caller: FrameType | None) -> bool:
    """Tell whether the rest of the line will come at once, as it does from a plain `print`.

    A stream cannot see where a `print` ends. So a function that may leave a line open, with `end=`
    or `sys.stdout.write`, is never waited for: that would lose its text or hold up other threads.
    """
    if type(data) is not bytes or data[-1:] in (b"\n", b""):
        return False
    if caller is None:
        return True
    names = caller.f_code.co_names
    if "write" in names and ("stdout" in names or "stderr" in names):
        return False
    return not any(map(_is_end_keyword, caller.f_code.co_consts))


def _is_end_keyword(constant: object) -> bool:
    """A call's keywords are compiled to a tuple, or after `*args` to single strings."""
    if type(constant) is tuple:
        return _PRINT_KEYWORDS.issuperset(constant) and "end" in constant
    return type(constant) is str and constant == "end"


def reopen_closed() -> None:
    """Give children and C code their output back, as after `os.fdopen(sys.stdout.fileno())`."""
    for fd, private in ((1, wire.STDOUT), (2, wire.STDERR)):
        try:
            get_inheritable(fd)
        except OSError:
            dup2(private, fd)


def _finish(fd: int, data: memoryview, count: int) -> int:
    """Go on after a signal cut a write short, or a child made the shared pipe non-blocking."""
    while count < len(data):
        set_blocking(fd, True)
        count += write(fd, data[count:])
    return count
