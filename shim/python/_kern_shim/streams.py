"""`sys.stdout`, `sys.stderr` and `print`: unbuffered, so that a crash loses nothing."""

from __future__ import annotations

import builtins
import sys
from _io import FileIO, TextIOWrapper
from posix import set_blocking, write

from _kern_shim.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__builtins__ = BUILTINS


class Streams:
    """Calls `turn` before a write to any descriptor but `current`, and then makes that current."""

    def __init__(self, turn: Callable[[], None]) -> None:
        self.current = 1
        self._turn = turn
        self.stdout = self._open(1, "<stdout>")
        self.stderr = self._open(2, "<stderr>")
        sys.stdout, sys.stderr = self.stdout, self.stderr
        vars(sys).update(__stdout__=self.stdout, __stderr__=self.stderr)
        vars(builtins)["print"] = self._make_print()

    def _open(self, fd: int, name: str) -> TextIOWrapper:
        def write_all(data: Any) -> int:
            if self.current != fd and len(data):
                self._turn()
                self.current = fd
            try:
                count = write(fd, data)
            except BlockingIOError:
                count = 0
            if count == len(data) and type(data) is bytes:
                return count
            return _finish(fd, memoryview(data).cast("B"), count)

        file = FileIO(fd, "w", closefd=False)
        # A cell that closes the stream, or drops its own wrapper of it, must not silence the next.
        vars(file).update(name=name, write=write_all, close=file.flush, raw=file)
        stream = TextIOWrapper(file, "utf-8", "backslashreplace", "\n", write_through=True)
        vars(stream).update(mode="w", detach=lambda: file)
        return stream

    def _make_print(self) -> Callable[..., None]:
        """The built-in writes each value, separator and line end on its own.

        One write a call costs half as much or less, and keeps the lines of threads and of forked
        workers whole.
        """
        built_in: Callable[..., None] = BUILTINS["print"]
        stdout, stderr = self.stdout, self.stderr
        write_out, write_err = stdout.buffer.write, stderr.buffer.write
        out_attributes, err_attributes = vars(stdout), vars(stderr)

        def print(
            *args: object, sep: Any = " ", end: Any = "\n", file: Any = None, flush: Any = False
        ) -> None:
            stream = sys.stdout if file is None else file
            if stream is stdout and "write" not in out_attributes:
                send = write_out
            elif stream is stderr and "write" not in err_attributes:
                send = write_err
            else:
                return built_in(*args, sep=sep, end=end, file=file, flush=flush)
            if type(sep) is not str or type(end) is not str:
                return built_in(*args, sep=sep, end=end, file=file, flush=flush)
            text = f"{args[0]!s}{end}" if len(args) == 1 else f"{sep.join(map(str, args))}{end}"
            try:
                data = text.encode()
            except UnicodeEncodeError:
                data = text.encode("utf-8", "backslashreplace")
            send(data)
            return None

        print.__module__, print.__qualname__, print.__doc__ = "builtins", "print", built_in.__doc__
        print.__annotations__ = {}
        return print


def _finish(fd: int, data: memoryview, count: int) -> int:
    """Go on after a signal cut a write short, or a child made the shared pipe non-blocking."""
    while count < len(data):
        set_blocking(fd, True)
        count += write(fd, data[count:])
    return count
