"""Keeps the loops that cells have left work on going, as guests of the kernel's loop."""

from __future__ import annotations

import asyncio
import types
from asyncio import events
from asyncio.tasks import all_tasks
from weakref import WeakSet

from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine, Generator
    from typing import Any

__builtins__ = BUILTINS

_SECONDS_BETWEEN_TURNS = 0.005


def has_work(loop: Any) -> bool:
    callbacks = [*getattr(loop, "_ready", ()), *getattr(loop, "_scheduled", ())]
    return bool(all_tasks(loop)) or not all(handle.cancelled() for handle in callbacks)


def stands_still(loop: Any) -> bool:
    return not (loop.is_closed() or loop.is_running())


class Guests:
    """Runs a round of each now and then, while one has work or a cell awaits."""

    def __init__(self, cell_awaits: Callable[[], bool]) -> None:
        self.loops: WeakSet[Any] = WeakSet()
        self._cell_awaits = cell_awaits
        self._working: list[Any] = []  # nothing else may refer to these
        self._next_turn: Any = None

    def wake(self, host: Any) -> None:
        if self._next_turn is not None:
            self._next_turn.cancel()
        self._working = [loop for loop in self.loops if stands_still(loop) and has_work(loop)]
        if self._working or (self.loops and self._cell_awaits()):
            is_ready = any(getattr(loop, "_ready", ()) for loop in self._working)
            wait = 0 if is_ready else _SECONDS_BETWEEN_TURNS
            self._next_turn = host.call_later(wait, self._turn, host)

    def _turn(self, host: Any) -> None:
        events._set_running_loop(None)
        try:
            for loop in filter(stands_still, list(self.loops)):
                stop = loop.call_soon(loop.stop)
                try:
                    loop.run_forever()
                finally:
                    stop.cancel()
        finally:
            events._set_running_loop(host)
            self.wake(host)


def _wait_for(future: Any, host: Any) -> Generator[Any, None, None]:
    """Whoever awaits `future` takes its result from it, once this returns."""
    ended = host.create_future()
    future.add_done_callback(lambda _: ended.done() or ended.set_result(None))
    try:
        yield from ended
    except asyncio.CancelledError:
        future.cancel()
        raise


@types.coroutine
def across_loops(cell: Coroutine[Any, Any, Any], host: Any) -> Generator[Any, None, Any]:
    """Await `cell`, and let it await the futures of guests, which a task would refuse."""
    error: BaseException | None = None
    while True:
        try:
            awaited = cell.send(None) if error is None else cell.throw(error)
        except StopIteration as end:
            return end.value
        try:
            if asyncio.isfuture(awaited) and awaited.get_loop() is not host:
                yield from _wait_for(awaited, host)
            else:
                yield awaited
            error = None
        except BaseException as thrown:
            error = thrown
