"""Makes the working folder and the installed packages importable."""

from __future__ import annotations

import os
import sys
from posix import listdir

from _kern_shim.core.guard import BUILTINS, FOLDER, STDLIB

__builtins__ = BUILTINS


def _after_stdlib() -> int:
    """Return the place for the user's folders: before site-packages, as IPython has it."""
    ends = [
        index
        for index, entry in enumerate(sys.path)
        if entry == STDLIB or entry.endswith("/lib-dynload")
    ]
    return ends[-1] + 1 if ends else 0


def _add_for_children(entry: str) -> None:
    entries = [item for item in os.environ.get("PYTHONPATH", "").split(":") if item]
    if entry not in entries:
        os.environ["PYTHONPATH"] = ":".join([entry, *entries])


def add_deps(deps: str, seen: set[str]) -> None:
    """Put the folder that pip fills on the paths of this interpreter and of its children."""
    sys.path.insert(_after_stdlib(), deps)
    _add_for_children(deps)
    _add_for_children(FOLDER + "childsite")
    os.environ.update(KERN_KERNEL_DEPS=deps, _KERN_PYTHON=sys.executable)
    # Python remembers for good that a folder was missing, unless the folder already has a finder.
    machinery = sys.modules["_frozen_importlib_external"]
    sys.path_importer_cache[deps] = machinery.FileFinder(
        deps, *machinery._get_supported_file_loaders()
    )
    read_pth_files(deps, seen)


def read_pth_files(deps: str, seen: set[str]) -> None:
    """Process the `.pth` files in `deps` that are not in `seen`."""
    try:
        names = sorted(name for name in listdir(deps) if name.endswith(".pth") and name not in seen)
    except OSError:
        return
    if not names:
        return
    import site

    known = len(sys.path)
    for name in names:
        seen.add(name)
        site.addpackage(deps, name, None)  # type: ignore[arg-type,unused-ignore]
    if deps in sys.path:
        added, sys.path[known:] = sys.path[known:], []
        place = sys.path.index(deps) + 1
        sys.path[place:place] = added


def add_working_folder() -> None:
    """Let cells import from the current folder, which cannot shadow the standard library."""
    sys.path.insert(_after_stdlib(), "")


def name_script(file: str, namespace: dict[str, object]) -> None:
    """Give the cells that follow what `python FILE` gives a script."""
    namespace["__file__"] = file
    sys.argv[:1] = [file]
    sys.path.insert(0, os.path.normpath(os.path.dirname(file)))
    if not os.path.exists(file):
        # With a spec, multiprocessing does not have its workers read the file.
        namespace["__spec__"] = type(sys.__spec__)("__main__", None)
