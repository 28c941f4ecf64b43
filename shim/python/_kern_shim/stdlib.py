"""Fits the standard library to cells, in both shells, module by module as it is imported."""

from __future__ import annotations

import builtins
import os
import sys

from _kern_shim.guard import BUILTINS, FOLDER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from _kern_shim.session import Session

__builtins__ = BUILTINS


def adapt(session: Session) -> None:
    def input(prompt: object = "") -> str:
        """Read a line from the front end, which shows `prompt`."""
        from _kern_shim import prompts

        return prompts.read_line(session, str(prompt))

    def getpass(
        prompt: str = "Password: ", stream: object = None, *, echo_char: str | None = None
    ) -> str:
        """Read a line from the front end, which hides what is typed."""
        from _kern_shim import prompts

        return prompts.ask(session, str(prompt), password=True)

    def adopt_comms(module: Any) -> None:
        from _kern_shim import comms

        comms.install(module, session.output)

    input.__module__, input.__qualname__ = "builtins", "input"
    vars(builtins)["input"] = input
    after = session.hooks.after
    after("getpass", lambda module: setattr(module, "getpass", getpass))
    after("asyncio", lambda _: session.event_loop())
    after("inspect", lambda module: _find_classes_in_cells(module, session))
    after("multiprocessing.context", _fork_by_default)
    after("multiprocessing.spawn", lambda module: _send_definitions(module, session))
    after("pdb", _let_interrupts_leave)
    after("bdb", lambda module: _never_stop_in_the_shim(module.Bdb, session))
    after("IPython.core.debugger", lambda module: _never_stop_in_the_shim(module.Pdb, session))
    after("comm", adopt_comms)
    after("traceback", _hide_the_shim_in_stacks)
    after("warnings", _hide_the_shim_in_warnings)


def _hide_the_shim_in_stacks(traceback: Any) -> None:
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


def _hide_the_shim_in_warnings(warnings: Any) -> None:
    """A `stacklevel` that ends in the shim is shown as the nearest line of a cell."""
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


def _fork_by_default(context: Any) -> None:
    """Only a forked worker has what cells defined, and Python 3.14 no longer forks unless asked."""
    context._default_context._default_context = context._concrete_contexts["fork"]


def _send_definitions(spawn: Any, session: Session) -> None:
    get_preparation_data = spawn.get_preparation_data

    def with_definitions(name: str) -> Any:
        from _kern_shim import spawning

        preparation = get_preparation_data(name)
        spawning.add_definitions(preparation, session.shell.cell_sources())
        return preparation

    spawn.get_preparation_data = with_definitions


def _let_interrupts_leave(pdb: Any) -> None:
    """pdb answers an interrupt with another prompt, so the stop button could never end its cell."""
    pdb.Pdb._cmdloop = lambda debugger: debugger.cmdloop()


def _never_stop_in_the_shim(debugger_class: Any, session: Session) -> None:
    stop_here = debugger_class.stop_here

    def stop_in_cells(debugger: Any, frame: FrameType) -> Any:
        if not _runs_for_the_shim(frame):
            return stop_here(debugger, frame)
        if not session.interruptible:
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


def _find_classes_in_cells(inspect: Any, session: Session) -> None:
    """`inspect` looks for a class in the file of its module, and the box may have none."""
    getfile = inspect.getfile

    def getfile_or_cell(object: Any) -> Any:
        if isinstance(object, type) and getattr(object, "__module__", None) == "__main__":
            from _kern_shim.definitions import cell_of_class

            if not os.path.exists(
                getattr(sys.modules.get("__main__"), "__file__", None) or ""
            ) and (name := cell_of_class(object, session.shell.cell_sources())):
                return name
        return getfile(object)

    getfile_or_cell.__doc__ = getfile.__doc__
    inspect.getfile = getfile_or_cell
