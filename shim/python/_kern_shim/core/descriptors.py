"""Keeps a frozen copy's descriptors from getting in the way of the interpreter that goes on.

A fork shares each open file with the original. Left alone, a pipe that a later cell closes would
never reach its end, a port would stay taken, and reads would move the copy's place in a file.
"""

from __future__ import annotations

import _socket
from _stat import S_ISFIFO, S_ISREG, S_ISSOCK
from fcntl import F_GETFL, fcntl
from posix import (
    O_ACCMODE,
    O_RDONLY,
    O_RDWR,
    close,
    dup2,
    fstat,
    get_blocking,
    get_inheritable,
    listdir,
    lseek,
)
from posix import open as open_fd

from _kern_shim.core import wire
from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__builtins__ = BUILTINS

_OWN = frozenset(map(str, (0, 1, 2, wire.CONTROL, wire.STDOUT, wire.STDERR)))


class Descriptors:
    """Lets go of what must not be shared, and notes what `restore` needs."""

    def __init__(self) -> None:
        self._offsets: dict[int, int] = {}
        self._listeners: list[tuple[int, int, Any, bool]] = []
        pipes: dict[int, list[int]] = {}
        for fd in [int(name) for name in listdir("/proc/self/fd") if name not in _OWN]:
            try:
                status = fstat(fd)
                if S_ISFIFO(status.st_mode):
                    pipes.setdefault(status.st_ino, []).append(fd)
                elif S_ISREG(status.st_mode) and _access(fd) == O_RDONLY:
                    self._offsets[fd] = lseek(fd, 0, 1)
                elif S_ISSOCK(status.st_mode):
                    self._release_port(fd)
            except OSError:
                continue  # the descriptor that listed the others
        if pipes:
            for output in (wire.STDOUT, wire.STDERR):
                pipes.pop(fstat(output).st_ino, None)
        for ends in pipes.values():
            # With one end only, the other is in a child process, and those do not come back.
            if len(set(map(_access, ends))) == 1 and _access(ends[0]) != O_RDWR:
                for fd in ends:
                    _replace(fd, open_fd("/dev/null", O_RDWR))

    def _release_port(self, fd: int) -> None:
        # With a default timeout, wrapping a socket would make it non-blocking for the original too.
        timeout = _socket.getdefaulttimeout()
        _socket.setdefaulttimeout(None)
        try:
            socket = _socket.socket(fileno=fd)
        finally:
            _socket.setdefaulttimeout(timeout)
        try:
            is_tcp = (
                socket.family in (_socket.AF_INET, _socket.AF_INET6)
                and socket.type == _socket.SOCK_STREAM
            )
            if is_tcp and socket.getsockopt(_socket.SOL_SOCKET, _socket.SO_ACCEPTCONN):
                self._listeners.append((fd, socket.family, socket.getsockname(), get_blocking(fd)))
                _replace(fd, open_fd("/dev/null", O_RDWR))
        finally:
            socket.detach()

    def restore(self) -> None:
        for fd, offset in self._offsets.items():
            lseek(fd, offset, 0)
        for fd, family, address, blocking in self._listeners:
            socket = _socket.socket(family)
            socket.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
            socket.setblocking(blocking)
            try:
                socket.bind(address)
                socket.listen()
            except OSError:
                pass  # the port is taken: `accept` will say that the socket is not listening
            _replace(fd, socket.detach())


def _access(fd: int) -> int:
    return fcntl(fd, F_GETFL) & O_ACCMODE


def _replace(fd: int, replacement: int) -> None:
    dup2(replacement, fd, inheritable=get_inheritable(fd))
    close(replacement)
