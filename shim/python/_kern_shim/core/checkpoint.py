"""Forks a frozen copy of the interpreter, and makes it usable again if the host resumes it."""

from __future__ import annotations

import _warnings
import gc
import sys
from _signal import SIG_DFL, SIGCHLD, getsignal, raise_signal, signal  # type: ignore[import-not-found,unused-ignore]
from posix import (
    CLD_EXITED,
    P_ALL,
    P_PID,
    WEXITED,
    WNOHANG,
    WNOWAIT,
    _exit,
    close,
    fork,
    getpid,
    listdir,
    setpgid,
    waitid,
    waitpid,
)

from _kern_shim.core import wire
from _kern_shim.core.codec import decode, encode
from _kern_shim.core.descriptors import Descriptors
from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.openfiles import OpenFiles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from _kern_shim.core.state import Fields, State

__builtins__ = BUILTINS

# Python 3.12 warns of a fork among threads. The host names the lost threads instead.
_NO_FORK_WARNING = ("ignore", None, DeprecationWarning, None, 0)


def uncollected(fork: Callable[[], Fields]) -> Fields:
    """In a copy, a collection could flush a dead file's buffer before that file is checked."""
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return fork()
    finally:
        if was_collecting:
            gc.enable()


def other_threads(state: State) -> list[str]:
    threading: Any = sys.modules.get("threading")
    threads: list[Any] = getattr(threading, "enumerate", list)()
    return [str(thread.name) for thread in threads if thread.ident != state.main_thread]


def await_resume(state: State) -> bytes:
    """Tell the host of this copy, and return the fields of `resume`. Exits if none comes."""
    connection = state.wire
    try:
        connection.send(wire.pack(wire.FROZEN, state.request, (encode({"pid": getpid()}),)))
        while not connection.requests:
            connection.receive()
        kind, state.request, parts = connection.requests.pop(0)
    except BaseException:
        _exit(1)
    if kind != wire.RESUME:
        _exit(0)
    return parts[0]


def take(state: State) -> Fields:
    """Return the `done` of `checkpoint` in the original, and that of `resume` in the copy."""
    (socket,) = state.wire.take_passed() or (-1,)
    if socket < 0:
        return failure("it has no free descriptor")
    threads = other_threads(state)
    libraries = state.before_checkpoint()
    try:
        children = ended_children()
        files = OpenFiles()
        is_copy = fork_sibling(_leave_an_orphan)
    except OSError as error:
        libraries.go_on()
        close(socket)
        return failure(str(error.strerror))
    if not is_copy:
        close(socket)
        lacks = {"threads": threads, "libraries": libraries.go_on()}
        return {key: names for key, names in lacks.items() if names}
    try:
        state.wire.attach(socket)
        descriptors = Descriptors()
    except BaseException:
        _exit(1)
    resume = await_resume(state)
    try:
        state.output.hand_over(state.request, b"")
        descriptors.restore()
        revoked = files.restore()
        for repair in state.after_resume:
            repair()
        comms = decode(resume).get("comms") or []
        _close_unknown_comms(state, comms)
        libraries.repair(revoked, children, comms)
    except BaseException as error:
        # A copy that is half repaired could damage files, so the host ends it.
        return failure(f"{type(error).__name__}: {error}")
    closed = {
        "changed": revoked.changed - revoked.unlocked,
        "unlocked": revoked.unlocked,
        "mapped": {found.path for found in revoked.maps if not found.is_index},
    }
    return {key: sorted(paths) for key, paths in closed.items() if paths}


def _close_unknown_comms(state: State, comms: list[str]) -> None:
    package: Any = sys.modules.get("comm")
    known = package.get_comm_manager().comms if hasattr(package, "get_comm_manager") else ()
    for name in comms:
        if name not in known:
            state.output.comm("comm_close", {"comm_id": name}, None, None)


def ended_children() -> dict[int, int] | None:
    """Return the exit codes that nobody has collected, or None if there is no child at all."""
    flags = WEXITED | WNOHANG | WNOWAIT
    try:
        if waitid(P_ALL, 0, flags) is None:
            return {}
    except ChildProcessError:
        return None
    codes = {}
    for pid in (int(name) for name in listdir("/proc") if name.isdigit()):
        try:
            ended = waitid(P_PID, pid, flags)
        except ChildProcessError:
            continue
        if ended:
            codes[pid] = ended.si_status if ended.si_code == CLD_EXITED else -ended.si_status
    return codes


def failure(message: str) -> Fields:
    return {"error": {"ename": "OSError", "evalue": message, "traceback": []}}


def fork_sibling(leave_an_orphan: Callable[[], None]) -> bool:
    """Fork a child that leaves an orphan, so that cells never see a child. True in the orphan."""
    filters = getattr(sys.modules.get("warnings"), "filters", _warnings.filters)
    filters.insert(0, _NO_FORK_WARNING)
    on_child = getsignal(SIGCHLD)
    has_handler = on_child is not None and on_child != SIG_DFL
    if has_handler:
        signal(SIGCHLD, SIG_DFL)
    middle = -1
    try:
        middle = fork()
        if middle == 0:
            leave_an_orphan()
            return True
        status = waitpid(middle, 0)[1] >> 8
    except ChildProcessError:
        status = 0  # a thread that waits for any child was first
    finally:
        filters.remove(_NO_FORK_WARNING)
        if has_handler:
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
