"""The requests that Jupyter adds for looking at values. The code need not be stopped."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from _kern_shim.core.codec import decode, encode_bundle
from _kern_shim.core.guard import BUILTINS

if TYPE_CHECKING:
    from _kern_shim.compat.tracer import Tracer
    from _kern_shim.core.interpreter import Shell
    from _kern_shim.core.state import Fields

__builtins__ = BUILTINS


class Variables:
    def __init__(self, shell: Shell, tracer: Tracer) -> None:
        self._namespace, self._tracer = shell.namespace, tracer
        self._known: dict[int, Any] = {}  # what the front end can expand, by reference
        self._shells_own: dict[str, Any] = {}
        if shell.name == "ipython":
            ipython = sys.modules["IPython"].get_ipython()
            self._shells_own = ipython.user_ns_hidden
            self._format = ipython.display_formatter.format
        else:
            self._format = vars(shell)["display"].format

    def is_the_shells(self, name: str) -> bool:
        """Tell whether a global is one that no cell has set, such as `In` or `_i3`."""
        if name not in self._shells_own:
            return name == "_" and bool(self._shells_own)  # IPython's, also before any result
        return self._shells_own[name] is self._namespace.get(name)

    def knows(self, reference: object) -> bool:
        return isinstance(reference, int) and reference in self._known

    def forget(self) -> None:
        """Let go of the values, which a cell may be about to delete."""
        self._known = {}

    def _remember(self, variable: Any) -> None:
        self._known[variable.get_variable_reference()] = variable

    def inspect(self, _arguments: Fields) -> Fields:
        variables = [
            self._tracer.variable(name, value, self._remember)
            for name, value in self._namespace.copy().items()
            if isinstance(name, str) and not name.startswith("__") and not self.is_the_shells(name)
        ]
        variables.sort(key=lambda variable: variable.name)
        return {"variables": [variable.get_var_data() for variable in variables]}

    def expand(self, arguments: Fields) -> Fields:
        children = self._known[arguments["variablesReference"]].get_children_variables()
        return {"variables": [child.get_var_data() for child in children]}

    def _scopes(self, frame_id: int | None) -> list[Any]:
        frame = self._tracer.frame(frame_id)
        return [frame.f_locals, frame.f_globals] if frame else [self._namespace]

    def render(self, arguments: Fields) -> Fields:
        """Return a variable as a cell would show it. An unknown name has no forms."""
        name = arguments["variableName"]
        for scope in self._scopes(arguments.get("frameId")):
            if name in scope:
                bundle, metadata = self._format(scope[name])
                return {"data": decode(encode_bundle(bundle)), "metadata": metadata}
        return {"data": {}, "metadata": {}}

    def copy_to_globals(self, arguments: Fields) -> Fields:
        source, target = arguments["srcVariableName"], arguments["dstVariableName"]
        if not str(target).isidentifier():
            raise ValueError(f"{target!r} cannot name a variable")
        for scope in self._scopes(arguments["srcFrameId"]):
            if source in scope:
                self._namespace[target] = value = scope[source]
                return dict(self._tracer.variable(target, value, self._remember).get_var_data())
        raise ValueError(f"that frame has no variable {source!r}")


def modules(arguments: Fields) -> Fields:
    """List the loaded modules that have source, apart from the shim and the debugger."""
    found = []
    for name, module in sorted(sys.modules.copy().items()):
        try:  # an ordinary look-up would load a lazy module
            path = object.__getattribute__(module, "__dict__").get("__file__")
        except AttributeError:
            continue
        is_ours = name.startswith(("_kern_shim", "_pydev", "pydev", "debugpy"))
        if isinstance(path, str) and path.endswith(".py") and not is_ours:
            found.append({"id": name, "name": name, "path": path})
    rest = found[arguments.get("startModule", 0) :]
    return {"modules": rest[: arguments.get("moduleCount") or None], "totalModules": len(found)}
