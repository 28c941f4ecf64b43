"""The patches that the IPython shell needs, most of all to pass for ipykernel.

What libraries look at before they choose rich output, and why each answer is as it is.

- The shell's class is named ZMQInteractiveShell: rich, plotly and many hand-written checks.
- That class comes from a module under `ipykernel.`: plotly.
- The shell is an instance of ipykernel's class: hand-written checks. Ours stands in that module.
- The shell has a `kernel` (ipython/kernel.py): pandas. Its `get_parent` and `session`:
  ipywidgets and panel. Its `do_complete` and `do_inspect`: VS Code.
- "IPKernelApp" is a section of the shell's config: older versions of tqdm, and hand-written checks.
- "ipykernel.zmqshell" is in `sys.modules`: tqdm. It gets a placeholder.
- "ipykernel" is there too, and recent: ipywidgets and many more. It gets a placeholder.
- `ipykernel.comm.Comm` can send: bokeh and older widgets.
- `exit` comes from a module of IPython: dill, which then leaves it out of a saved session.
- A cell's file is /tmp/ipykernel_PID/HASH.py (ipython/shell.py): the caches of joblib and numba,
  and IPython's own tracebacks.

Where ipykernel is installed, a placeholder turns into the real module when more is asked of it.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING, Any

from _kern_shim.compat.hooks import replace
from _kern_shim.core.guard import BUILTINS

if TYPE_CHECKING:
    from _kern_shim.compat.hooks import ImportHooks
    from _kern_shim.core.interpreter import Interpreter

__builtins__ = BUILTINS

# The ipykernel whose behaviour the shell follows, for a Python that has none.
_VERSION = {"version_info": (7, 0, 0), "__version__": "7.0.0"}


def apply(hooks: ImportHooks, interpreter: Interpreter, shell: Any) -> None:
    patch_notebook_identity(shell)
    hooks.after("ipykernel.comm.comm", patch_ipykernel_comms)
    hooks.after("comm", _note_comm_functions, hooks)
    hooks.after("matplotlib", patch_inline_backend)
    hooks.after("matplotlib.figure", patch_figure_formatting, shell, interpreter)
    hooks.after("traitlets.config.application", patch_application, "Application", shell)
    hooks.after("ipykernel.kernelapp", patch_application, "IPKernelApp", shell)
    hooks.after("pdb", patch_set_trace)
    hooks.after("warnings", patch_exit_advice)
    interpreter.after_resume.append(lambda: patch_script_magics(shell))


def patch_notebook_identity(shell: Any) -> None:
    """Libraries choose rich output only where they find ipykernel, by the signs listed above.

    Test: ipython-looks-like-a-notebook
    """
    type(shell).__module__ = "ipykernel.zmqshell"
    shell.exiter.__module__ = "IPython.core.autocall"
    shell.config.IPKernelApp.name = "kern-kernel"
    if "ipykernel" not in sys.modules:
        package = _placeholder("ipykernel", None, {})
        package.zmqshell = _placeholder(
            "ipykernel.zmqshell", package.__path__, {"ZMQInteractiveShell": type(shell)}
        )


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


def patch_ipykernel_comms(module: Any) -> None:
    """bokeh and older widgets use ipykernel's own Comm, which sends on a socket that is not there.

    Test: test_ipykernel_s_comms_reach_the_host
    """
    import comm

    module.BaseComm.publish_msg = comm.create_comm.publish_msg  # type: ignore[attr-defined,unused-ignore]


def _note_comm_functions(package: Any, hooks: ImportHooks) -> None:
    ours = {"create_comm": package.create_comm, "get_comm_manager": package.get_comm_manager}
    hooks.after("ipykernel.ipkernel", patch_comm_takeover, package, ours)


def patch_comm_takeover(_ipkernel: Any, package: Any, ours: dict[str, Any]) -> None:
    """Importing ipykernel's kernel points the `comm` package at one that is not running.

    Test: test_ipykernel_s_comms_reach_the_host
    """
    vars(package).update(ours)


def patch_exit_advice(warnings: Any) -> None:
    """IPython's advice after `sys.exit` is about a terminal.

    Test: test_sys_exit_gives_no_advice_about_a_terminal
    """
    warnings.filterwarnings("ignore", "To exit: use 'exit'", UserWarning)


def patch_script_magics(shell: Any) -> None:
    """`%%bash` keeps an event loop on a thread, which a checkpoint lacks. Have it make another.

    Test: test_libraries_work_in_both_copies
    """
    scripts: Any = dict.get(shell.magics_manager.registry, "ScriptMagics")
    if getattr(scripts, "event_loop", None) is not None:
        scripts.event_loop = None


def patch_inline_backend(matplotlib: Any) -> None:
    """Figures go to the cell. MPLBACKEND would also reach child programs, which have no cell.

    Test: matplotlib-figure-appears-once
    """
    if not os.environ.get("MPLBACKEND") and find_spec("matplotlib_inline"):
        matplotlib.rcParams["backend"] = "module://matplotlib_inline.backend_inline"


def patch_figure_formatting(module: Any, shell: Any, interpreter: Interpreter) -> None:
    """A figure that the cell has displayed must not be returned again at its end.

    Test: test_open_figures_are_returned_whatever_the_backend
    """
    format_value = shell.display_formatter.format

    def format(value: object, *arguments: Any, **options: Any) -> Any:
        forms = format_value(value, *arguments, **options)
        if issubclass(type(value), module.Figure) and any("image/" in mime for mime in forms[0]):
            interpreter.figures().note_shown(value)
        return forms

    shell.display_formatter.format = format


def patch_application(module: Any, class_name: str, shell: Any) -> None:
    """Notebooks reach their kernel through the application, most often to restart it.

    Test: ipython-application-has-the-kernel
    """
    application = getattr(module, class_name)
    application.kernel, application.shell = shell.kernel, shell
    if class_name == "IPKernelApp":
        application._instance = None  # a bare `Application.instance()` would rule it out


def patch_set_trace(pdb: Any) -> None:
    """`breakpoint()` opens IPython's debugger in other notebooks.

    Test: test_an_interrupt_leaves_the_debugger
    """

    def set_trace(*, header: str | None = None, **_: object) -> None:
        """Stop here, at IPython's debugger prompt."""
        from IPython.core import debugger

        prompt: Any = debugger.InterruptiblePdb()
        if header is not None:
            prompt.message(header)
        prompt.set_trace(sys._getframe(1))

    replace(pdb, "set_trace", set_trace)
