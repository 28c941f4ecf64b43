"""Serves the host's requests with IPython."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import IPython
from IPython.core.error import StdinNotImplementedError
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from _kern_shim.compat import ipython_shell
from _kern_shim.core.finish import exit_status
from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.tracebacks import message_of
from _kern_shim.ipython import magics
from _kern_shim.ipython.kernel import Kernel
from _kern_shim.ipython.shell import ZMQInteractiveShell

if TYPE_CHECKING:
    from _kern_shim.compat.hooks import ImportHooks
    from _kern_shim.core.interpreter import Interpreter
    from _kern_shim.core.state import Fields

__builtins__ = BUILTINS

_OLDEST = (7, 21)
_AGE_WARNING = (
    f"kern-kernel: IPython {IPython.__version__} is too old for this kernel, and some of "
    "it may fail. Install IPython 7.21 or newer, or use --shell plain.\n"
)


class IPythonShell:
    name = "ipython"
    version: str = IPython.__version__

    def __init__(self, hooks: ImportHooks, interpreter: Interpreter) -> None:
        self._hooks, self._interpreter = hooks, interpreter
        self._startup_folder = ""  # of start-up code that the next cell is to run first
        self._script: list[str] = []  # its file, once one runs
        self._config, self._config_warning = Config(), ""
        self._is_configured = bool(interpreter.user_settings)
        if interpreter.user_settings:
            self._read_config(interpreter.user_settings)
        self._shell: Any = ZMQInteractiveShell.instance(
            interpreter=interpreter, config=self._config
        )
        self.namespace: dict[str, Any] = self._shell.user_ns
        self._kernel = self._shell.kernel = Kernel(self._shell, interpreter)
        self._age_warning = _AGE_WARNING if IPython.version_info < _OLDEST else ""
        self._takes_cell_id = IPython.version_info >= (8, 3)
        self._takes_cell_meta = "cell_meta" in InteractiveShell.run_cell.__code__.co_varnames
        interpreter.no_input_error = StdinNotImplementedError
        magics.register(self._shell, interpreter)
        ipython_shell.apply(hooks, interpreter, self._shell)

    def _read_config(self, folder: str) -> None:
        from _kern_shim.ipython import startup

        self._config, self._config_warning = startup.read_config(f"{folder}/ipython")

    def adopt_settings(self, folder: str) -> None:
        from _kern_shim.compat import matplotlib_settings

        matplotlib_settings.apply(self._hooks, f"{folder}/matplotlib")
        if not self._is_configured:
            self._read_config(folder)
        self._startup_folder = f"{folder}/ipython"

    def _start_up(self) -> None:
        """This is part of a cell, which can be interrupted and has somewhere to print."""
        from _kern_shim.ipython import startup

        folder, self._startup_folder = self._startup_folder, ""
        self._interpreter.output.stderr.write(self._config_warning)
        if not self._is_configured:
            for part in [self._shell, *self._shell.configurables]:
                part.update_config(self._config)
        startup.run(self._shell, folder)

    def execute(self, code: str, fields: Fields) -> Fields:
        shell, interpreter = self._shell, self._interpreter
        silent = bool(fields.get("silent"))
        options: Fields = {
            "store_history": bool(fields.get("store_history")) and not silent,
            "silent": silent,
        }
        if options["store_history"] and fields.get("count"):
            shell.count_from(fields["count"])
        is_bare = interpreter.output.origin.endswith(b'"metadata":{}}')  # and not worth parsing
        metadata = {} if is_bare else interpreter.output.parent().get("metadata", {})
        if self._takes_cell_id:
            options["cell_id"] = metadata.get("cellId")
        if self._takes_cell_meta:
            options["cell_meta"] = metadata
        if self._age_warning and options["store_history"]:
            interpreter.output.stderr.write(self._age_warning)
            self._age_warning = ""
        shell.shown_error = shell.result_error = None
        try:
            try:
                interpreter.allow_interrupts()
                if self._startup_folder:
                    self._start_up()
                result = shell.run_cell(code, **options)
                error = (
                    result.error_in_exec
                    if result.error_before_exec is None
                    else result.error_before_exec
                )
                error = shell.result_error if error is None else error
                done = (
                    {} if error is None else interpreter.exit.outcome(error) or self._failure(error)
                )
                if error is None and fields.get("user_expressions"):
                    done["user_expressions"] = shell.user_expressions(fields["user_expressions"])
            finally:
                interpreter.interruptible = False
        except BaseException as escaped:
            done = self.report(escaped)
        if payload := shell.payload_manager.read_payload():
            done["payload"] = payload + done.get("payload", [])
            shell.payload_manager.clear_payload()
        return done

    def begin_script(self, source: str, file: str) -> None:
        import linecache

        self._script = [file]
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        if self._startup_folder:
            self._start_up()
        self._shell.events.trigger("pre_execute")

    def show_value(self, value: object) -> None:
        self._shell.displayhook(value)

    def flush_figures(self) -> None:
        self._shell.events.trigger("post_execute")

    def _failure(self, error: BaseException) -> Fields:
        if self._interpreter.loop is not None:
            error = self._interpreter.loop.as_interrupt(error)
        name, message = type(error).__name__, message_of(error)
        shown = self._shell.shown_error
        traceback = (
            shown["traceback"] if shown and shown["ename"] == name else [f"{name}: {message}"]
        )
        described = {"ename": name, "evalue": message, "traceback": traceback}
        return {"error": described, "exit_code": exit_status(error)}

    def report(self, error: BaseException) -> Fields:
        self._shell.showtraceback((type(error), error, error.__traceback__), tb_offset=0)
        return self._failure(error)

    def complete(self, code: str, cursor: int) -> Fields:
        return self._kernel.do_complete(code, cursor)

    def inspect(self, code: str, cursor: int, detail: int) -> Fields:
        reply = self._kernel.do_inspect(code, cursor, detail)
        return {"data": reply["data"]} if reply["found"] else {}

    def is_complete(self, code: str) -> Fields:
        return self._kernel.do_is_complete(code)

    def history(self, query: Fields) -> Fields:
        return {"history": self._shell.history_manager.select(query)}

    def cell_sources(self) -> list[tuple[str, str]]:
        import linecache

        cells = [*self._interpreter.cell_texts, *self._script]
        return [(name, "".join(linecache.getlines(name))) for name in cells]
