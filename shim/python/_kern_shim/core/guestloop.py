"""Keeps a loop that a cell has left work on going, from inside the kernel's loop."""

from __future__ import annotations

import asyncio
import types
from asyncio import events, futures
from typing import TYPE_CHECKING, Any

from _kern_shim.core.guard import BUILTINS

if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine, Generator

__builtins__ = BUILTINS

_SECONDS_BETWEEN_TURNS = 0.005


def give_turns(host: Any, guest: Any, goes_on: Callable[[Any], bool]) -> None:
    """Run one round of `guest` now and then, for as long as `goes_on(guest)`."""

    def turn() -> None:
        if not goes_on(guest):
            return
        host.call_later(0 if getattr(guest, "_ready", ()) else _SECONDS_BETWEEN_TURNS, turn)
        stop = guest.call_soon(guest.stop)
        events._set_running_loop(None)
        try:
            guest.run_forever()
        finally:
            stop.cancel()
            events._set_running_loop(host)

    host.call_soon(turn)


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
                mirror = host.create_future()
                vars(futures)["_chain_future"](awaited, mirror)
                yield from mirror
            else:
                yield awaited
            error = None
        except BaseException as thrown:
            error = thrown
