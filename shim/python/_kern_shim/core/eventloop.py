"""The one asyncio loop of a kernel. It runs while a cell awaits, and between cells.

It stands still during an ordinary cell, so `asyncio.run` and `run_until_complete` work there as in
a script. Such a cell still finds the loop when it asks for the running one, as in other notebooks.
"""

from __future__ import annotations

import asyncio
import contextvars
import gc
import select
import selectors
import sys
from _thread import get_ident
from asyncio import events
from asyncio.log import logger

from _kern_shim.core import wire
from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.guestloop import Guests, across_loops, has_work, stands_still

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine
    from typing import Any

    from _kern_shim.core.state import State

__builtins__ = BUILTINS

_running_loop: Any = events._get_running_loop
_set_event_loop = events.set_event_loop
_UNTOLD = object()
_PROBE: contextvars.ContextVar[None] = contextvars.ContextVar("probe")


class EventLoop:
    def __init__(self, state: State, serve_comms: Callable[[], None]) -> None:
        self._state = state
        self._serve_comms = serve_comms
        self.chosen: Any = None  # another loop, which the cell has set for the main thread
        self._loop: Any = None
        self._guests = Guests(lambda: self._cell is not None)
        self._cell: asyncio.Task[Any] | None = None
        self._background: set[asyncio.Task[Any]] = set()
        self._idle = False
        self._policy: object = _UNTOLD  # the one that was told of the loop
        self._retired = False
        self._cancelled = -1  # the latest request whose task an interrupt has cancelled
        self._readable = select.poll()
        self._readable.register(wire.CONTROL, select.POLLIN)
        self._open()
        state.after_resume.append(self._renew)

    def _open(self) -> None:
        # A cell that logs at DEBUG would hear of a loop that it did not make.
        was_disabled, logger.disabled = logger.disabled, True
        try:
            self._loop = asyncio.SelectorEventLoop()
        finally:
            logger.disabled = was_disabled
        self._adopt()

    def _adopt(self) -> None:
        self._policy = _UNTOLD
        if self.on_main_thread():
            self.make_default()

    def make_default(self) -> None:
        _set_event_loop(self._loop)
        self.chosen, self._policy = None, _policy()

    def _follow_the_cell(self) -> None:
        """Go on with the work that a cell has left on a loop of its own."""
        loop, guests = self.chosen, self._guests.loops
        if stands_still(loop) and has_work(loop):
            if isinstance(loop, asyncio.SelectorEventLoop) and not has_work(self.get()):
                guests.discard(loop)
                loop, self._loop = self._loop, loop
            guests.add(loop)

    def retire(self) -> None:
        """Leave asyncio as it is when it has just been imported."""
        self._retired = True
        if _policy() is not None:
            vars(events)["_event_loop_policy"] = None

    def owns(self, loop: object) -> bool:
        return loop is self._loop

    def on_main_thread(self) -> bool:
        state = self._state
        return get_ident() == state.main_thread and state.wire.attached and not self._retired

    def get(self) -> Any:
        """Return the loop: a new one if a cell has closed the last, or given it to a thread."""
        loop = self._loop
        if loop.is_closed() or (loop.is_running() and loop._thread_id != self._state.main_thread):
            self._open()
        return self._loop

    def run_while_idle(self) -> None:
        """Run tasks and callbacks until the host has sent something."""
        if self.chosen is not None:
            self._follow_the_cell()
        loop, connection = self.get(), self._state.wire
        if self.chosen is not None or self._policy is not _policy():
            self.make_default()
        if connection.requests:
            return
        if self._guests.loops:
            self._guests.wake(loop)
        loop.add_reader(wire.CONTROL, loop.stop)
        try:
            self._idle = True
            loop.run_forever()
        except (KeyboardInterrupt, SystemExit):
            return  # a task ended so, and has the exception
        finally:
            self._idle = False
            loop.remove_reader(wire.CONTROL)

    def is_holding_up_a_request(self) -> bool:
        """Tell whether a task that does not yield keeps the host's next request from being read."""
        if not self._idle or asyncio.current_task(_running_loop() or self._loop) is None:
            return False
        return bool(self._readable.poll(0))

    def run(self, cell: Coroutine[Any, Any, Any]) -> Any:
        """Run a cell that awaits, and serve comms meanwhile."""
        if _running_loop() is not None or not self.on_main_thread():
            return asyncio.get_event_loop().run_until_complete(cell)
        loop = self.get()
        contexts: list[contextvars.Context] = []
        awaited: Any = across_loops(cell, loop) if self._guests.loops else cell

        async def outcome() -> tuple[Any, BaseException | None]:
            try:
                return await awaited, None
            except BaseException as error:
                return None, error
            finally:
                contexts.append(contextvars.copy_context())

        self._background = asyncio.all_tasks(loop)
        shared = _thread_context()
        options = {} if shared is None else {"context": shared}
        task = self._cell = loop.create_task(outcome(), **options)
        task.add_done_callback(lambda _: loop.stop())
        loop.add_reader(wire.CONTROL, self._serve)
        self._guests.wake(loop)
        self.wake()
        try:
            self._run_until_done(task)
        finally:
            self._cell, self._background = None, set()
            loop.remove_reader(wire.CONTROL)
        if not contexts:
            cell.close()
            raise KeyboardInterrupt
        for variable, value in contexts[0].items():
            variable.set(value)
        result, error = task.result()
        if error is not None:
            raise self.as_interrupt(error)
        return result

    def _run_until_done(self, task: asyncio.Task[Any]) -> None:
        while not task.done():
            try:
                self._loop.run_forever()
            except KeyboardInterrupt:
                if not task.done():
                    self._cancelled = self._state.request
                    task.cancel()
            except SystemExit:
                continue  # a task ended so, and whoever awaits it gets the exception

    def _was_cancelled(self) -> bool:
        return self._cancelled == self._state.request

    def as_interrupt(self, error: BaseException) -> BaseException:
        """Show the cancellation that an interrupt caused as what it was."""
        if self._was_cancelled() and isinstance(error, asyncio.CancelledError):
            return KeyboardInterrupt().with_traceback(error.__traceback__)
        return error

    def cancel_cell(self) -> bool:
        """Interrupt a cell that waits. False means that code is running: raise in it."""
        if self._cell is None or self._cell.done() or _running_loop() is not self._loop:
            return False
        running = asyncio.current_task(self._loop)
        if running is not None and (self._was_cancelled() or running not in self._background):
            return False
        if running is None and not _in_loop_machinery():
            return False
        self._cancelled = self._state.request
        self._loop.call_soon_threadsafe(self._cell.cancel)
        return True

    def wake(self) -> None:
        """Have the loop look at requests that were read while it was not watching."""
        if self._cell is not None and self._state.wire.requests:
            self._loop.call_soon_threadsafe(self._serve)

    def _serve(self) -> None:
        if self._cell is not None:
            self._state.wire.poll()
            self._serve_comms()

    def _renew(self) -> None:
        """Give the loop its own selector and wake-up pipe: a fork shares them with the original."""
        loop = self.get()
        shared, loop._selector = loop._selector, selectors.DefaultSelector()
        for key in shared.get_map().values():
            try:
                loop._selector.register(key.fileobj, key.events, key.data)
            except (OSError, ValueError):
                continue  # a pipe to a process that is gone
        shared.close()
        loop._close_self_pipe()
        loop._make_self_pipe()
        if loop._signal_handlers:
            import signal

            signal.set_wakeup_fd(loop._csock.fileno())
        self._adopt()


def _thread_context() -> contextvars.Context | None:
    """Return the context of ordinary cells, if a task can run in it: no copy takes their tokens."""
    if sys.version_info < (3, 11):
        return None
    token = _PROBE.set(None)  # only a token refers to the context itself
    _PROBE.reset(token)
    for context in gc.get_referents(token):
        if isinstance(context, contextvars.Context):
            try:
                context.run(int)
            except RuntimeError:
                break  # the cell runs inside a `Context.run`
            return context
    return None


def _policy() -> object:
    return getattr(events, "_event_loop_policy", None)


def _in_loop_machinery() -> bool:
    """Tell whether the running signal handler interrupted the loop itself, not a callback."""
    frame = sys._getframe(3)
    module = str(frame.f_globals.get("__name__"))
    return module.partition(".")[0] in (
        "asyncio",
        "selectors",
        "_kern_shim",
        "nest_asyncio",
        "nest_asyncio2",
    )
