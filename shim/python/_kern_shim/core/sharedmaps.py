"""Finds the maps through which memory is written to a file, and cuts them off from it."""

from __future__ import annotations

import os
from errno import EFAULT
from posix import fdatasync, fstat, pread

from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS

_DIGEST_UP_TO = 4 << 20
_PROT_NONE, _PROT_READ, _PROT_READ_WRITE, _MAP_PRIVATE_FIXED_ANONYMOUS = 0, 1, 3, 0x32
_MAP_SHARED_FIXED, _MAP_PRIVATE_FIXED = 0x11, 0x12
# Each box has file systems of its own here, whose inodes can have the same numbers.
_IN_MEMORY = "/tmp/", "/var/tmp/", "/dev/shm/", "/home/box/"


class Map:
    def __init__(self, line: str) -> None:
        span, self.access, offset, device, inode, self.path = line.rstrip("\n").split(maxsplit=5)
        self.offset = int(offset, 16)
        self.file = os.makedev(*(int(part, 16) for part in device.split(":"))), int(inode)
        self.start, self.end = (int(address, 16) for address in span.split("-"))
        self.is_index = self.path.endswith("-shm")  # SQLite's, which even a reader writes to

    def is_the_parents(self) -> bool:
        """Tell whether a fork has another file at this path, or none."""
        try:
            return self.path.startswith(_IN_MEMORY) or os.stat(self.path).st_ino != self.file[1]
        except OSError:
            return True

    def move_to(self, fd: int) -> None:
        protection = sum(1 << bit for bit in range(3) if self.access[bit] != "-")
        flags = _MAP_SHARED_FIXED if self.access[3] == "s" else _MAP_PRIVATE_FIXED
        _call("mmap", self.start, self.end - self.start, protection, flags, fd, self.offset)

    def save_to(self, fd: int) -> None:
        """Write what can be read of the map to its place in a file."""
        import ctypes

        size = self.end - self.start
        os.ftruncate(fd, max(fstat(fd).st_size, self.offset + size))
        content, done = memoryview((ctypes.c_char * size).from_address(self.start)), 0
        try:
            while done < size:
                done += os.pwrite(fd, content[done:], self.offset + done)
        except OSError as error:
            if error.errno != EFAULT:  # which is past the end of its file
                raise

    def revoke(self) -> None:
        """Make a write fault. SQLite's index becomes private, and its descriptor fails instead."""
        place = self.start, self.end - self.start
        if self.is_index:
            _call("mmap", *place, _PROT_READ_WRITE, _MAP_PRIVATE_FIXED_ANONYMOUS, -1, 0)
        else:
            _call("mprotect", *place, _PROT_READ)


def reserve(address: int, size: int) -> None:
    """Make each use of a closed map's addresses fault, since something may still point there."""
    _call("mmap", address, size, _PROT_NONE, _MAP_PRIVATE_FIXED_ANONYMOUS, -1, 0)


def _call(name: str, *arguments: int) -> None:
    import ctypes

    function = ctypes.CDLL(None, use_errno=True)[name]
    function.restype = ctypes.c_long if name == "mmap" else ctypes.c_int
    if function(*map(ctypes.c_long, arguments)) == -1:
        raise OSError(ctypes.get_errno(), f"{name} failed")


def _lines() -> list[str]:
    with open("/proc/self/maps", encoding="utf-8", errors="surrogateescape") as lines:
        return list(lines)


def has_writable() -> bool:
    return any(" rw-s " in line for line in _lines())


def move(copies: dict[tuple[int, int], int]) -> None:
    """Give a fork its own of each map that another process could change. Code stays shared.

    `copies` has a descriptor for each file with no name that has been copied, and gains more.
    """
    lines = [line for line in _lines() if " /" in line]
    code = {line[line.index(" /") :] for line in lines if "r-xp " in line}
    unwritten = None
    for line in lines:
        if line[line.index(" /") :] in code:
            continue
        found = Map(line)
        is_device = found.path.startswith("/dev/") and not found.path.startswith(
            ("/dev/zero", "/dev/shm/")
        )
        if is_device or not found.is_the_parents():
            continue
        if found.access[3] == "p":
            if not found.path.endswith(" (deleted)"):
                unwritten = _unwritten() if unwritten is None else unwritten
                _move_private(found, found.start in unwritten)
        elif os.path.isfile(found.path):
            fd = os.open(found.path, os.O_RDWR if found.access[1] == "w" else os.O_RDONLY)
            found.move_to(fd)
            os.close(fd)
        else:
            if found.file not in copies:
                copies[found.file] = os.memfd_create("copy")
            found.save_to(copies[found.file])
            found.move_to(copies[found.file])


def _unwritten() -> set[int]:
    """Return where each map starts that has no pages but its file's."""
    starts, start = set(), 0
    with open("/proc/self/smaps", "rb") as lines:
        for line in lines:
            name, value = line.split(maxsplit=2)[:2]
            if not name.endswith(b":"):
                starts.add(start := int(name.split(b"-")[0], 16))
            elif name in (b"Anonymous:", b"Swap:") and value != b"0":
                starts.discard(start)
    return starts


def _move_private(found: Map, is_unwritten: bool) -> None:
    """Map the fork's own file if that has the same content. A copy in memory may not fit."""
    if is_unwritten and os.path.isfile(found.path):
        fd = os.open(found.path, os.O_RDONLY)
    else:
        fd = os.memfd_create("copy")
        found.save_to(fd)
    found.move_to(fd)
    os.close(fd)


def find() -> list[Map]:
    """List the writable shared maps, apart from plain shared memory, which no file outlasts."""
    maps = [Map(line) for line in _lines() if " rw-s " in line]
    return [
        found
        for found in maps
        if found.path.startswith("/")
        and not found.path.startswith("/dev/")
        and not found.path.endswith(" (deleted)")
    ]


def watch(fd: int) -> int | None:
    """Make a write through a map noticeable: only the first to a clean page changes a file's time.

    Return the digest of a small file. A large one is written out, which makes its pages clean.
    """
    if fstat(fd).st_size <= _DIGEST_UP_TO:
        return digest(fd)
    fdatasync(fd)
    return None


def digest(fd: int) -> int:
    return hash(pread(fd, _DIGEST_UP_TO, 0))
