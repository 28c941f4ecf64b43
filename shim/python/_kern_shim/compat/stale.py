"""After a rollback, tells objects that their file was revoked or that their child was ended."""

from __future__ import annotations

import gc
import os
import sys
from _io import FileIO

from _kern_shim.core import sharedmaps
from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.openfiles import LOGS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from _kern_shim.core.openfiles import Revoked

__builtins__ = BUILTINS

_MODULES: dict[str, Any] = sys.modules
_KILLED = -9


def instances(module: str, name: str) -> list[Any]:
    """Search memory, which is why only a copy that needs it does so."""
    kind = getattr(_MODULES.get(module), name, None)
    if not isinstance(kind, type):
        return []
    found = gc.get_objects()
    if not kind.__flags__ & (1 << 14):  # the collector knows only of what refers to these
        found += [part for whole in found for part in gc.get_referents(whole)]
    return list({id(each): each for each in found if issubclass(type(each), kind)}.values())


def patch_file_objects(revoked: Revoked) -> None:
    """A buffer would accept a write, and the collector would hide the error of its flush.

    Test: test_a_changed_text_file_refuses_the_old_buffer
    """
    for handler in instances("logging", "FileHandler"):
        stream = handler.stream
        if stream and not stream.closed and stream.fileno() in revoked.descriptors:
            handler.stream, handler.mode = None, "a"  # it opens the file again when it needs to
    for file in instances("_io", "FileIO"):
        if not file.closed and file.fileno() in revoked.descriptors:
            FileIO.close(file)
    # A compressor has a buffer of its own.
    for kind in (("gzip", "GzipFile"), ("bz2", "BZ2File"), ("lzma", "LZMAFile")):
        for file in instances(*kind):
            inner = getattr(file, "fileobj", None) or getattr(file, "_fp", None)
            if getattr(inner, "closed", False):
                try:
                    file.close()
                except (OSError, ValueError):
                    continue  # it could not flush, and is closed all the same


def patch_maps(revoked: Revoked) -> None:
    """A write to a revoked map is a crash. Have objects raise an error instead, where they can.

    Test: test_a_changed_map_refuses_writes
    """
    import ctypes

    def is_revoked(address: int) -> bool:
        return any(found.start <= address < found.end for found in revoked.maps)

    for array in instances("numpy", "memmap"):
        if is_revoked(array.ctypes.data):
            array.flags.writeable = False
    # numpy does not pin the map under an array, so closing that one would unmap the array.
    in_use = {id(array._mmap) for array in instances("numpy", "memmap")}
    for view in instances("mmap", "mmap"):
        try:
            address, size = ctypes.addressof(ctypes.c_char.from_buffer(view)), len(view)
            if is_revoked(address) and id(view) not in in_use:
                view.close()
                sharedmaps.reserve(address, size)
        except (BufferError, TypeError, ValueError):
            continue  # it is lent out, read-only or closed


def _paths_of(connection: Any) -> set[str]:
    rows = _MODULES["_sqlite3"].Cursor(connection).execute("PRAGMA database_list").fetchall()
    return {os.fsdecode(row[2]) for row in rows}


def sqlite_paths() -> set[str]:
    paths: set[str] = set()
    for connection in instances("_sqlite3", "Connection"):
        try:
            paths |= _paths_of(connection)
        except _MODULES["_sqlite3"].Error:
            continue  # it is closed, or belongs to a thread that is lost
    return paths


def patch_sqlite(revoked: Revoked) -> None:
    """Connections to one file share their locks and index, so a new one needs the old ones closed.

    Test: test_a_changed_database_is_closed_and_can_be_opened_again
    """
    sqlite = _MODULES.get("_sqlite3")
    for connection in instances("_sqlite3", "Connection"):
        assert sqlite
        try:
            if revoked.paths.isdisjoint(_paths_of(connection)):
                continue
        except sqlite.ProgrammingError:
            continue  # it is closed, or belongs to a thread that is lost
        except sqlite.Error:
            pass  # it tried to read a revoked file
        for cursor in instances("_sqlite3", "Cursor"):
            if cursor.connection is connection:
                sqlite.Cursor.close(cursor)
        sqlite.Connection.close(connection)


def keeping_logs(revoked: Revoked, close_databases: Callable[[], object]) -> None:
    """A database's only user deletes the log by name as it closes, whatever is in it by now."""
    kept = {}
    for log in (path + ending for path in revoked.exclusive & revoked.paths for ending in LOGS):
        if os.path.exists(log):
            kept[log] = f"{log}.kept-{os.urandom(4).hex()}"
            try:
                os.link(log, kept[log])
            except OSError:
                os.rename(log, kept[log])  # the file system has no links
    try:
        close_databases()
    finally:
        for log, other_name in kept.items():
            os.replace(other_name, log)  # does nothing if both names are still the one file's
            if os.path.exists(other_name):
                os.unlink(other_name)


def patch_shelves(since: int) -> set[str]:
    """`dbm.dumb`, which `shelve` may use, keeps no file open, and writes its whole index by name.

    Test: test_a_changed_shelf_is_closed
    """
    closed = set()
    for database in instances("dbm.dumb", "_Database"):
        if getattr(database, "_index", None) is not None and not database._readonly:
            paths = database._datfile, database._dirfile
            if any(os.path.exists(path) and os.stat(path).st_ctime_ns > since for path in paths):
                database._index = None
                closed.add(os.path.abspath(os.fsdecode(database._datfile)))
    return closed


def patch_children(exit_codes: dict[int, int]) -> None:
    """A copy is not the parent of the original's children, and `subprocess` takes that for success.

    Test: test_an_ended_child_does_not_report_success
    """
    for home in ("subprocess", "multiprocessing.popen_fork"):
        for child in instances(home, "Popen"):
            if getattr(child, "returncode", 0) is None:
                child.returncode = exit_codes.get(getattr(child, "pid", 0), _KILLED)
    for transport in instances("asyncio.base_subprocess", "BaseSubprocessTransport"):
        if transport._returncode is None and transport._proc and not transport._loop.is_closed():
            transport._process_exited(transport._proc.returncode)
