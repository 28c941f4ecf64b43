"""What the caller's side does while a cell runs: its output callbacks and its tools."""

from __future__ import annotations

import contextlib
import inspect
import keyword
import os
import threading
import warnings
from collections.abc import Awaitable, Iterator, Mapping
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Callable

from ._errand import current, start_thread
from ._errors import SandboxError
from ._links import Fields, encode

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future

OnOutput = Callable[[bytes], object]
Send = Callable[[bytes], None]

_MAX_VALUE = 16 << 20

# The calls that wait for the present code, which is a tool or a callback of theirs.
_waiting: ContextVar[tuple[Call, ...]] = ContextVar("kern_kernel.waiting", default=())


def check_tools(tools: object) -> None:
    if not isinstance(tools, Mapping):
        raise SandboxError('tools must be a dict of functions, such as {"search": search}')
    for name, function in tools.items():
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
            raise SandboxError(f"tools has the name {name!r}, which a cell could not call")
        if not callable(function):
            raise SandboxError(f"tools has {name!r}, which is not a function")


class Tools:
    """A Sandbox's functions, and the event loop for the async ones when the caller has none."""

    def __init__(self, functions: Mapping[str, Callable[..., object]]) -> None:
        self.functions = dict(functions)
        self._lock = threading.Lock()
        self._running: tuple[int, asyncio.AbstractEventLoop, threading.Thread] | None = None

    def loop(self) -> asyncio.AbstractEventLoop:
        import asyncio

        with self._lock:
            if self._running is None or self._running[0] != os.getpid():
                loop = asyncio.new_event_loop()
                thread = threading.Thread(target=_run_loop, args=(loop,), daemon=True)
                thread.start()
                self._running = os.getpid(), loop, thread
            return self._running[1]

    def close(self) -> None:
        running, self._running = self._running, None
        if running and running[0] == os.getpid():
            _, loop, thread = running
            loop.call_soon_threadsafe(loop.stop)
            if thread is not threading.current_thread():
                thread.join(5)


def _run_loop(loop: asyncio.AbstractEventLoop) -> None:
    import asyncio

    with contextlib.closing(loop):
        loop.run_forever()
        if left := asyncio.all_tasks(loop):
            for task in left:
                task.cancel()
            loop.run_until_complete(asyncio.wait(left, timeout=1))


class Call:
    """Listens to one cell."""

    def __init__(
        self, tools: Tools, kernel: str | None, stdout: OnOutput | None, stderr: OnOutput | None
    ) -> None:
        self._tools: Tools = tools
        self._kernel: str | None = kernel
        for outer in _waiting.get():
            if kernel and outer._tools is tools and outer._kernel == kernel:
                raise SandboxError(
                    "a tool or a callback cannot use the kernel whose cell waits for it;"
                    " use Sandbox.run_code, or another kernel"
                )
        self._callbacks = {"stdout": stdout, "stderr": stderr}
        self._callers_loop = current.errand.loop if current.errand else None
        self._awaited: set[Future[Any]] = set()
        self.ended_kernel = False

    def on_result(self, result: Fields) -> None:
        self.ended_kernel = result.get("ended", False)

    def finish(self) -> None:
        """Cancel the async tools that no cell waits for now."""
        self._kernel = None
        for future in list(self._awaited):
            future.cancel()

    @contextlib.contextmanager
    def _waited_for(self) -> Iterator[None]:
        """The threads and tasks that start in here inherit that."""
        before = _waiting.set((*_waiting.get(), self))
        try:
            yield
        finally:
            _waiting.reset(before)

    def on_event(self, event: Fields, send: Send) -> None:
        if event["event"] == "tool":
            with self._waited_for():
                self._start_tool(event, send)
        elif callback := self._callbacks.get(event["event"]):
            data = event["text"].encode()
            if self._callers_loop:
                self._callers_loop.call_soon_threadsafe(self._show, callback, data)
            else:
                with self._waited_for():
                    self._show(callback, data)

    def _show(self, callback: OnOutput, data: bytes) -> None:
        try:
            if inspect.isawaitable(value := callback(data)):
                self._schedule(value)
        except Exception as error:  # the cell's result is still wanted
            warnings.warn(f"an output callback raised {error!r}", RuntimeWarning, stacklevel=1)

    def _schedule(self, value: Awaitable[object]) -> Future[object]:
        import asyncio

        async def wait() -> object:
            return await value

        return asyncio.run_coroutine_threadsafe(wait(), self._callers_loop or self._tools.loop())

    def _start_tool(self, event: Fields, send: Send) -> None:
        # Some objects, such as a connection of sqlite3's, work only on the thread that made them.
        if not (event["aside"] or self._callers_loop):
            self._run_tool(event, send, Exception)
        else:
            start_thread(self._run_tool, event, send, BaseException)

    def _run_tool(self, event: Fields, send: Send, passed_on: type[BaseException]) -> None:
        number = event["call"]
        try:
            value = self._tools.functions[event["name"]](*event["args"], **event["kwargs"])
        except passed_on as error:
            return send(_failure(number, error))
        if not inspect.isawaitable(value):
            return send(_success(number, value))

        def answer(future: Future[object]) -> None:
            self._awaited.discard(future)
            try:
                message = _success(number, future.result())
            except BaseException as error:
                message = _failure(number, error)
            start_thread(send, message)  # this is the loop's thread, and sending may block

        future = self._schedule(value)
        self._awaited.add(future)
        future.add_done_callback(answer)


def _success(number: int, value: object) -> bytes:
    try:
        message = encode({"op": "tool_result", "call": number, "value": value})
        if len(message) > _MAX_VALUE:
            raise SandboxError("the value is over 16 MiB; put the data in a workspace file")
    except Exception as error:
        return _failure(number, error, "the tool's value cannot be sent: ", "ToolError")
    return message


def _failure(number: int, error: BaseException, prefix: str = "", name: str = "") -> bytes:
    is_key = isinstance(error, KeyError) and len(error.args) == 1  # whose text adds quotes
    text = prefix + str(error.args[0] if is_key else error)[: 1 << 14]
    raised = {
        "ename": name or type(error).__name__,
        "evalue": text.encode(errors="replace").decode(),
    }
    return encode({"op": "tool_result", "call": number, "error": raised})
