"""Keeps a resumed copy from writing its old view over a file that has changed since the checkpoint.

A checkpoint notes each open file's stamp, position and locks. A rollback takes the locks again,
compares the stamps, and revokes the descriptors of each file that has changed or lost its lock.
"""

from __future__ import annotations

import sys
from _stat import S_ISREG
from _struct import Struct
from errno import EBADF, ENOENT, ESPIPE
from fcntl import F_GETFL, F_SETLK, LOCK_EX, LOCK_NB, LOCK_SH, LOCK_UN, fcntl, flock
from posix import O_ACCMODE, O_PATH, O_RDONLY, O_RDWR, close, fstat, lseek, read, readlink, stat
from posix import open as open_fd
from time import clock_gettime_ns, sleep, time_ns

from _kern_shim.core import sharedmaps
from _kern_shim.core.descriptors import open_descriptors, replace
from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from os import stat_result

    Stamp = tuple[int, ...]
    Lock = tuple[str, bool, int, int]  # kind, whether it is exclusive, start, length

__builtins__ = BUILTINS

# What SQLite and DuckDB keep beside a database. A change to one is a change to the database.
LOGS = ("-wal", ".wal")
_COMPANIONS = (*LOGS, "-journal", "-shm")

_F_OFD_SETLK = 37
_FLOCK = Struct("hhqqi4x")
_FILE_CLOCK = 5  # CLOCK_REALTIME_COARSE
_SECOND = 10**9
_LONGEST_TICK = _SECOND // 100


class Revoked:
    """What a rollback has taken away. A database goes by the path of its main file."""

    def __init__(self) -> None:
        self.changed: set[str] = set()
        self.unlocked: set[str] = set()
        self.exclusive: set[str] = set()  # those that no other process could have had open
        self.descriptors: dict[int, str] = {}  # the path of each
        self.maps: list[sharedmaps.Map] = []

    @property
    def paths(self) -> set[str]:
        return self.changed | self.unlocked


class File:
    def __init__(self, fd: int, status: stat_result) -> None:
        self.fd, self.inode = fd, status.st_ino
        self.access = fcntl(fd, F_GETFL) & O_ACCMODE
        self.offset = lseek(fd, 0, 1)
        self.locks = _locks(fd)
        self.stamp = stamp(status)
        self.path = readlink(f"/proc/self/fd/{fd}")
        self.beside = self._companions()
        self.digest: int | None = None  # of a file that is mapped
        self.is_watched = self.access != O_RDONLY or bool(self.locks)
        self.is_certain = not self.is_watched or _outwait(status.st_ctime_ns)

    def _companions(self) -> list[Stamp | None]:
        return [_stamp_at(self.path + ending) for ending in _COMPANIONS] if self.locks else []

    def has_changed(self) -> bool:
        return self.is_watched and (
            not self.is_certain
            or stamp(fstat(self.fd)) != self.stamp
            or self._companions() != self.beside
            or (self.digest is not None and self.digest != sharedmaps.digest(self.fd))
        )

    def lock_again(self) -> bool:
        """Hold the locks of the checkpoint, and no others. False if another process has one."""
        try:
            # These two kinds belong to the open file, which the original has used since.
            for lock in _locks(self.fd):
                if lock not in self.locks:
                    _set_lock(self.fd, lock, release=True)
            for lock in self.locks:
                _set_lock(self.fd, lock)
        except OSError:
            return False
        return True


