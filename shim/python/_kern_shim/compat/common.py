"""The patches that both shells need: to the standard library, and to the `comm` package."""

from __future__ import annotations

import os
import sys

from _kern_shim.compat import globs
from _kern_shim.compat.hooks import replace
from _kern_shim.core.guard import BUILTINS, FOLDER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from _kern_shim.compat.hooks import ImportHooks
    from _kern_shim.core.interpreter import Interpreter
    from _kern_shim.core.output import Output
    from _kern_shim.core.state import Libraries

__builtins__ = BUILTINS


def apply(hooks: ImportHooks, interpreter: Interpreter) -> None:
    hooks.after("builtins", patch_input, interpreter)
    hooks.after("getpass", patch_getpass, interpreter)
    hooks.after("asyncio", patch_asyncio, interpreter)
    for name in ("nest_asyncio", "nest_asyncio2"):
        hooks.after(name, patch_nest_asyncio, interpreter)
    hooks.after("inspect", patch_class_lookup, interpreter)
    hooks.after("multiprocessing.context", patch_start_method)
    hooks.after("multiprocessing.spawn", patch_spawned_workers, interpreter)
    hooks.after("pdb", patch_debugger_interrupts)
    hooks.after("bdb", patch_debugger_steps, "Bdb", interpreter)
    hooks.after("IPython.core.debugger", patch_debugger_steps, "Pdb", interpreter)
    hooks.after("comm", patch_comm_class, interpreter.output)
    hooks.after("glob", globs.patch_glob, interpreter.empty_globs)
    hooks.after("pathlib", globs.patch_path_glob, interpreter.empty_globs)
    hooks.after("traceback", patch_printed_stacks)
    hooks.after("warnings", patch_warning_places)
    hooks.after("wurlitzer", patch_wurlitzer, interpreter.output)
    hooks.after("duckdb", _watch_duckdb)
    interpreter.before_checkpoint = _prepare_checkpoint


def _watch_duckdb(duckdb: Any) -> None:
    from _kern_shim.compat import duckdbs

    duckdbs.patch_connect(duckdb)


def _prepare_checkpoint() -> Libraries:
    from _kern_shim.compat import checkpoints

    return checkpoints.Libraries()


def patch_input(builtins: Any, interpreter: Interpreter) -> None:
    """A cell's stdin is empty, so `input` has to ask the front end.

    Test: input-and-getpass
    """

    def input(prompt: object = "") -> str:
        """Read a line from the front end, which shows `prompt`."""
        from _kern_shim.core import prompts

        return prompts.read_line(interpreter, str(prompt))

    replace(builtins, "input", input)


def patch_getpass(module: Any, interpreter: Interpreter) -> None:
    """A cell has no terminal, so `getpass` has to ask the front end.

    Test: input-and-getpass
    """

    def getpass(
        prompt: str = "Password: ", stream: object = None, *, echo_char: str | None = None
    ) -> str:
        """Read a line from the front end, which hides what is typed."""
        from _kern_shim.core import prompts

        return prompts.ask(interpreter, str(prompt), password=True)

    replace(module, "getpass", getpass)


def patch_asyncio(_asyncio: Any, interpreter: Interpreter) -> None:
    """A cell that imports asyncio expects the kernel's loop to be there.

    Test: async-task-runs-between-cells
    """
    if interpreter.loop is None and not interpreter.is_script:
        from _kern_shim.compat import asyncio_loop

        asyncio_loop.patch_loop_lookup(interpreter.event_loop(), interpreter)


def patch_nest_asyncio(module: Any, interpreter: Interpreter) -> None:
    """In other notebooks it finds the kernel's loop, even if the cell has set one of uvloop's.

    Test: async-loop-or-policy-set-by-a-cell
    """
    from asyncio import BaseEventLoop
    from functools import wraps

    stock = module.apply

    @wraps(stock)
    def apply(*arguments: Any, **options: Any) -> Any:
        ours = interpreter.loop
        if ours and ours.on_main_thread() and not isinstance(ours.chosen, BaseEventLoop):
            ours.make_default()
        return stock(*arguments, **options)

    module.apply = apply


def patch_comm_class(package: Any, output: Output) -> None:
    """The package's own comms send nothing: it leaves that to the kernel.

    Test: widget-state-both-ways
    """

    class Comm(package.base_comm.BaseComm):  # type: ignore[misc]
        """A comm whose other end is in the front end."""

        @property
        def kernel(self) -> Any:
            """Widgets send nothing while this is None."""
            ipython = sys.modules.get("IPython")
            return getattr(ipython and ipython.get_ipython(), "kernel", output)

        def publish_msg(
            self,
            msg_type: str,
            data: Any = None,
            metadata: Any = None,
            buffers: Any = None,
            **keys: Any,
        ) -> None:
            output.comm(
                msg_type, {**keys, "comm_id": self.comm_id, "data": data}, metadata, buffers
            )

    package.create_comm = Comm


