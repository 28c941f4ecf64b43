"""Lets asyncio wait for a blocking call, and cancel it."""

from __future__ import annotations

import contextlib
import contextvars
import threading
import time
from typing import TYPE_CHECKING, Any, Callable, TypeVar

from ._errors import SandboxError

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


class Errand:
    """One call that runs on a thread of its own, for a task of `loop`."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.cancelled = threading.Event()
        self._lock = threading.Lock()
        self._on_cancel: Callable[[], None] | None = None

    def on_cancel(self, action: Callable[[], None] | None) -> None:
        """Say what stops the present step. Once this returns, no earlier action is run."""
        with self._lock:
            self._on_cancel = action
            if action and self.cancelled.is_set():
                action()

    def cancel(self) -> None:
        with self._lock:
            self.cancelled.set()
            if self._on_cancel:
                self._on_cancel()


class _Current(threading.local):
    errand: Errand | None = None


current = _Current()


def pause(seconds: float) -> None:
    """Sleep, unless or until the thread's errand is cancelled, which raises."""
    if current.errand is None:
        time.sleep(seconds)
    elif current.errand.cancelled.wait(seconds):
        raise SandboxError("the call was cancelled")


def start_thread(work: Callable[..., object], *arguments: object) -> None:
    """Start a thread that has the caller's context variables."""
    run = contextvars.copy_context().run
    threading.Thread(target=run, args=(work, *arguments), name="kern_kernel", daemon=True).start()


async def in_thread(work: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Run `work`. A task that is cancelled stops it, and waits for that."""
    import asyncio

    loop = asyncio.get_running_loop()
    errand, ended = Errand(loop), asyncio.Event()
    values: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        current.errand = errand
        try:
            values.append(work(*args, **kwargs))
        except BaseException as error:
            errors.append(error)
        with contextlib.suppress(RuntimeError):  # the loop has been closed
            loop.call_soon_threadsafe(ended.set)

    start_thread(run)
    try:
        await ended.wait()
    except asyncio.CancelledError:
        start_thread(errand.cancel)  # it writes to a socket, which may block
        await ended.wait()
        raise
    if errors:
        raise errors.pop()
    return values[0]
