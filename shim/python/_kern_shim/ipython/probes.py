"""What libraries look at before they choose rich output, and why each answer is as it is.

- The shell's class is named ZMQInteractiveShell: rich, plotly and many hand-written checks.
- That class comes from a module under `ipykernel.`: plotly.
- The shell is an instance of ipykernel's class: hand-written checks. Ours stands in that module.
- The shell has a `kernel` (kernel.py): pandas. Its `get_parent` and `session`: ipywidgets and
  panel. Its `do_complete` and `do_inspect`: VS Code.
- "IPKernelApp" is a section of the shell's config: older versions of tqdm, and hand-written checks.
- "ipykernel.zmqshell" is in `sys.modules`: tqdm. It gets a placeholder.
- "ipykernel" is there too, and recent: ipywidgets and many more. It gets a placeholder.
- `ipykernel.comm.Comm` can send: bokeh and older widgets.
- `exit` comes from a module of IPython: dill, which then leaves it out of a saved session.
- A cell's file is /tmp/ipykernel_PID/HASH.py (shell.py): the caches of joblib and numba, and
  IPython's own tracebacks.

Where ipykernel is installed, a placeholder turns into the real module when more is asked of it.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from typing import TYPE_CHECKING, Any

from _kern_shim.guard import BUILTINS

if TYPE_CHECKING:
    from _kern_shim.session import Session

__builtins__ = BUILTINS

# The ipykernel whose behaviour the shell follows, for a Python that has none.
_VERSION = {"version_info": (7, 0, 0), "__version__": "7.0.0"}


def answer(shell: Any, session: Session) -> None:
    type(shell).__module__ = "ipykernel.zmqshell"
    shell.exiter.__module__ = "IPython.core.autocall"
    shell.config.IPKernelApp.name = "kern-kernel"
    if "ipykernel" not in sys.modules:
        package = _placeholder("ipykernel", None, {})
        package.zmqshell = _placeholder(
            "ipykernel.zmqshell", package.__path__, {"ZMQInteractiveShell": type(shell)}
        )
    session.hooks.after("ipykernel.comm.comm", _lend_our_comms)
    session.hooks.after("comm", lambda package: _keep_our_comms(package, session))


def _placeholder(name: str, path: list[str] | None, ours: dict[str, Any]) -> Any:
    real = PathFinder.find_spec(name, path)
    loader: Any = real and real.loader
    module = sys.modules[name] = module_from_spec(
        real if real and loader else ModuleSpec(name, None, is_package=True)
    )
    namespace = vars(module)

    def load_on_demand(attribute: str) -> Any:
        if attribute in _VERSION and name == "ipykernel":
            if loader is None:
                return _VERSION[attribute]
            from ipykernel import _version

            return getattr(_version, attribute)
        if loader is not None and not attribute.startswith("_"):
            del namespace["__getattr__"]
            loader.exec_module(module)
            namespace.update(ours)
            return getattr(module, attribute)
        raise AttributeError(f"module {name!r} has no attribute {attribute!r}")

    namespace.update(ours, __getattr__=load_on_demand)
    return module


def _lend_our_comms(module: Any) -> None:
    import comm

    module.BaseComm.publish_msg = comm.create_comm.publish_msg  # type: ignore[attr-defined,unused-ignore]


def _keep_our_comms(package: Any, session: Session) -> None:
    """Importing ipykernel's kernel points the `comm` package at one that is not running."""
    ours = {"create_comm": package.create_comm, "get_comm_manager": package.get_comm_manager}
    session.hooks.after("ipykernel.ipkernel", lambda _: vars(package).update(ours))
