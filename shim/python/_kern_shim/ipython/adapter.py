"""Serves the host's requests with IPython."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import IPython
from IPython.core.error import StdinNotImplementedError
from traitlets.config import Config

from _kern_shim.finish import exit_status
from _kern_shim.guard import BUILTINS
from _kern_shim.ipython import magics, probes
from _kern_shim.ipython.kernel import Kernel
from _kern_shim.ipython.shell import ZMQInteractiveShell
from _kern_shim.tracebacks import message_of

if TYPE_CHECKING:
    from _kern_shim.session import Fields, Session

__builtins__ = BUILTINS


class IPythonShell:
    name = "ipython"
    version: str = IPython.__version__

    def __init__(self, session: Session) -> None:
        self._session = session
        self._shell: Any = ZMQInteractiveShell.instance(session=session, config=Config())
        self.namespace: dict[str, Any] = self._shell.user_ns
        self._kernel = self._shell.kernel = Kernel(self._shell, session)
        self._takes_cell_id = IPython.version_info >= (8, 3)
        session.no_input_error = StdinNotImplementedError
        magics.register(self._shell, session)
        probes.answer(self._shell, session)
        session.hooks.after("matplotlib", _draw_inline)
        session.hooks.after("pdb", _use_ipython_debugger)
        session.after_resume.append(self._forget_script_thread)

    def execute(self, code: str, fields: Fields) -> Fields:
        shell, session = self._shell, self._session
        silent = bool(fields.get("silent"))
        options = {
            "store_history": bool(fields.get("store_history")) and not silent,
            "silent": silent,
        }
        if options["store_history"] and fields.get("count"):
            shell.count_from(fields["count"])
        if self._takes_cell_id and b'"cellId"' in session.output.origin:
            options["cell_id"] = session.output.parent()["metadata"].get("cellId")
        shell.shown_error = shell.result_error = None
        try:
            try:
                session.allow_interrupts()
                result = shell.run_cell(code, **options)
                error = (
                    result.error_in_exec
                    if result.error_before_exec is None
                    else result.error_before_exec
                )
                error = shell.result_error if error is None else error
                done = {} if error is None else session.exit.outcome(error) or self._failure(error)
                if error is None and fields.get("user_expressions"):
                    done["user_expressions"] = shell.user_expressions(fields["user_expressions"])
            finally:
                session.interruptible = False
        except BaseException as escaped:
            done = self.report(escaped)
        if payload := shell.payload_manager.read_payload():
            done["payload"] = payload + done.get("payload", [])
            shell.payload_manager.clear_payload()
        return done

    def _failure(self, error: BaseException) -> Fields:
        if self._session.loop is not None:
            error = self._session.loop.as_interrupt(error)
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

        cells = list(self._shell.compile._filename_map)
        return [(name, "".join(linecache.getlines(name))) for name in cells]

    def _forget_script_thread(self) -> None:
        """`%%bash` keeps an event loop on a thread, which a checkpoint lacks. It makes another."""
        scripts = dict.get(self._shell.magics_manager.registry, "ScriptMagics")
        if getattr(scripts, "event_loop", None) is not None:
            scripts.event_loop = None  # type: ignore[union-attr]


def _draw_inline(matplotlib: Any) -> None:
    # Not through MPLBACKEND, which would reach child programs that have no notebook to draw in.
    from importlib.util import find_spec

    if not os.environ.get("MPLBACKEND") and find_spec("matplotlib_inline"):
        matplotlib.rcParams["backend"] = "module://matplotlib_inline.backend_inline"


def _use_ipython_debugger(pdb: Any) -> None:
    def set_trace(*, header: str | None = None, **_: object) -> None:
        """Stop here, at IPython's debugger prompt."""
        import sys

        from IPython.core import debugger

        prompt: Any = debugger.InterruptiblePdb()
        if header is not None:
            prompt.message(header)
        prompt.set_trace(sys._getframe(1))

    pdb.set_trace = set_trace
