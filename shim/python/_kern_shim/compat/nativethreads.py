"""Threads that libraries start outside Python. A copy has none of them."""

from __future__ import annotations

import sys
from posix import _exit, getpid, listdir

from _kern_shim.core.checkpoint import fork_sibling
from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__builtins__ = BUILTINS

# The module that shows each library to be in use. None of these can start its workers again.
_CANNOT_RESTART = {
    "polars": "polars",
    "duckdb": "duckdb",
    "numba.np.ufunc.omppool": "numba",
    "numba.np.ufunc.tbbpool": "numba",
    "tensorflow": "tensorflow",
    "jaxlib": "jax",
    "onnxruntime": "onnxruntime",
    "grpc": "grpc",
    "zmq.backend": "zmq",
}
_HARMLESS = {"jemalloc_bg_thd"}
_PT_TLS = 7


def exist(python_threads: list[Any]) -> bool:
    return len(listdir("/proc/self/task")) > max(1, len(python_threads))


def outlast_a_fork() -> bool:
    """Tell whether any thread is left after a fork. OpenBLAS, for one, stops its own for it."""
    if not exist([]):
        return False
    fork_sibling(lambda: _exit(0))
    others = set(listdir("/proc/self/task")) - {str(getpid())}
    return any(_name(f"/proc/self/task/{task}") not in {"", *_HARMLESS} for task in others)


def libraries(python_threads: list[Any]) -> list[str]:
    """Name the libraries whose threads are running, or else those threads that have names."""
    if not exist(python_threads):
        return []
    known = {name for module, name in _CANNOT_RESTART.items() if module in sys.modules}
    if known:
        return sorted(known)
    native = set(listdir("/proc/self/task")) - {str(thread.native_id) for thread in python_threads}
    names = {_name(f"/proc/self/task/{task}") for task in native}
    return sorted(names - _HARMLESS - {_name("/proc/self"), ""})


def _name(task: str) -> str:
    try:
        with open(task + "/comm", errors="replace") as file:
            return file.read().rstrip("\n0123456789-_ ")
    except OSError:
        return ""  # it has ended


def patch_openmp() -> None:
    """GNU OpenMP would wait for ever for its workers. LLVM's and Intel's start new ones.

    It finds its pool in thread-local storage, so resetting that makes it start another.
    `omp_pause_resource_all` would cost each checkpoint, and the copy in many wheels lacks it.

    Test: rollback-then-kmeans
    """
    with open("/proc/self/maps", "rb") as maps:
        if b"/libgomp" not in maps.read():
            return
    import ctypes
    import os
    import struct

    # dl_phdr_info: the base, name, headers and their count, and last the number of its storage.
    info, header = struct.Struct("PPPHQQN"), struct.Struct("IIQQQQQQ")
    loaded = []

    def note(address: int, _size: int, _data: int) -> int:
        loaded.append(info.unpack(ctypes.string_at(address, info.size)))
        return 0

    visitor = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
    libc = ctypes.CDLL(None)
    libc.dl_iterate_phdr(visitor(note), None)
    find_storage = libc["__tls_get_addr"]
    find_storage.restype = ctypes.c_void_p
    for base, name, headers, count, *_, module in loaded:
        path = os.fsdecode(ctypes.string_at(name)) if name else ""
        # conda links this name to LLVM's library.
        if not module or not os.path.basename(os.path.realpath(path)).startswith("libgomp"):
            continue
        library = ctypes.CDLL(path)
        workers = library.omp_get_max_threads()
        storage = find_storage((ctypes.c_size_t * 2)(module, 0))
        table = ctypes.string_at(headers, count * header.size)
        for kind, _, _, image, _, image_size, size, _ in header.iter_unpack(table):
            if kind == _PT_TLS:
                ctypes.memset(storage, 0, size)
                ctypes.memmove(storage, base + image, image_size)
        library.omp_set_num_threads(workers)
