"""Closes the HDF5 files that a rollback has revoked.

HDF5 crashes once a write has failed, and hands a file that is still open to the next open of
its name. So each is closed at once, while its descriptor leads to a scratch file.
"""

from __future__ import annotations

import os
import sys

from _kern_shim.compat.stale import instances
from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.openfiles import disable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

__builtins__ = BUILTINS


def close_revoked(descriptors: dict[int, str]) -> None:
    files = list(_open_files(descriptors))
    scratches = {fd: os.memfd_create("revoked") for fd in {fd for _, own in files for fd in own}}
    for fd, scratch in scratches.items():
        os.dup2(scratch, fd, inheritable=False)
    for file, _ in files:
        file.close()
    for fd, scratch in scratches.items():
        if os.path.exists(f"/proc/self/fd/{fd}") and os.path.sameopenfile(fd, scratch):
            disable(fd)  # some other handle still has it, and must not write there unawares
        os.close(scratch)


def _open_files(descriptors: dict[int, str]) -> Iterator[tuple[Any, list[int]]]:
    """List each library's handles on revoked files, with their descriptors."""
    h5py: Any = sys.modules.get("h5py")
    if hasattr(h5py, "File"):
        # A dataset keeps its file open after the File object has gone.
        kinds = h5py.h5f.OBJ_FILE | h5py.h5f.OBJ_GROUP | h5py.h5f.OBJ_DATASET
        for name in h5py.h5f.get_obj_ids(types=kinds):
            file = h5py.File(h5py.h5i.get_file_id(name))
            if file.driver == "sec2" and file.id.get_vfd_handle() in descriptors:
                yield file, [file.id.get_vfd_handle()]
    for file in instances("tables", "File"):
        if file.isopen and not file.params["DRIVER"] and file.fileno() in descriptors:
            yield file, [file.fileno()]
    for file in instances("netCDF4", "Dataset"):
        if file.parent is None and file.isopen():
            path = os.path.realpath(file.filepath())
            if own := [fd for fd in descriptors if descriptors[fd] == path]:
                yield file, own
