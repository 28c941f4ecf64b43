"""Patches a module when something imports it, so that the shim never pays to import it first."""

from __future__ import annotations

import sys

from _kern_shim.core.guard import BUILTINS, has_standard_name, is_standard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__builtins__ = BUILTINS


class ImportHooks:
    """A finder on `sys.meta_path` that finds nothing itself."""

    def __init__(self, warn: Callable[[str], object]) -> None:
        self._warn = warn
        self._patches: dict[str, list[tuple[Callable[..., object], tuple[object, ...]]]] = {}
        self._finding: set[str] = set()
        sys.meta_path.insert(0, self)

    def after(self, name: str, patch: Callable[..., object], *arguments: object) -> None:
        """Call `patch(module, *arguments)` now if the module is loaded, and at each later load.

        A patch that fails costs a warning, and the import goes on.
        """
        self._patches.setdefault(name, []).append((patch, arguments))
        if name in sys.modules:
            self._apply(name, sys.modules[name], patch, arguments)

    def _apply_all(self, name: str, module: object) -> None:
        for patch, arguments in self._patches[name]:
            self._apply(name, module, patch, arguments)

    def _apply(
        self, name: str, module: object, patch: Callable[..., object], arguments: tuple[object, ...]
    ) -> None:
        if _only_shares_the_name(name, module):
            return
        try:
            patch(module, *arguments)
        except Exception as error:
            self._warn(
                f"kern-kernel: {patch.__name__} does not fit this version of {name}, which may "
                f"work less well in cells ({type(error).__name__}: {error})\n"
            )

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # Other wrapping finders ask every finder in turn too, this one included.
        if name not in self._patches or name in self._finding:
            return None
        self._finding.add(name)
        try:
            for finder in sys.meta_path:
                spec: Any = (
                    finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                )
                if spec is not None:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _HookedLoader(
                            spec.loader, lambda module: self._apply_all(name, module)
                        )
                    return spec
        finally:
            self._finding.discard(name)
        return None


class _HookedLoader:
    def __init__(self, loader: Any, loaded: Callable[[Any], None]) -> None:
        self._loader, self._loaded = loader, loaded

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._loaded(module)


def _only_shares_the_name(name: str, module: object) -> bool:
    """Recognise a user's file, such as comm.py. A library is standard, a package or installed."""
    if "." in name or is_standard(module):
        return False
    folder = str(getattr(module, "__file__", "")).rpartition("/")[0]
    is_library = hasattr(module, "__path__") or folder.endswith(("-packages", "/.deps"))
    return not is_library or has_standard_name(name)


def replace(module: Any, name: str, function: Any) -> None:
    """Put `function` in a module under its name, so that picklers refer to it and copy nothing."""
    function.__module__, function.__name__, function.__qualname__ = module.__name__, name, name
    setattr(module, name, function)
