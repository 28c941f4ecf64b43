"""Cuts a fork off from its parent: each descriptor and map gets a stand-in in its own box."""

from __future__ import annotations

import _socket
import os
import select
from _stat import S_ISREG, S_ISSOCK
from fcntl import F_GETFL, F_SETFL, fcntl
from posix import close, dup, dup2, fstat, listdir, readlink
from posix import open as open_fd

from _kern_shim.core import openfiles, sharedmaps, wire
from _kern_shim.core.descriptors import Port, borrow_socket, replace
from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from os import stat_result

    from _kern_shim.core.state import Fields

    Identity = tuple[int, int]  # a device and an inode

__builtins__ = BUILTINS

_SHIMS = frozenset(map(str, (wire.CONTROL, wire.STDOUT, wire.STDERR)))
_KEPT_FLAGS = os.O_ACCMODE | os.O_APPEND | os.O_NONBLOCK | os.O_SYNC | os.O_PATH
_SQLITE = b"SQLite format 3\0"


def _identity(status: stat_result) -> Identity:
    return status.st_dev, status.st_ino


class Streams:
    """Takes over the new box's stdout and stderr, and remembers which pipes the old ones were."""

    def __init__(self, stdout: int, stderr: int) -> None:
        self.by_old_pipe = {_identity(fstat(fd)): fd for fd in (wire.STDOUT, wire.STDERR)}
        for new, private in ((stdout, wire.STDOUT), (stderr, wire.STDERR)):
            dup2(new, private, inheritable=False)
            close(new)


class Move:
    """Moves every descriptor. `databases` lists the paths that SQLite has open."""

    def __init__(
        self, streams: Streams, files: openfiles.OpenFiles, databases: Callable[[], set[str]]
    ) -> None:
        self.revoked = openfiles.Revoked()
        self._closed: dict[str, set[str]] = {
            key: set() for key in ("changed", "shared", "databases", "connections")
        }
        self._databases = databases
        self._unnamed: dict[Identity, int] = {}  # a descriptor of each one's copy
        self._pairs: dict[Identity, tuple[int, int]] = {}  # the two ends of each new pipe
        held = _held()
        noted = {(file.fd, file.inode): file for file in files.files}
        regular = [noted[fd, s.st_ino] for fd, s in held.items() if (fd, s.st_ino) in noted]
        self._move_files(regular, held)
        self._move_others({fd: held[fd] for fd in held.keys() - {f.fd for f in regular}}, streams)

    def report(self) -> Fields:
        return {key: sorted(names) for key, names in self._closed.items() if names}

    def _move_files(self, files: list[openfiles.File], held: dict[int, stat_result]) -> None:
        names = {file.path for file in files}
        for file in files:
            why = self._reopen(file, held[file.fd])
            if why and (file.is_watched or not file.path.startswith("/proc/")):
                self._closed[why].add(openfiles.main_file(file.path, names))
            elif any(exclusive for _, exclusive, _, _ in file.locks):
                self.revoked.exclusive.add(file.path)
        self._closed["changed"] -= self._closed["databases"]
        self.revoked.changed.update(*self._closed.values())
        for file in files:
            if openfiles.main_file(file.path, names) in self.revoked.changed:
                openfiles.disable(file.fd)
                self.revoked.descriptors[file.fd] = file.path
        self._names = names

    def _reopen(self, file: openfiles.File, old: stat_result) -> str:
        """Put the fork's copy of a file in its place. Return why that cannot be used, if so."""
        flags = fcntl(file.fd, F_GETFL)
        is_stale = file.is_watched and file.stamp != openfiles.stamp(old)
        is_database = file.is_watched and self._is_database(file, old, flags)
        try:
            path = file.path if old.st_nlink else f"/proc/self/fd/{self._copy_unnamed(file, old)}"
            replace(file.fd, open_fd(path, flags & _KEPT_FLAGS))
        except OSError:
            openfiles.disable(file.fd)
            return "changed"
        os.lseek(file.fd, file.offset, 0)
        if file.is_watched and _identity(fstat(file.fd)) == _identity(old):
            return "shared"
        if is_database:  # SQLite refuses to write a file whose inode has changed
            return "databases"
        return "changed" if is_stale or (file.locks and not file.lock_again()) else ""

    def _is_database(self, file: openfiles.File, old: stat_result, flags: int) -> bool:
        if not old.st_nlink or file.access == os.O_WRONLY:
            return False
        if old.st_size == 0:
            return bool(flags & os.O_NOFOLLOW) and file.path in self._databases()
        return os.pread(file.fd, len(_SQLITE), 0) == _SQLITE

    def _copy_unnamed(self, file: openfiles.File, old: stat_result) -> int:
        if _identity(old) not in self._unnamed:
            try:
                copy = open_fd(os.path.dirname(file.path), os.O_TMPFILE | os.O_RDWR, 0o600)
            except OSError:
                copy = os.memfd_create("copy")
            self._unnamed[_identity(old)] = copy
            source = open_fd(f"/proc/self/fd/{file.fd}", os.O_RDONLY)
            try:
                while os.sendfile(copy, source, None, 1 << 30):
                    pass
            finally:
                close(source)
        return self._unnamed[_identity(old)]

    def _move_others(self, held: dict[int, stat_result], streams: Streams) -> None:
        pollers, ports = [], []
        paired = {_identity(s) for fd, s in held.items() if _may_be_of_a_pair(fd, s)}
        for fd, status in held.items():
            flags, name = fcntl(fd, F_GETFL), readlink(f"/proc/self/fd/{fd}")
            if _identity(status) in streams.by_old_pipe:
                replace(fd, dup(streams.by_old_pipe[_identity(status)]))
            elif name.startswith("pipe:"):
                self._move_pipe(fd, flags, status, held)
            elif S_ISSOCK(status.st_mode) and not flags & os.O_PATH:
                ports += self._move_socket(fd, flags, status, paired)
            elif name == "anon_inode:[eventpoll]":
                pollers.append((fd, _info(fd)))
            elif name == "anon_inode:[eventfd]" and hasattr(os, "eventfd"):
                info = {row[0]: row[1] for row in _info(fd)}
                semaphore = os.EFD_SEMAPHORE * int(info.get("eventfd-semaphore:", 0))
                count = int(info["eventfd-count:"], 16) & 0xFFFFFFFF
                replace(fd, os.eventfd(count, semaphore | flags & os.O_NONBLOCK))
            else:
                _open_again(fd, name, flags, status)
        for ends in self._pairs.values():
            for fd in ends:
                close(fd)
        for port in ports:
            if not port.bind_again():  # the parent has it, on a network that they share
                self._closed["connections"].add(f"{port.address[0]}:{port.address[1]}")
        for fd, rows in pollers:  # last, since they watch the others
            _poll_again(fd, rows)

    def _move_pipe(
        self, fd: int, flags: int, status: stat_result, held: dict[int, stat_result]
    ) -> None:
        """A pipe within the interpreter is made anew, and empty. Any other leads nowhere."""
        pipe = _identity(status)
        ends = [other for other in held if _identity(held[other]) == pipe]
        if pipe not in self._pairs:
            if len({fcntl(end, F_GETFL) & os.O_ACCMODE for end in ends}) == 1:
                replace(fd, open_fd("/dev/null", flags & os.O_ACCMODE))
                return
            self._pairs[pipe] = os.pipe()
        replace(fd, dup(self._pairs[pipe][flags & os.O_ACCMODE == os.O_WRONLY]))
        fcntl(fd, F_SETFL, flags)

    def _move_socket(
        self, fd: int, flags: int, status: stat_result, paired: set[Identity]
    ) -> list[Port]:
        """A pair is made anew, and a port is bound again. Any other socket has lost its peer."""
        with borrow_socket(fd) as socket:
            kind = socket.type
            port = Port(socket) if socket.family in (_socket.AF_INET, _socket.AF_INET6) else None
        if port and (port.listens or kind == _socket.SOCK_DGRAM or not port.peer):
            replace(fd, open_fd("/dev/null", os.O_RDWR))
            return [port]
        if port:
            self._closed["connections"].add(f"{port.peer[0]}:{port.peer[1]}")
        # The two ends of a pair have inodes that follow each other.
        device, inode = _identity(status)
        first = inode
        while (device, first - 1) in paired:
            first -= 1
        end = (inode - first) % 2
        pair = device, inode - end
        if (device, inode) in paired and (device, inode - end + 1) in paired:
            if pair not in self._pairs:
                self._pairs[pair] = _socket_pair(kind)
            replace(fd, dup(self._pairs[pair][end]))
        else:
            ours, peer = _socket_pair(_socket.SOCK_STREAM)
            close(peer)
            replace(fd, ours)
        fcntl(fd, F_SETFL, flags)
        return []

    def move_maps(self) -> None:
        """Call it once, and last."""
        sharedmaps.move(self._unnamed)
        for copy in self._unnamed.values():
            close(copy)
        paths = self.revoked.changed
        if paths:
            maps = sharedmaps.find()
            self.revoked.maps = [
                m for m in maps if openfiles.main_file(m.path, self._names) in paths
            ]
        for found in self.revoked.maps:
            found.revoke()


