"""Prepares a template: finds what its copies could not use, or must not share."""

from __future__ import annotations

import os
import sys
from _stat import S_ISREG, S_ISSOCK
from fcntl import F_GETFL, fcntl

from _kern_shim.compat import nativethreads, stale
from _kern_shim.core import checkpoint, guard, preload, sharedmaps
from _kern_shim.core.descriptors import borrow_socket, open_descriptors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from _kern_shim.core.state import Fields, State

__builtins__ = guard.BUILTINS

_MODULES: dict[str, Any] = sys.modules
_AF_UNIX = 1
# This many modules from .deps are watched one by one. An installer changes the folder itself.
_FEW = 64
_FOR_IPYTHONS_FIRST_CELL = "IPython.core.logger", "bdb"


def prepare(state: State) -> Fields:
    """Import the modules to preload, and return the `template` of `hello`."""
    deps = state.settings["deps"]
    if "IPython" in _MODULES:
        preload.import_all(_FOR_IPYTHONS_FIRST_CELL)
    if why := _why_unfit([], deps):  # after a `.pth` file or `sitecustomize`
        return {"unfit": "(start-up)", "why": why}
    seeds = _Seeds() if state.settings.get("preload") else None
    for name in state.settings.get("preload", ()):
        before = set(_MODULES)
        try:
            preload.import_all((name,))
        except BaseException as error:
            why = f"only a sandbox's own box can import it ({type(error).__name__})"
        else:
            why = _why_unfit([_file_of(new) for new in _MODULES.keys() - before], deps)
        if why:
            return {"unfit": name, "why": why}
    if seeds:
        state.reseeds += seeds.stop()
    state.reseeds += (patch_temporary_names, patch_openssl)
    return {"sources": _sources(deps)}


def _file_of(module: str) -> str:
    file = getattr(_MODULES.get(module), "__dict__", {}).get("__file__")
    return file if isinstance(file, str) else ""


def _is_installed(file: str, deps: str) -> bool:
    folders = guard.STDLIB + "/", guard.FOLDER, deps + "/"
    return not file.startswith("/") or "-packages/" in file or file.startswith(folders)


def _why_unfit(files: list[str], deps: str) -> str:
    """Say why this can no longer be a template, after an import that loaded those files."""
    if not all(_is_installed(file, deps) for file in files):
        return "its source is not installed, and may change at any time"
    if nativethreads.outlast_a_fork():
        return "it starts threads, which a fork does not keep"
    if checkpoint.ended_children() is not None:
        return "it starts a process, which a fork does not keep"
    if sharedmaps.has_writable():
        return "it maps shared memory, which all boxes would have"
    for fd, status in open_descriptors():
        if S_ISREG(status.st_mode) and fcntl(fd, F_GETFL) & os.O_ACCMODE != os.O_RDONLY:
            return "it keeps a file open for writing"
        if S_ISSOCK(status.st_mode):
            with borrow_socket(fd) as socket:
                if socket.family != _AF_UNIX or socket.getsockname():
                    return "it keeps a socket open"
    return ""


def _sources(deps: str) -> list[str]:
    """List what the host watches, to know when a new interpreter would have other modules."""
    folders = [entry for entry in sys.path if entry.endswith("-packages")]
    folders.append(getattr(_MODULES.get("site"), "USER_SITE", None) or "")
    files = {name: file for name in list(_MODULES) if (file := _file_of(name))}
    from_deps = [file for file in files.values() if file.startswith(deps + "/")]
    packages = [file for name, file in files.items() if "." not in name and "-packages/" in file]
    early = [path for folder in (deps, *folders) for path in _pth_files(folder)]
    early += [file for file in files.values() if not _is_installed(file, deps)]
    paths = sys.executable, *folders, *early[:_FEW], *from_deps[:_FEW], *packages
    return [path for path in paths if path]


def _pth_files(folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".pth")]
    except OSError:
        return []


class _Seeds:
    """Notes the generators that imports seed from the system, which each copy must seed again."""

    def __init__(self) -> None:
        import random

        self._class, self._seed = random.Random, random.Random.seed
        self._from_system: dict[int, Any] = {}  # Python itself sees to that of the module

        def seed(generator: Any, a: Any = None, *arguments: Any, **options: Any) -> None:
            self._from_system.pop(id(generator), None)
            if a is None and not isinstance(generator, random.SystemRandom):
                self._from_system[id(generator)] = generator
            self._seed(generator, a, *arguments, **options)

        self._class.seed = seed  # type: ignore[method-assign,assignment]

    def stop(self) -> list[Callable[[], object]]:
        """Return what seeds them again. A seed that a module chose stays.

        Test: TestEachBoxFromATemplateHasItsOwnRandomNumbers
        """
        self._class.seed = self._seed  # type: ignore[method-assign]
        reseeds: list[Callable[[], object]] = [each.seed for each in self._from_system.values()]
        for bits in stale.instances("numpy.random", "BitGenerator"):
            entropy = getattr(getattr(bits, "_seed_seq", None), "entropy", None)
            if isinstance(entropy, int) and entropy >> 64:
                reseeds.append(lambda bits=bits: bits.__init__())  # type: ignore[misc]
        if hasattr(_MODULES.get("torch"), "default_generator"):
            reseeds.append(_MODULES["torch"].default_generator.seed)
        return reseeds


def patch_temporary_names() -> None:
    """`tempfile` keeps a generator of its own.

    Test: TestEachBoxFromATemplateHasItsOwnRandomNumbers
    """
    if "tempfile" in _MODULES:
        _MODULES["tempfile"]._name_sequence = None


def patch_openssl() -> None:
    """OpenSSL notices a fork by the pid, which two boxes can have in common.

    Test: TestEachBoxFromATemplateHasItsOwnRandomNumbers
    """
    if "_ssl" in _MODULES:
        _MODULES["_ssl"].RAND_add(os.urandom(32), 32)
