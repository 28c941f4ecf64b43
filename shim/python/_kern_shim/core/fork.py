"""Sends a copy of the interpreter to another box, and makes it at home there."""

from __future__ import annotations

import ctypes
import os
import sys
from _signal import SIG_DFL, SIG_IGN, SIGCHLD, signal  # type: ignore[import-not-found,unused-ignore]
from _thread import start_new_thread
from posix import _exit, chdir, close, fork, getcwd, getpid, listdir, setsid, waitpid

from _kern_shim.core import checkpoint, preload, relocation, wire
from _kern_shim.core.codec import decode, encode
from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.openfiles import OpenFiles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _kern_shim.core.state import Fields, State

__builtins__ = BUILTINS

_LIBC = ctypes.CDLL(None, use_errno=True)
_syscall, _prctl, _capset, _bare_fork = _LIBC.syscall, _LIBC.prctl, _LIBC.capset, _LIBC.fork
_syscall.argtypes, _prctl.argtypes = [ctypes.c_long] * 6, [ctypes.c_long] * 2
_SETNS = 308 if os.uname().machine == "x86_64" else 268
_PR_CAPBSET_DROP = 24
_CAPABILITY_HEADER, _NO_CAPABILITIES = (0x20080522).to_bytes(8, sys.byteorder), bytes(24)


class _Invitation:
    """The way to a new box, as warmbox.Invitation describes it."""

    def __init__(self, fields: Fields, files: list[int]) -> None:
        self._namespaces, self._pass, self._files = fields["namespaces"], fields["pass"], files
        self._door, self.control, self.stdout, self.stderr = files
        self._source = getpid()

    def close(self) -> None:
        for fd in self._files:
            close(fd)

    def follow(self) -> None:
        """Run in a new child. Return in its grandchild, which is an orphan in the new box."""
        try:
            self._join()
            # Python's hooks run at the last fork.
            middle = _checked(_bare_fork())
            if middle == 0:
                self._leave_an_orphan()
                return
            waitpid(middle, 0)
        except BaseException as error:
            problem = f"the copy could not enter its box ({error})"
            if len(listdir("/proc/self/task")) > 1:
                problem = "a library starts a thread at each fork, and so no copy can enter a box"
            frame = wire.pack(wire.FROZEN, 0, (encode({"problem": problem}),))
            os.write(self.control, frame[0])
        finally:
            if self._door >= 0:
                _exit(0)

    def _join(self) -> None:
        _checked(_syscall(_SETNS, self._door, self._namespaces, *self._pass, 0))
        capability = 0
        while _prctl(_PR_CAPBSET_DROP, capability) == 0:
            capability += 1
        _checked(_capset(_CAPABILITY_HEADER, _NO_CAPABILITIES))
        _checked(_syscall(_SETNS, -1, 0, *self._pass, 0))

    def _leave_an_orphan(self) -> None:
        # Many libraries notice a fork by the pid, so the copy must not get the one it had.
        if getpid() + 1 == self._source:
            start_new_thread(int, ())
        while (child := fork()) == self._source:
            waitpid(child, 0)
        if child or getpid() == self._source:
            _exit(0)
        setsid()
        close(self._door)
        self._door = -1


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _invitation(state: State, fields: Fields) -> _Invitation:
    files = state.wire.take_passed()
    if len(files) == 4:
        return _Invitation(fields, files)
    for fd in files:
        close(fd)
    raise OSError(0, "it has no free descriptor")


def _arrive(state: State, invitation: _Invitation) -> relocation.Streams:
    """Speak to the host from the new box, and return when it has said `resume`."""
    try:
        streams = relocation.Streams(invitation.stdout, invitation.stderr)
        state.wire.attach(invitation.control)
    except BaseException:
        _exit(1)
    settings = decode(checkpoint.await_resume(state))
    state.settings = {**settings, "network": settings["network"] or state.settings["network"]}
    return streams


def of_kernel(state: State, fields: Fields) -> Fields:
    """Return the `done` of `fork` in the original, and that of `resume` in the copy."""
    threads = checkpoint.other_threads(state)
    libraries = state.before_checkpoint()
    invitation = None
    try:
        invitation = _invitation(state, fields)
        children, files, folder = checkpoint.ended_children(), OpenFiles(), _working_folder()
        is_copy = checkpoint.fork_sibling(invitation.follow)
    except OSError as error:
        libraries.go_on()
        if invitation:
            invitation.close()
        return checkpoint.failure(str(error.strerror))
    if not is_copy:
        invitation.close()
        return {"threads": threads, "libraries": libraries.go_on()}
    streams = _arrive(state, invitation)
    try:
        _enter(folder)
        moved = relocation.Move(streams, files, libraries.databases)
        moved.move_maps()
        _repair(state)
        libraries.repair(moved.revoked, children, [])
    except BaseException as error:
        # A copy that is half moved could damage its parent's files, so the host ends it.
        return checkpoint.failure(f"{type(error).__name__}: {error}")
    return moved.report()


class Template:
    """Serves `fork` in an interpreter that runs no cell. So what it holds never changes."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._files, self._folder = OpenFiles(), getcwd()
        signal(SIGCHLD, SIG_IGN)  # it waits for no copy

    def fork(self, fields: Fields) -> Fields:
        state = self._state
        try:
            invitation = _invitation(state, fields)
            try:
                is_copy = _checked(_bare_fork()) == 0  # with no other thread, no hook is due yet
            except OSError:
                invitation.close()
                raise
        except OSError as error:
            return checkpoint.failure(str(error.strerror))
        if not is_copy:
            invitation.close()
            return {}
        signal(SIGCHLD, SIG_DFL)
        invitation.follow()
        streams, state.template = _arrive(state, invitation), None
        try:
            _enter(self._folder)
            relocation.Move(streams, self._files, set)
            _repair(state)
            for reseed in state.reseeds:
                reseed()
            preload.import_all(state.settings.get("preload", ()))
        except BaseException as error:
            return checkpoint.failure(f"{type(error).__name__}: {error}")
        return {}


def _working_folder() -> str:
    try:
        return getcwd()
    except OSError:
        return "/workspace"  # it has been deleted


def _enter(folder: str) -> None:
    try:
        chdir(folder)
    except OSError:
        chdir("/workspace")
    # What a finder remembers of a folder is of another box's.
    for entry, finder in list(sys.path_importer_cache.items()):
        if finder is None and not entry.endswith(".zip"):
            del sys.path_importer_cache[entry]
        elif finder and entry.startswith(folder) and hasattr(finder, "invalidate_caches"):
            finder.invalidate_caches()


def _repair(state: State) -> None:
    state.output.hand_over(state.request, b"")
    for repair in state.after_resume:
        repair()
