"""Explains an import that failed because of what .deps holds."""

from __future__ import annotations

import sys

from _kern_shim.core.guard import BUILTINS, Pristine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

__builtins__ = BUILTINS

_MAX_NOTES = 3


def explain(error: BaseException, deps: str) -> list[str]:
    """Return the lines to show under `error`. An error that .deps did not cause has none."""
    try:
        modules = _failed_imports(error)
        if not deps or not modules:
            return []
        with Pristine():
            return list(_notes(error, modules, deps))[:_MAX_NOTES]
    except Exception:  # the error itself matters more than its note
        return []


def _failed_imports(error: BaseException) -> set[str]:
    """Return the top-level names of the modules whose import raised `error` or its causes."""
    names, seen = set(), set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        if isinstance(cause, ImportError) and cause.name:
            names.add(cause.name)
        traceback = cause.__traceback__
        while traceback is not None:
            if traceback.tb_frame.f_code.co_name == "<module>":
                names.add(str(traceback.tb_frame.f_globals.get("__name__")))
            traceback = traceback.tb_next
        cause = cause.__cause__ or cause.__context__
    return {name.partition(".")[0] for name in names} - {"__main__"}


def _notes(error: BaseException, failed: set[str], deps: str) -> Iterator[str]:
    import os
    import re

    if not os.path.isdir(deps):
        return
    from _kern_shim.core import distributions

    added = distributions.find([deps])
    folders = [path for path in sys.path if str(path).endswith(("site-packages", "dist-packages"))]
    installed = distributions.find(folders) if added else {}
    suspects = set(failed)
    if isinstance(error, ModuleNotFoundError) and error.name:
        suspects = {error.name.partition(".")[0]}
    elif any(_is_below(name, [deps, *folders]) for name in failed):
        # A library may have met the wrong version of another, or may report that one's error.
        failed = failed | set(re.findall(r"\w+", str(error)))
        suspects = failed | sys.modules.keys()
    for name, package in added.items():
        modules, hidden = package.modules(), installed.get(name)
        if (other := package.other_python()) and modules & failed:
            yield (
                f"[kern-kernel: {name} {package.version} in {deps} was built for {other}, and "
                f"this is Python {sys.version_info[0]}.{sys.version_info[1]}. Delete .deps and "
                "install its packages again, or go back to that interpreter with --python.]"
            )
        elif hidden and hidden.version != package.version and modules & suspects:
            yield (
                f"[kern-kernel: {name} {package.version} in {deps} hides the {name} "
                f"{hidden.version} that is installed for this Python. To use that one, run "
                f"`%pip uninstall -y {name}` or delete .deps, and restart the kernel.]"
            )


def _is_below(module: str, folders: list[str]) -> bool:
    from importlib.machinery import PathFinder

    return PathFinder.find_spec(module, folders) is not None
