"""Keeps a frozen copy's descriptors from getting in the way of the interpreter that goes on.

A fork shares each open file with the original. Left alone, a pipe that a later cell closes would
never reach its end, and a port would stay taken. Regular files are in openfiles.py.
"""

from __future__ import annotations

import _socket
from _stat import S_ISFIFO, S_ISSOCK
from fcntl import F_GETFL, fcntl
from posix import (
    O_ACCMODE,
    O_PATH,
    O_RDWR,
    close,
    dup2,
    fstat,
    get_blocking,
    get_inheritable,
    listdir,
)
from posix import open as open_fd

from _kern_shim.core import wire
from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from os import stat_result

__builtins__ = BUILTINS

_OWN = frozenset(map(str, (0, 1, 2, wire.CONTROL, wire.STDOUT, wire.STDERR)))
# Those that a socket needs again before it is bound.
_OPTIONS = (_socket.SO_REUSEADDR, _socket.SO_REUSEPORT, _socket.SO_BROADCAST)


def open_descriptors() -> Iterator[tuple[int, stat_result]]:
    """List those that are not the shim's own."""
    for fd in [int(name) for name in listdir("/proc/self/fd") if name not in _OWN]:
        try:
            if not fcntl(fd, F_GETFL) & O_PATH:
                yield fd, fstat(fd)
        except OSError:
            continue  # the descriptor that listed the others


class borrow_socket:  # noqa: N801
    """A context that gives a socket object for a descriptor, and leaves that open."""

    def __init__(self, fd: int) -> None:
        # With a default timeout, wrapping a socket would make it non-blocking for the original too.
        timeout = _socket.getdefaulttimeout()
        _socket.setdefaulttimeout(None)
        try:
            self._socket = _socket.socket(fileno=fd)
        finally:
            _socket.setdefaulttimeout(timeout)

    def __enter__(self) -> _socket.socket:
        return self._socket

    def __exit__(self, *_: object) -> None:
        self._socket.detach()


class Port:
    """A bound socket, as it takes to make it again."""

    def __init__(self, socket: _socket.socket) -> None:
        self.fd, self.family, self.type = socket.fileno(), socket.family, socket.type
        self.address, self.blocking = socket.getsockname(), get_blocking(self.fd)
        self.listens = socket.getsockopt(_socket.SOL_SOCKET, _socket.SO_ACCEPTCONN)
        self.options = [(_socket.SOL_SOCKET, name) for name in _OPTIONS]
        if self.family == _socket.AF_INET6:
            self.options.append((_socket.IPPROTO_IPV6, _socket.IPV6_V6ONLY))
        self.values = [socket.getsockopt(*option) for option in self.options]
        try:
            self.peer = socket.getpeername()
        except OSError:
            self.peer = None

    def bind_again(self) -> bool:
        socket = _socket.socket(self.family, self.type)
        for index, option in enumerate(self.options):
            socket.setsockopt(*option, self.values[index])
        if self.listens:
            socket.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
        socket.setblocking(self.blocking)
        try:
            if self.address[1]:
                socket.bind(self.address)
            if self.listens:
                socket.listen()
            if self.peer:
                socket.connect(self.peer)
        except OSError:
            socket.close()  # the port is taken: each use will say that this is no socket
            return False
        replace(self.fd, socket.detach())
        return True


class Descriptors:
    """Lets go of what must not be shared, and notes what `restore` needs."""

    def __init__(self) -> None:
        self._ports: list[Port] = []
        pipes: dict[int, list[int]] = {}
        for fd, status in open_descriptors():
            if S_ISFIFO(status.st_mode):
                pipes.setdefault(status.st_ino, []).append(fd)
            elif S_ISSOCK(status.st_mode):
                self._release_port(fd)
        if pipes:
            for output in (wire.STDOUT, wire.STDERR):
                pipes.pop(fstat(output).st_ino, None)
        for ends in pipes.values():
            # With one end only, the other is in a child process, and those do not come back.
            if len(set(map(_access, ends))) == 1 and _access(ends[0]) != O_RDWR:
                for fd in ends:
                    replace(fd, open_fd("/dev/null", O_RDWR))

    def _release_port(self, fd: int) -> None:
        with borrow_socket(fd) as socket:
            if socket.family in (_socket.AF_INET, _socket.AF_INET6):
                port = Port(socket)
                is_udp = port.type == _socket.SOCK_DGRAM
                if port.address[1] and (is_udp or port.listens):
                    self._ports.append(port)
                    replace(fd, open_fd("/dev/null", O_RDWR))

    def restore(self) -> None:
        for port in self._ports:
            port.bind_again()


def _access(fd: int) -> int:
    return fcntl(fd, F_GETFL) & O_ACCMODE


def replace(fd: int, replacement: int) -> None:
    dup2(replacement, fd, inheritable=get_inheritable(fd))
    close(replacement)
