"""`sys.stdout`, `sys.stderr` and `print`: unbuffered, so that a crash loses nothing."""

from __future__ import annotations

import builtins
import sys
from _io import FileIO, TextIOWrapper
from posix import dup2, get_inheritable, set_blocking, write

from _kern_shim import wire
from _kern_shim.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__builtins__ = BUILTINS


class Streams:
    """Calls `turn` before a write to any descriptor but `current`, and then makes that current."""

    def __init__(self, connection: wire.Wire, turn: Callable[[], None]) -> None:
        self.current = 1
        self._wire = connection
        self._turn = turn
        self.stdout = self._open(1, wire.STDOUT, "<stdout>")
        self.stderr = self._open(2, wire.STDERR, "<stderr>")
        sys.stdout, sys.stderr = self.stdout, self.stderr
        vars(sys).update(__stdout__=self.stdout, __stderr__=self.stderr)
        vars(builtins)["print"] = _like_a_built_in(self._make_print(), BUILTINS["print"])

    def _open(self, fd: int, private: int, name: str) -> TextIOWrapper:
        connection = self._wire

        def write_all(data: Any) -> int:
            if self.current != fd and len(data):
                self._turn()
                self.current = fd
            # As in other notebooks, text arrives even if a cell has closed or redirected `fd`.
            target = private if connection.attached else fd
            try:
                count = write(target, data)
            except BlockingIOError:
                count = 0
            if count == len(data) and type(data) is bytes:
                return count
            return _finish(target, memoryview(data).cast("B"), count)

        file = FileIO(fd, "w", closefd=False)
        # A cell that closes the stream, or drops its own wrapper of it, must not silence the next.
        vars(file).update(name=name, write=write_all, close=file.flush, raw=file)
        stream = TextIOWrapper(file, "utf-8", "backslashreplace", "\n", write_through=True)

        def reconfigure(**options: Any) -> None:
            """Change `errors` or `newline`. The stream stays unbuffered, and UTF-8."""
            options.update(encoding=None, write_through=True)
            TextIOWrapper.reconfigure(stream, **options)

        vars(stream).update(mode="w", detach=lambda: file, reconfigure=reconfigure)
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

        print.__qualname__, print.__annotations__ = "print", {}
        return print


def _like_a_built_in(function: Callable[..., None], built_in: Any) -> Any:
    """A bare function would become a method in `class Job: log = print`, and look like Python."""
    members = {
        "__call__": staticmethod(function),
        "__class__": type(built_in),
        "__module__": "builtins",
        "__getattr__": lambda _, name: getattr(built_in, name),
        "__reduce_ex__": lambda _, protocol: built_in.__name__,
        "__repr__": lambda _: repr(built_in),
    }
    stand_in = type(type(built_in).__name__, (), members)()
    stand_in.__doc__ = built_in.__doc__
    return stand_in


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
