"""Notes the patterns that a cell searches for, since a hidden folder gives no error there."""

from __future__ import annotations

import os
import sys

from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__builtins__ = BUILTINS

_MOST_PATTERNS = 8  # for one cell


def patch_glob(module: Any, patterns: list[str]) -> None:
    """A glob in a folder that the box does not show finds nothing, and the user is told why.

    Test: test_a_hint_names_the_cause_and_its_cure
    """

    def pattern_of(pathname: Any = "", *_: object, root_dir: Any = None, **__: object) -> Any:
        return os.path.join(root_dir or "", pathname)

    for name in ("glob", "iglob"):
        setattr(module, name, _noting(getattr(module, name), pattern_of, patterns))


def patch_path_glob(pathlib: Any, patterns: list[str]) -> None:
    """As `patch_glob`, for a `Path`.

    Test: test_a_hint_names_the_cause_and_its_cure
    """

    def pattern_of(folder: Any, pattern: Any = "", **_: object) -> Any:
        return os.path.join(folder, pattern)

    for name in ("glob", "rglob"):
        setattr(pathlib.Path, name, _noting(getattr(pathlib.Path, name), pattern_of, patterns))


def _noting(
    search: Callable[..., Any], pattern_of: Callable[..., Any], patterns: list[str]
) -> Callable[..., Any]:
    import contextlib
    import functools

    @functools.wraps(search)
    def noted(*arguments: Any, **options: Any) -> Any:
        found = search(*arguments, **options)
        from_a_cell = sys._getframe(1).f_globals.get("__name__") == "__main__"
        has_matches = isinstance(found, list) and found
        if from_a_cell and not has_matches and len(patterns) < _MOST_PATTERNS:
            with contextlib.suppress(TypeError, ValueError, OSError):
                pattern = os.fsdecode(pattern_of(*arguments, **options))
                if not os.path.exists(pattern) and pattern not in patterns:
                    patterns.append(pattern)
        return found

    return noted
