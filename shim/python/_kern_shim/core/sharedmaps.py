"""Finds the maps through which memory is written to a file, and cuts them off from it."""

from __future__ import annotations

from posix import fdatasync, fstat, pread

from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS

_DIGEST_UP_TO = 4 << 20
_PROT_NONE, _PROT_READ, _PROT_READ_WRITE, _MAP_PRIVATE_FIXED_ANONYMOUS = 0, 1, 3, 0x32


class Map:
    def __init__(self, line: str) -> None:
        span, *_, self.path = line.rstrip("\n").split(maxsplit=5)
        self.start, self.end = (int(address, 16) for address in span.split("-"))
        self.is_index = self.path.endswith("-shm")  # SQLite's, which even a reader writes to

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

    if ctypes.CDLL(None, use_errno=True)[name](*map(ctypes.c_long, arguments)) == -1:
        raise OSError(ctypes.get_errno(), f"{name} failed")


def find() -> list[Map]:
    """List the writable shared maps, apart from plain shared memory, which no file outlasts."""
    with open("/proc/self/maps", encoding="utf-8", errors="surrogateescape") as lines:
        maps = [Map(line) for line in lines if " rw-s " in line]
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
