"""Lets a cell call its caller's functions, from any thread. They run outside the box."""

from __future__ import annotations

from posix import close, pipe, write
from select import POLLIN, poll

from _kern_shim.core import wire
from _kern_shim.core.codec import decode, encode
from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from _kern_shim.core.state import State

__builtins__ = BUILTINS

_MAX_ARGUMENTS = 16 << 20
# How often the wait stops, so that a thread can check that its cell is still running.
_CHECK_MS = 100


class ToolError(Exception):
    """A call could not be made, or the tool raised an exception that is not built in."""

    __module__ = "__main__"


class Tool:
    """Stands for one function. It serves whichever cell is running."""

    def __init__(self, tools: Tools, name: str) -> None:
        self._tools, self.__name__ = tools, name

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        return self._tools.call(self.__name__, args, kwargs)

    def __repr__(self) -> str:
        return f"<tool {self.__name__}>"

    def __reduce__(self) -> Any:
        raise ToolError(f"{self.__name__} cannot be given to another process; use threads")


class Tools:
    def __init__(self, state: State, receive: Callable[[], None]) -> None:
        self._state, self._receive = state, receive
        self._numbers = iter(range(1, 1 << 62))
        self._open: dict[int, list[Any]] = {}  # a pipe that wakes the caller, then the reply
        self._errors: dict[str, type[Exception]] = {"ToolError": ToolError}
        state.wire.on_tool_reply = self._file

    def define(self, names: list[str], namespace: dict[str, Any]) -> None:
        """Give the cell its tools, but for the names that its code has taken."""
        namespace.setdefault("ToolError", ToolError)
        for name in names:
            if name not in namespace:
                namespace[name] = Tool(self, name)

    def _file(self, parts: list[bytes]) -> None:
        fields = decode(parts[0])
        if (call := self._open.get(fields["call"])) is not None:
            call += fields, parts[1]
            write(call[0].write_end, b"!")

    def call(self, name: str, args: object, kwargs: object) -> Any:
        state = self._state
        connection, request = state.wire, state.request
        if not connection.attached:
            raise ToolError(f"{name} cannot be called from a forked process; use threads")
        parts = [encode(args), encode(kwargs)]
        if sum(map(len, parts)) > _MAX_ARGUMENTS:
            raise ToolError("the arguments are over 16 MiB; put the data in a workspace file")
        number, bell = next(self._numbers), _Bell()
        fields = {"call": number, "name": name, "aside": not state.on_main_thread()}
        readable = poll()
        readable.register(wire.CONTROL, POLLIN)
        readable.register(bell.read_end, POLLIN)
        call = self._open[number] = [bell]
        try:
            with connection.send_lock:
                if state.request != request or not state.cell:
                    raise ToolError(f"{name} can be called only while a cell runs")
                connection.send(wire.pack(wire.TOOL, request, (encode(fields), *parts)))
            while len(call) == 1:
                if state.request != request or any(
                    frame[0] == wire.SHUTDOWN for frame in connection.requests
                ):
                    raise ToolError(f"the cell ended before {name} returned")
                if readable.poll(_CHECK_MS) and len(call) == 1 and state.request == request:
                    self._receive()
        finally:
            del self._open[number]
        if "error" in call[1]:
            raise self._exception(call[1]["error"]["ename"], call[1]["error"]["evalue"])
        return None if call[2] == b"null" else decode(call[2])

    def _exception(self, name: str, message: str) -> Exception:
        kind = BUILTINS.get(name)
        if isinstance(kind, type) and issubclass(kind, Exception):
            try:
                return kind(message)
            except TypeError:
                pass  # it needs more than a message
        if name not in self._errors:
            shown = name if name.isidentifier() else "ToolError"
            self._errors[name] = type(shown, (ToolError,), {"__module__": "__main__"})
        return self._errors[name](message)


class _Bell:
    """A pipe that is closed only when no thread can still ring it."""

    read_end = write_end = -1

    def __init__(self) -> None:
        self.read_end, self.write_end = pipe()

    def __del__(self) -> None:
        for end in (self.read_end, self.write_end):
            if end >= 0:
                close(end)
