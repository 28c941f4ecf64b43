"""Adjusts a module when something imports it, so that the shim never pays to import it first."""

from __future__ import annotations

import sys

from _kern_shim.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__builtins__ = BUILTINS


class ImportHooks:
    """A finder on `sys.meta_path` that finds nothing itself."""

    def __init__(self) -> None:
        self._hooks: dict[str, list[Callable[[Any], object]]] = {}
        self._finding: set[str] = set()
        sys.meta_path.insert(0, self)

    def after(self, name: str, hook: Callable[[Any], object]) -> None:
        """Call `hook` with the module now if it is loaded, and whenever it is loaded later."""
        self._hooks.setdefault(name, []).append(hook)
        if name in sys.modules:
            hook(sys.modules[name])

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # Other wrapping finders ask every finder in turn too, this one included.
        if name not in self._hooks or name in self._finding:
            return None
        self._finding.add(name)
        try:
            for finder in sys.meta_path:
                spec: Any = (
                    finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                )
                if spec is not None:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _HookedLoader(spec.loader, self._hooks[name])
                    return spec
        finally:
            self._finding.discard(name)
        return None


class _HookedLoader:
    def __init__(self, loader: Any, hooks: list[Callable[[Any], object]]) -> None:
        self._loader, self._hooks = loader, hooks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for hook in self._hooks:
            try:
                hook(module)
            except (AttributeError, ImportError):
                # A workspace file of the same name, or a version that lacks what the hook adjusts.
                continue
