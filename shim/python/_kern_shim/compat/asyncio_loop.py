"""Makes asyncio's functions find the kernel's event loop. A script gets the stock ones back."""

from __future__ import annotations

import asyncio
import functools
from _thread import get_ident
from asyncio import events

from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from _kern_shim.core.eventloop import EventLoop
    from _kern_shim.core.state import State

__builtins__ = BUILTINS

_running_loop: Any = events._get_running_loop
_stock: dict[str, Any] = {}
_ours: EventLoop
_state: State


class _ByName(functools.partial):  # type: ignore[type-arg]
    """Is pickled as asyncio's function of its name, also after nest_asyncio has replaced that."""

    __name__: str

    def __reduce__(self) -> Any:
        from pkgutil import resolve_name

        return resolve_name, (f"asyncio:{self.__name__}",)


def patch_loop_lookup(ours: EventLoop, state: State) -> None:
    """Notebook code expects a running loop in every cell, but ours runs only while one awaits.

    Test: async-task-runs-between-cells
    """
    global _ours, _state
    _ours, _state = ours, state
    for name, function in (
        ("get_running_loop", _get_running_loop),
        ("get_event_loop", _get_event_loop),
        ("set_event_loop", _set_event_loop),
        ("set_event_loop_policy", _set_event_loop_policy),
        ("current_task", _current_task),
        ("all_tasks", _all_tasks),
    ):
        if hasattr(asyncio, name):
            _stock[name] = getattr(asyncio, name)
            _install(name, functools.update_wrapper(_ByName(function), _stock[name]))
    state.before_script.append(_remove)


def _install(name: str, function: Callable[..., Any]) -> None:
    for module in (asyncio, events):
        if hasattr(module, name):
            setattr(module, name, function)


def _remove() -> None:
    for name, function in _stock.items():
        _install(name, function)
    _ours.retire()


def _get_running_loop() -> Any:
    # No loop will run after the last cell, so a task that it put there would be lost.
    if _running_loop() is None and _ours.on_main_thread() and not _state.cell.get("last"):
        return _ours.get()
    return _stock["get_running_loop"]()


def _get_event_loop() -> Any:
    if _ours.chosen is None and _running_loop() is None:
        if _ours.on_main_thread():
            return _ours.get()
        if get_ident() == _state.main_thread and not _state.wire.attached:
            # A forked child must not share the selector of the kernel's loop.
            _set_event_loop(asyncio.new_event_loop())
    return _stock["get_event_loop"]()


def _set_event_loop(loop: Any) -> None:
    if _ours.on_main_thread():
        loop = loop or _ours.get()
    _stock["set_event_loop"](loop)
    if get_ident() == _state.main_thread:
        _ours.chosen = None if _ours.owns(loop) else loop


def _set_event_loop_policy(policy: Any) -> None:
    _stock["set_event_loop_policy"](policy)
    if _ours.on_main_thread():
        _ours.make_default()


# In newer Pythons, the next two look for the running loop in C.
def _current_task(loop: Any = None) -> Any:
    return _stock["current_task"](loop or _get_running_loop())


def _all_tasks(loop: Any = None) -> Any:
    return _stock["all_tasks"](loop or _get_running_loop())
