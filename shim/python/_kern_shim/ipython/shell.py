"""IPython's shell, with its output on our frames."""

# mypy: allow-untyped-calls

from __future__ import annotations

import contextlib
import os
import sys
from binascii import crc32
from typing import TYPE_CHECKING, Any

from IPython.core.autocall import ExitAutocall
from IPython.core.compilerop import CachingCompiler
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from traitlets import Type, default

from _kern_shim.core.guard import BUILTINS, Pristine
from _kern_shim.core.tracebacks import hide_shim, message_of, without_shim
from _kern_shim.ipython.history import MemoryHistory
from _kern_shim.ipython.publishers import DisplayPublisher, ResultPublisher

if TYPE_CHECKING:
    from _kern_shim.core.interpreter import Interpreter

__builtins__ = BUILTINS

# The toolkits that draw in the front end, and so need no window.
_WINDOWLESS = (None, "inline", "widget", "ipympl", "nbagg", "notebook", "webagg", "asyncio")
_CELL_FOLDER = f"/tmp/ipykernel_{os.getpid()}/"
_MAX_SKIPPED_COUNTS = 1_000_000


class _Exit(ExitAutocall):
    """Lets a bare `exit` work too."""

    _ip: Any

    def __call__(self, code: Any = None, keep_kernel: bool = False) -> None:
        self._ip.interpreter.exit(code, keep_kernel)


class _Compiler(CachingCompiler):
    interpreter: Interpreter  # of the class, since IPython makes another for each .ipy file

    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        """Name a cell as ipykernel does. compat/ipython_shell.py says who looks."""
        name = f"{_CELL_FOLDER}{crc32(raw_code.encode('utf-8', 'surrogatepass'))}.py"
        return self.interpreter.note_cell(name, raw_code)