def _held() -> dict[int, stat_result]:
    held = {}
    for name in listdir("/proc/self/fd"):
        try:
            if name not in _SHIMS:
                held[int(name)] = fstat(int(name))
        except OSError:
            continue  # the descriptor that listed the others
    return held


def _may_be_of_a_pair(fd: int, status: stat_result) -> bool:
    """Tell whether it is a socket that has a peer, and neither has a name."""
    if not S_ISSOCK(status.st_mode):
        return False
    try:
        with borrow_socket(fd) as socket:
            is_local = socket.family == _socket.AF_UNIX
            return is_local and not socket.getsockname() and not socket.getpeername()
    except OSError:
        return False


def _socket_pair(kind: int) -> tuple[int, int]:
    first, second = _socket.socketpair(_socket.AF_UNIX, kind)
    return first.detach(), second.detach()


def _info(fd: int) -> list[list[str]]:
    return [line.split() for line in openfiles.read_info(fd).splitlines()]


def _open_again(fd: int, name: str, flags: int, status: stat_result) -> None:
    """Open a folder, a device or a FIFO by its name. Disable a terminal, and what has no name."""
    try:
        is_unknown_file = S_ISREG(status.st_mode) and not flags & os.O_PATH
        if name[0] != "/" or name.startswith(("/dev/pts", "/dev/ptmx")) or is_unknown_file:
            raise FileNotFoundError(name)
        replace(fd, open_fd(name, flags & _KEPT_FLAGS | os.O_NONBLOCK | os.O_NOCTTY))
        if not flags & os.O_PATH:
            fcntl(fd, F_SETFL, flags)
    except OSError:
        openfiles.disable(fd)


def _poll_again(fd: int, info: list[list[str]]) -> None:
    """Read lines such as `tfd: 4 events: 19 data: 4`."""
    poller = select.epoll()
    for row in info:
        try:
            if row[0] == "tfd:":
                poller.register(int(row[1]), int(row[3], 16))
        except OSError:
            continue  # it leads nowhere now
    replace(fd, dup(poller.fileno()))
    poller.close()
