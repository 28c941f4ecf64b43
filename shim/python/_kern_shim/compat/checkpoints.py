"""Repairs the libraries that a fork leaves wrong, in a checkpoint that is resumed."""

from __future__ import annotations

import sys

from _kern_shim.compat import nativethreads, stale
from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.openfiles import dividing_time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from _kern_shim.core.openfiles import Revoked

__builtins__ = BUILTINS

_MODULES: dict[str, Any] = sys.modules


class Libraries:
    """Notes what a fork will lose. It is the `Libraries` of core/state.py."""

    def __init__(self) -> None:
        self._generator: Any = getattr(_MODULES.get("random"), "_inst", None)
        self._random_state = self._generator and self._generator.getstate()
        self._threads: list[Any] = getattr(_MODULES.get("threading"), "enumerate", list)()
        self._time = dividing_time() if "dbm.dumb" in _MODULES else None
        self._start_duckdb = None
        if hasattr(_MODULES.get("duckdb"), "DuckDBPyConnection"):
            from _kern_shim.compat import duckdbs

            self._start_duckdb = duckdbs.stop_threads(lambda: nativethreads.exist(self._threads))

    def go_on(self) -> list[str]:
        names = nativethreads.libraries(self._threads)
        if self._start_duckdb:
            self._start_duckdb()
        return names

    def databases(self) -> set[str]:
        return stale.sqlite_paths()

    def repair(self, revoked: Revoked, children: dict[int, int] | None, comms: list[str]) -> None:
        if revoked.paths and _MODULES.keys() & {"h5py", "tables", "netCDF4"}:
            from _kern_shim.compat import hdf5

            hdf5.close_revoked(revoked.descriptors)
        if revoked.paths:
            stale.keeping_logs(revoked, lambda: self._close_databases(revoked))
            stale.patch_file_objects(revoked)
        if self._time:
            revoked.changed |= stale.patch_shelves(self._time)
        if revoked.maps:
            stale.patch_maps(revoked)
        if self._start_duckdb:
            self._start_duckdb()
        if self._generator:
            _attempt(patch_random_state, self._generator, self._random_state)
        _attempt(patch_thread_pools, self._threads)
        _attempt(patch_process_pools)
        _attempt(nativethreads.patch_openmp)
        if children is not None:
            _attempt(stale.patch_children, children)
        if "ipywidgets.widgets.widget" in _MODULES:
            _attempt(patch_widgets, _MODULES["ipywidgets.widgets.widget"], set(comms))

    def _close_databases(self, revoked: Revoked) -> None:
        stale.patch_sqlite(revoked)
        if self._start_duckdb:
            from _kern_shim.compat import duckdbs

            connections = stale.instances("duckdb", "DuckDBPyConnection")
            duckdbs.patch_stale_databases(connections, revoked.paths)


def _attempt(patch: Callable[..., None], *arguments: object) -> None:
    """Run a repair that no file depends on. Its failure is not worth the variables."""
    try:
        patch(*arguments)
    except Exception as error:
        sys.stderr.write(f"kern-kernel: {patch.__name__} failed in the copy: {error!r}\n")


def patch_widgets(module: Any, shown: set[str]) -> None:
    """The front end has gone on since the checkpoint. Send it each widget's state.

    Test: rollback-puts-widgets-back
    """
    known = module._instances if hasattr(module, "_instances") else module.Widget.widgets
    for name, widget in list(known.items()):
        try:
            if name in shown:
                widget.send_state()
            else:
                state, paths, buffers = module._remove_buffers(widget.get_state())
                data = {"state": state, "buffer_paths": paths}
                widget.comm.open(data, {"version": module.__protocol_version__}, buffers)
        except Exception as error:
            sys.stderr.write(f"kern-kernel: a {type(widget).__name__} is out of date: {error}\n")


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
