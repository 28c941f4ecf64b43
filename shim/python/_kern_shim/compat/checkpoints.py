"""Repairs the libraries that a fork leaves wrong, in a checkpoint that is resumed."""

from __future__ import annotations

import sys

from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__builtins__ = BUILTINS

_MODULES: dict[str, Any] = sys.modules


def prepare() -> Callable[[], None]:
    """Note what the fork will lose, and return the repair."""
    generator: Any = getattr(_MODULES.get("random"), "_inst", None)
    random_state = generator and generator.getstate()
    threads: list[Any] = getattr(_MODULES.get("threading"), "enumerate", list)()

    def repair() -> None:
        if generator:
            patch_random_state(generator, random_state)
        patch_thread_pools(threads)
        patch_process_pools()

    return repair


def patch_random_state(generator: Any, state: object) -> None:
    """Python reseeds `random` after a fork, but a rollback must repeat its numbers.

    Test: test_memory_and_random_state_return
    """
    generator.setstate(state)


def patch_thread_pools(threads: list[Any]) -> None:
    """A pool would wait for ever for workers that the copy lacks. Make it start new ones.

    Test: test_the_event_loop_is_the_copy_s_own
    """
    home = "concurrent.futures.thread"
    for thread in threads:
        if getattr(getattr(thread, "_target", None), "__module__", "") == home:
            pool = thread._args[0]()
            _MODULES[home]._threads_queues.pop(thread, None)
            if pool is not None and pool._threads:
                pool._threads.clear()
                pool._idle_semaphore = type(pool._idle_semaphore)(0)
                pool._work_queue = type(pool._work_queue)()


def patch_process_pools() -> None:
    """The original's children end with it, so multiprocessing and joblib must forget them.

    Test: test_the_copy_starts_its_own_worker_processes
    """
    if "multiprocessing.process" in _MODULES:
        _MODULES["multiprocessing.process"]._children.clear()
    for name in (
        "multiprocessing.resource_tracker",
        "joblib.externals.loky.backend.resource_tracker",
    ):
        if name in _MODULES:
            vars(_MODULES[name]._resource_tracker).update(_fd=None, _pid=None)
    if "multiprocessing.forkserver" in _MODULES:
        _MODULES["multiprocessing.forkserver"]._forkserver._forkserver_pid = None
    if "joblib.externals.loky.reusable_executor" in _MODULES:
        _MODULES["joblib.externals.loky.reusable_executor"]._executor = None