class OpenFiles:
    """Made in the original before it forks. It opens none of them: a close would drop its locks."""

    def __init__(self) -> None:
        self._time = clock_gettime_ns(_FILE_CLOCK)
        self.files: list[File] = []
        for fd, status in open_descriptors():
            try:
                if S_ISREG(status.st_mode):
                    self.files.append(File(fd, status))
            except OSError as error:
                if error.errno not in (EBADF, ENOENT, ESPIPE):  # just closed, or really a stream
                    raise
        mappable = [file for file in self.files if file.access == O_RDWR]
        if mappable and "mmap" in sys.modules:
            mapped = {found.path for found in sharedmaps.find() if not found.is_index}
            for file in mappable:
                if file.path in mapped:
                    file.digest = sharedmaps.watch(file.fd)

    def restore(self) -> Revoked:
        """Run in the resumed copy, before any code of a cell."""
        revoked = Revoked()
        # A library may close its files at a fork, as matplotlib does with its fonts.
        still_open = {(fd, status.st_ino) for fd, status in open_descriptors()}
        self.files = [file for file in self.files if (file.fd, file.inode) in still_open]
        maps = sharedmaps.find()
        names = {file.path for file in self.files}
        # Locks come first, so that nothing changes after it has been compared.
        for file in self.files:
            if not file.lock_again():
                revoked.unlocked.add(main_file(file.path, names))
            elif any(exclusive for _, exclusive, _, _ in file.locks):
                revoked.exclusive.add(file.path)
        revoked.changed.update(main_file(f.path, names) for f in self.files if f.has_changed())
        for path in {found.path for found in maps} - names:
            now = _stamp_at(path)
            if now is None or now[0] >= self._time:
                revoked.changed.add(main_file(path, names))

        paths = revoked.paths
        revoked.maps = [found for found in maps if main_file(found.path, names) in paths]
        for found in revoked.maps:
            found.revoke()
        for file in self.files:
            lseek(file.fd, file.offset, 0)
            if file.is_watched and main_file(file.path, names) in paths:
                _revoke(file)
                revoked.descriptors[file.fd] = file.path
        return revoked


def _revoke(file: File) -> None:
    for lock in file.locks:
        _set_lock(file.fd, lock, release=True)  # other copies share the open file
    disable(file.fd)


def disable(fd: int) -> None:
    """Make each read, write and lock fail, and keep the number from going to another file.

    The stand-in is not empty, because SQLite deletes by name a journal that it finds empty.
    """
    replace(fd, open_fd("/proc/self/exe", O_PATH))


def main_file(path: str, open_paths: set[str]) -> str:
    path = path.removesuffix(" (deleted)")
    stems = (path.removesuffix(ending) for ending in _COMPANIONS if path.endswith(ending))
    return next((stem for stem in stems if stem in open_paths), path)


def stamp(status: stat_result) -> Stamp:
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def _stamp_at(path: str) -> Stamp | None:
    try:
        return stamp(stat(path))
    except OSError:
        return None


def dividing_time() -> int:
    """Return a file time that is after each earlier write, and after no later one."""
    now = time_ns()
    while 0 <= now - clock_gettime_ns(_FILE_CLOCK) <= 5 * _LONGEST_TICK:
        sleep(0.0005)
    return now


def _outwait(changed: int) -> bool:
    """Wait until a further write would get a later time. False if that would take seconds."""
    if changed % _SECOND == 0:
        return clock_gettime_ns(_FILE_CLOCK) - changed > 2 * _SECOND
    while 0 <= changed - clock_gettime_ns(_FILE_CLOCK) <= _LONGEST_TICK:
        sleep(0.0005)
    return True


def read_info(fd: int) -> str:
    info, text = open_fd(f"/proc/self/fdinfo/{fd}", O_RDONLY), b""
    try:
        while more := read(info, 1 << 16):
            text += more
    finally:
        close(info)
    return text.decode()


def _locks(fd: int) -> list[Lock]:
    """Read lines such as `lock: 1: POSIX ADVISORY WRITE 7 fe:00:12 0 EOF`."""
    rows = [line.split() for line in read_info(fd).splitlines() if line.startswith("lock:")]
    return [
        (kind, mode == "WRITE", int(start), 0 if end == "EOF" else int(end) - int(start) + 1)
        for _, _, kind, _, mode, *_, start, end in rows
        if kind in ("POSIX", "FLOCK", "OFDLCK")
    ]


def _set_lock(fd: int, lock: Lock, release: bool = False) -> None:
    kind, exclusive, start, length = lock
    if kind == "FLOCK":
        flock(fd, LOCK_UN if release else LOCK_NB | (LOCK_EX if exclusive else LOCK_SH))
    else:
        mode = 2 if release else int(exclusive)  # F_UNLCK, F_WRLCK or F_RDLCK
        command = F_SETLK if kind == "POSIX" else _F_OFD_SETLK
        fcntl(fd, command, _FLOCK.pack(mode, 0, start, length, 0))
