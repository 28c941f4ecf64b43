"""Makes asyncio's functions find the kernel's event loop."""

from __future__ import annotations

import asyncio
import functools
from _thread import get_ident
from asyncio import events

from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from _kern_shim.core.eventloop import EventLoop

__builtins__ = BUILTINS

_running_loop: Any = events._get_running_loop
_set_event_loop = events.set_event_loop


def patch_loop_lookup(ours: EventLoop, main_thread: int) -> None:
    """Notebook code expects a running loop in every cell, but ours runs only while one awaits.

    Test: async-task-runs-between-cells
    """
    get_running, get_default = events.get_running_loop, events.get_event_loop

    def get_running_loop() -> Any:
        """Return the running event loop. In a cell, that is by default the kernel's."""
        return _running_loop() or (ours.get() if ours.on_main_thread() else get_running())

    def get_event_loop() -> Any:
        """Return the running event loop, or else the one set for this thread."""
        if ours.is_default and _running_loop() is None:
            if ours.on_main_thread():
                return ours.get()
            if get_ident() == main_thread:
                # A forked child must not share the selector of the kernel's loop.
                ours.is_default = False
                _set_event_loop(asyncio.new_event_loop())
        return get_default()

    def set_event_loop(loop: Any) -> None:
        """Set the event loop of this thread. In a cell, None brings back the kernel's."""
        if ours.on_main_thread():
            loop = loop or ours.get()
        if get_ident() == main_thread:
            ours.is_default = ours.owns(loop)
        _set_event_loop(loop)

    for function in (get_running_loop, get_event_loop, set_event_loop):
        setattr(asyncio, function.__name__, function)
        setattr(events, function.__name__, function)
    # In newer Pythons, these look for the running loop in C.
    for name in ("current_task", "all_tasks"):
        setattr(asyncio, name, _on_the_running_loop(getattr(asyncio, name)))


def _on_the_running_loop(function: Any) -> Any:
    @functools.wraps(function)
    def with_loop(loop: Any = None) -> Any:
        return function(loop or events.get_running_loop())

    return with_loop