def patch_wurlitzer(wurlitzer: Any, output: Output) -> None:
    """It refuses to forward descriptor 1 to a stream of that number, but a cell's bypasses it.

    Test: stream-c-output-forwarded-by-wurlitzer
    """
    checked = wurlitzer.sys_pipes

    def sys_pipes(*arguments: Any, **options: Any) -> Any:
        if sys.stdout is output.stdout and sys.stderr is output.stderr:
            return wurlitzer.pipes(sys.stdout, sys.stderr, *arguments, **options)
        return checked(*arguments, **options)

    sys_pipes.__doc__ = checked.__doc__
    replace(wurlitzer, "sys_pipes", sys_pipes)


def patch_printed_stacks(traceback: Any) -> None:
    """The shim's frames mean nothing to the reader of a printed stack.

    Test: printed-stacks-and-warnings-hide-the-shim
    """
    summary = traceback.StackSummary
    format_all = summary.format

    def format(stack: Any, *arguments: Any, **options: Any) -> Any:
        kept = [frame for frame in stack if not str(frame.filename).startswith(FOLDER)]
        if len(stack) > 1 and stack[1].filename == FOLDER + "__init__.py":
            del kept[:1]  # the line that starts the shim
        stack[:] = kept
        return format_all(stack, *arguments, **options)

    format.__doc__ = format_all.__doc__
    summary.format = format


def patch_warning_places(warnings: Any) -> None:
    """A `stacklevel` can end in the shim. Show the nearest line of a cell instead.

    Test: printed-stacks-and-warnings-hide-the-shim
    """
    show = warnings._showwarnmsg

    def show_in_a_cell(warning: Any) -> None:
        if str(warning.filename).startswith(FOLDER):
            warning.filename, warning.lineno = _line_of_a_cell(warning.filename, warning.lineno)
        show(warning)

    warnings._showwarnmsg = show_in_a_cell


def _line_of_a_cell(filename: str, line: int) -> tuple[str, int]:
    """Return the line that called this place in the shim, or else the one that it called."""
    found, passed = (filename, line), False
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        place = frame.f_code.co_filename, frame.f_lineno
        passed = passed or place == (filename, line)
        if frame.f_globals.get("__name__") == "__main__" and place[0] != "<string>":
            found = place
            if passed:
                break
        frame = frame.f_back
    return found


def patch_start_method(context: Any) -> None:
    """Only a forked worker has all that cells defined, and Python 3.14 does not fork unless asked.

    Test: process-default-start-method
    """
    context._default_context._default_context = context._concrete_contexts["fork"]


def patch_spawned_workers(spawn: Any, interpreter: Interpreter) -> None:
    """A spawned worker reads the main script for its definitions, and cells are in no script.

    Test: process-spawned-workers-get-definitions
    """
    get_preparation_data = spawn.get_preparation_data

    def with_definitions(name: str) -> Any:
        from _kern_shim.compat import spawning

        preparation = get_preparation_data(name)
        spawning.add_definitions(preparation, interpreter.shell.cell_sources())
        return preparation

    spawn.get_preparation_data = with_definitions


def patch_debugger_interrupts(pdb: Any) -> None:
    """pdb answers an interrupt with another prompt, so the stop button could never end its cell.

    Test: test_an_interrupt_leaves_the_debugger
    """
    pdb.Pdb._cmdloop = lambda debugger: debugger.cmdloop()


def patch_debugger_steps(module: Any, class_name: str, interpreter: Interpreter) -> None:
    """A step off the end of a cell would stop in the shim.

    Test: input-debugger-steps-off-the-cell
    """
    debugger_class = getattr(module, class_name)
    stop_here = debugger_class.stop_here

    def stop_in_cells(debugger: Any, frame: FrameType) -> Any:
        if not _runs_for_the_shim(frame):
            return stop_here(debugger, frame)
        if not interpreter.interruptible:
            debugger.set_continue()  # it has stepped off the end of the cell
        return False

    debugger_class.stop_here = stop_in_cells


def _runs_for_the_shim(frame: FrameType | None) -> bool:
    """Tell whether the shim is nearer on the stack than a cell or a task is."""
    while frame is not None and frame.f_globals.get("__name__") != "__main__":
        if frame.f_code.co_filename.startswith(FOLDER):
            return True
        frame = frame.f_back
        if frame is not None and frame.f_globals.get("__name__") == "asyncio.events":
            break
    return False


def patch_class_lookup(inspect: Any, interpreter: Interpreter) -> None:
    """`inspect` looks for a class in the file of its module, and the box may have none.

    Test: cell-class-source
    """
    getfile = inspect.getfile

    def getfile_or_cell(object: Any) -> Any:
        if isinstance(object, type) and getattr(object, "__module__", None) == "__main__":
            from _kern_shim.compat.definitions import cell_of_class

            script = getattr(sys.modules.get("__main__"), "__file__", None)
            if not os.path.exists(script or ""):
                cells = interpreter.shell.cell_sources()
                return cell_of_class(object, cells) or getfile(object)
        return getfile(object)

    getfile_or_cell.__doc__ = getfile.__doc__
    replace(inspect, "getfile", getfile_or_cell)