class ZMQInteractiveShell(InteractiveShell):
    """The shell of a notebook. compat/ipython_shell.py says why it has this name."""

    compiler_class = Type(_Compiler)
    displayhook_class = Type(ResultPublisher)
    display_pub_class = Type(DisplayPublisher)
    compile: Any
    displayhook: Any
    history_manager: Any
    payload_manager: Any

    def __init__(self, interpreter: Interpreter, **options: Any) -> None:
        self.interpreter = _Compiler.interpreter = interpreter
        self.kernel: Any = None
        self.cells: list[str] = []  # those that are running, outermost first
        self.shown_error: dict[str, Any] | None = None
        self.result_error: BaseException | None = None  # raised by the repr of the cell's value
        super().__init__(**options)
        self.autoindent = False
        self.loop_runner = self._run_on_the_loop

    @default("exiter")
    def _default_exiter(self) -> ExitAutocall:
        return _Exit(self)

    def init_virtualenv(self) -> None:
        """The interpreter is the user's own, so it is in their environment already."""

    def init_environment(self) -> None:
        colour = {"TERM": "xterm-color", "CLICOLOR": "1", "CLICOLOR_FORCE": "1", "FORCE_COLOR": "1"}
        os.environ.update(colour, PAGER="cat", GIT_PAGER="cat")

    def init_history(self) -> None:
        self.history_manager = MemoryHistory(
            shell=self, parent=self, enabled=False, hist_file=":memory:"
        )
        self.configurables.append(self.history_manager)

    def init_hooks(self) -> None:
        super().init_hooks()
        self.set_hook("show_in_pager", _page, 99)

    def _tee(self, channel: str) -> Any:
        """IPython would keep every write for ever, for `%notebook`, until memory runs out."""
        return contextlib.nullcontext()

    def count_from(self, count: int) -> None:
        """Take the host's count, which also moves for cells that never reach this interpreter."""
        if self.execution_count != count:  # setting a trait is slow
            self.execution_count = count
        history = self.history_manager
        if 0 < (skipped := count - len(history.input_hist_raw)) < _MAX_SKIPPED_COUNTS:
            history.input_hist_raw += [""] * skipped
            history.input_hist_parsed += [""] * skipped

    def run_cell(self, raw_cell: str, *arguments: Any, **options: Any) -> Any:
        self.user_global_ns.setdefault("__builtins__", sys.modules.get("builtins"))
        try:
            self.cells.append(raw_cell)
            return super().run_cell(raw_cell, *arguments, **options)
        finally:
            del self.cells[-1:]

    def _run_on_the_loop(self, cell: Any) -> Any:
        return self.interpreter.event_loop().run(cell)

    def showtraceback(self, exc_tuple: Any = None, *arguments: Any, **options: Any) -> None:
        error = (exc_tuple or sys.exc_info())[1]
        if not isinstance(error, BaseException):
            return super().showtraceback(exc_tuple, *arguments, **options)
        if self.interpreter.exit.is_quiet(error):
            return None
        if self.interpreter.loop is not None:
            error = self.interpreter.loop.as_interrupt(error)
        if self.displayhook.formatting:
            self.result_error = error
        traceback = without_shim(exc_tuple[2]) if exc_tuple else None
        hide_shim(error)
        details = type(error), error, traceback or error.__traceback__
        with Pristine() if not self.call_pdb else contextlib.nullcontext():
            if _involves_a_group(error):
                self._show_as_python_does(*details)
            else:
                super().showtraceback(details, *arguments, **options)
        return None

    def _show_as_python_does(
        self, kind: type[BaseException], error: BaseException, traceback: Any
    ) -> None:
        """IPython prints exception groups on stderr, where a front end does not see an error."""
        from traceback import format_exception

        self._get_exc_info((kind, error, traceback))  # for %debug
        if traceback is not None and traceback.tb_frame.f_code.co_name == "run_code":
            traceback = traceback.tb_next
        self._showtraceback(
            kind, error, "".join(format_exception(kind, error, traceback)).splitlines()
        )

    def _showtraceback(self, etype: Any, evalue: Any, stb: Any) -> None:
        from _kern_shim.core import importnotes

        lines = [stb] if isinstance(stb, str) else [str(line) for line in stb]
        lines += importnotes.explain(evalue, self.interpreter.settings.get("deps", ""))
        self.shown_error = {
            "ename": etype.__name__,
            "evalue": message_of(evalue),
            "traceback": lines,
        }
        self.interpreter.output.error(self.shown_error)

    def system(self, cmd: str) -> None:
        """Run a shell command, on a pty if the box has one. Its status goes to `_exit_code`."""
        from _kern_shim.core import commands

        if cmd.rstrip().endswith("&"):
            raise OSError("Background processes not supported.")
        status = commands.run(self.var_expand(cmd, depth=1), self.interpreter, terminal=True)
        self.user_ns["_exit_code"] = status
        if status and getattr(self, "system_raise_on_error", False):
            from subprocess import CalledProcessError

            raise CalledProcessError(status, cmd)

    system_piped = system

    def enable_gui(self, gui: str | None = None) -> None:
        if gui not in _WINDOWLESS:
            raise UsageError(
                f"{gui} opens windows, and the sandbox has no display. Use inline or widget."
            )
        self.active_eventloop = gui

    def set_next_input(self, s: str, replace: bool = False) -> None:
        self.payload_manager.write_payload(
            {"source": "set_next_input", "text": s, "replace": replace}
        )

    def ask_exit(self) -> None:
        self.payload_manager.write_payload({"source": "ask_exit", "keepkernel": False})

    def get_parent(self) -> dict[str, Any]:
        return self.interpreter.output.parent()

    parent_header = property(get_parent)

    def set_parent(self, parent: dict[str, Any]) -> None:
        self.interpreter.output.return_to(parent)

    def atexit_operations(self) -> None:
        """There is no history to save, and temporary files go with the box."""


def _page(shell: Any, data: Any, start: int = 0, screen_lines: int = 0) -> None:
    bundle = data if isinstance(data, dict) else {"text/plain": data}
    shell.payload_manager.write_payload({"source": "page", "data": bundle, "start": max(0, start)})


def _involves_a_group(error: BaseException | None) -> bool:
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, BUILTINS.get("BaseExceptionGroup", ())):
            return True
        seen.add(id(error))
        error = error.__context__
    return False
