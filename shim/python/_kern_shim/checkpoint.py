"""Forks a frozen copy of the interpreter, and makes it usable again if the host resumes it."""

from __future__ import annotations

import _warnings
import sys
from _signal import SIG_DFL, SIGCHLD, getsignal, raise_signal, signal  # type: ignore[import-not-found,unused-ignore]
from posix import (
    P_ALL,
    WEXITED,
    WNOHANG,
    WNOWAIT,
    _exit,
    close,
    fork,
    getpid,
    setpgid,
    waitid,
    waitpid,
)

from _kern_shim import wire
from _kern_shim.codec import encode
from _kern_shim.descriptors import Descriptors
from _kern_shim.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from _kern_shim.session import Fields, Session

__builtins__ = BUILTINS

# Python 3.12 warns of a fork among threads. The host names the lost threads instead.
_NO_FORK_WARNING = ("ignore", None, DeprecationWarning, None, 0)


def take(session: Session) -> Fields:
    """Return the `done` of `checkpoint` in the original, and that of `resume` in the copy."""
    connection = session.wire
    socket, connection.passed_fd = connection.passed_fd, -1
    if socket < 0:
        return _failure("the interpreter has no free descriptor")
    threading: Any = sys.modules.get("threading")
    threads = [t for t in getattr(threading, "enumerate", list)() if t.ident != session.main_thread]
    generator: Any = getattr(sys.modules.get("random"), "_inst", None)
    state = generator and generator.getstate()
    try:
        is_copy = _fork_sibling()
    except OSError as error:
        close(socket)
        return _failure(f"the interpreter could not fork: {error.strerror}")
    if not is_copy:
        close(socket)
        return {"threads": [str(thread.name) for thread in threads]} if threads else {}
    try:
        connection.attach(socket)
        descriptors = Descriptors()
        connection.send(wire.pack(wire.FROZEN, session.request, (encode({"pid": getpid()}),)))
        while not connection.requests:
            connection.receive()
        kind, session.request, _ = connection.requests.pop(0)
    except BaseException:
        _exit(1)
    if kind != wire.RESUME:
        _exit(0)
    if generator:
        generator.setstate(state)  # Python reseeds it after a fork
    descriptors.restore()
    for repair in session.after_resume:
        repair()
    _forget_workers(threads)
    return {}


def _failure(message: str) -> Fields:
    return {"error": {"ename": "OSError", "evalue": message, "traceback": []}}


def _fork_sibling() -> bool:
    """Fork twice, so that PID 1 inherits the copy and cells never see a child. True in the copy."""
    filters = getattr(sys.modules.get("warnings"), "filters", _warnings.filters)
    filters.insert(0, _NO_FORK_WARNING)
    on_child = getsignal(SIGCHLD)
    hushed = on_child is not None and on_child != SIG_DFL
    if hushed:
        signal(SIGCHLD, SIG_DFL)
    middle = -1
    try:
        middle = fork()
        if middle == 0:
            _leave_an_orphan()
            return True
        status = waitpid(middle, 0)[1] >> 8
    except ChildProcessError:
        status = 0  # a thread that waits for any child was first
    finally:
        filters.remove(_NO_FORK_WARNING)
        if hushed:
            signal(SIGCHLD, on_child)
            if middle != 0 and _has_zombie():
                raise_signal(SIGCHLD)
    if status:
        from posix import strerror

        raise OSError(status, strerror(status))
    return False


def _leave_an_orphan() -> None:
    status = 1
    try:
        copy = fork()
        setpgid(copy, copy)
        if copy == 0:
            return
        status = 0
    except OSError as error:
        status = error.errno or 1
    except BaseException:
        pass
    _exit(status)


def _has_zombie() -> bool:
    try:
        return waitid(P_ALL, 0, WEXITED | WNOHANG | WNOWAIT) is not None
    except ChildProcessError:
        return False


def _forget_workers(threads: list[Any]) -> None:
    """Make pools start new workers, rather than wait for ever for those that the copy lacks."""
    modules: dict[str, Any] = sys.modules
    for thread in threads:
        if (
            getattr(getattr(thread, "_target", None), "__module__", "")
            == "concurrent.futures.thread"
        ):
            pool = thread._args[0]()
            modules["concurrent.futures.thread"]._threads_queues.pop(thread, None)
            if pool is not None and pool._threads:
                pool._threads.clear()
                pool._idle_semaphore = type(pool._idle_semaphore)(0)
                pool._work_queue = type(pool._work_queue)()
    if "multiprocessing.process" in modules:
        modules["multiprocessing.process"]._children.clear()
    for name in (
        "multiprocessing.resource_tracker",
        "joblib.externals.loky.backend.resource_tracker",
    ):
        if name in modules:
            vars(modules[name]._resource_tracker).update(_fd=None, _pid=None)
    if "multiprocessing.forkserver" in modules:
        modules["multiprocessing.forkserver"]._forkserver._forkserver_pid = None
    if "joblib.externals.loky.reusable_executor" in modules:
        modules["joblib.externals.loky.reusable_executor"]._executor = None
