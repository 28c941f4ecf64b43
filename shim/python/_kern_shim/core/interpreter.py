"""The conversation with the host: takes each request to the shell, and answers it exactly once."""

from __future__ import annotations

import os
import sys
from _signal import SIGINT, default_int_handler, getsignal, signal  # type: ignore[import-not-found,unused-ignore]
from posix import _exit

from _kern_shim.core import finish, guard, paths, streams, wire
from _kern_shim.core.codec import decode, encode
from _kern_shim.core.state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, NoReturn, Protocol

    from _kern_shim.core.eventloop import EventLoop
    from _kern_shim.core.state import Fields
    from _kern_shim.core.tools import Tools

    class Shell(Protocol):
        """Each method returns the fields of the request's `done`."""

        name: str
        version: str
        namespace: dict[str, Any]  # the globals of cells

        def adopt_settings(self, folder: str) -> None: ...
        def execute(self, code: str, fields: Fields) -> Fields: ...
        def begin_script(self, source: str, file: str) -> None: ...
        def show_value(self, value: object) -> None: ...
        def flush_figures(self) -> None: ...
        def complete(self, code: str, cursor: int) -> Fields: ...
        def inspect(self, code: str, cursor: int, detail: int) -> Fields: ...
        def is_complete(self, code: str) -> Fields: ...
        def history(self, query: Fields) -> Fields: ...
        def report(self, error: BaseException) -> Fields:
            """Show an exception, and return the fields of a cell that it failed."""

        def cell_sources(self) -> list[tuple[str, str]]:
            """Return the file name and the source of each cell so far."""


__builtins__ = guard.BUILTINS

# A loop that a cell has broken fails each time it runs. It then rests until the next request.
_MAX_IDLE_ERRORS = 10
# With the grant `settings`, this variable names the folder that holds them.
_SETTINGS = "KERN_SETTINGS"


class Interpreter(State):
    """The request loop. Creating it takes over the process's descriptors, and waits for `start`."""

    shell: Shell  # set by `serve`

    def __init__(self) -> None:
        super().__init__()
        self.exit = finish.Exit(self)
        self.loop: EventLoop | None = None  # made when asyncio is imported
        self.is_script = False  # whether a whole file has begun to run
        self._tools: Tools | None = None  # made when a cell first has some
        self._missed_interrupt = False
        self._is_spare = True  # until the first cell
        self._script = ""  # the file that the latest script's cells came from
        self._granted_variables: set[str] = set()  # those that have been set
        self.user_settings = os.environ.get(_SETTINGS)  # their folder, until the shell has them
        self._idle_errors = 0  # since the last request
        self._on_sigint = self._interrupt
        signal(SIGINT, self._on_sigint)
        os.register_at_fork(after_in_child=self._forked)
        os.environ.setdefault("PYTHONUNBUFFERED", "1")
        sys.path[:] = [entry for entry in sys.path if f"{entry}/_kern_shim/" != guard.FOLDER]
        sys.argv[:] = [""]
        self.handlers: dict[int, Callable[[Fields, list[bytes]], Fields | None]] = {
            wire.EXECUTE: self._execute,
            wire.COMPLETE: lambda f, _: self._query(
                self.shell.complete, f.get("code", ""), f.get("cursor_pos", 0)
            ),
            wire.INSPECT: lambda f, _: self._query(
                self.shell.inspect,
                f.get("code", ""),
                f.get("cursor_pos", 0),
                f.get("detail_level", 0),
            ),
            wire.IS_COMPLETE: lambda f, _: self._query(self.shell.is_complete, f.get("code", "")),
            wire.HISTORY: lambda f, _: self._query(self.shell.history, f),
            wire.COMM_IN: self._comm,
            wire.CHECKPOINT: self._checkpoint,
            wire.FORK: self._fork,
            wire.SHUTDOWN: lambda *_: self.shut_down(),
        }
        kind, self._start_request, parts = self._next_request()
        if kind != wire.START:
            _exit(0)
        self.settings = decode(parts[0])
        if self.settings.get("deps"):
            paths.add_deps(self.settings["deps"], self.pth_files)
        if not self.settings.get("network"):
            os.environ.setdefault("PIP_RETRIES", "0")

    def serve(self, shell: Shell, template: Fields | None = None) -> NoReturn:
        """Say `hello`, and answer requests with `shell` until the host ends the process."""
        self.shell = shell
        self._first_path = list(sys.path)
        hello = {
            "version": sys.version.split()[0],
            "shell": shell.name,
            "shell_version": shell.version,
            "debugger": any(os.access(f"{entry}/debugpy", os.F_OK) for entry in sys.path if entry),
            "template": template,
        }
        self.wire.send(wire.pack(wire.HELLO, self._start_request, (encode(hello),)))
        escaped = None
        while True:
            try:
                if escaped is not None:
                    self._recover(escaped)
                    escaped = None
                self._serve_requests()
            except BaseException as error:
                # A cell's signal handler can raise at any point, also between cells.
                self.interruptible = False
                escaped = error

    def _serve_requests(self) -> None:
        while True:
            kind, self.request, parts = self._next_request()
            self._answer(self.handlers[kind](decode(parts[0]), parts))

    def _recover(self, error: BaseException) -> None:
        try:
            fields = self.shell.report(error)
        except BaseException:
            name = type(error).__name__
            fields = {"error": {"ename": name, "evalue": "", "traceback": [name]}, "exit_code": 1}
        if self.request:
            self._answer(fields)
        else:
            self._idle_errors += 1
            self.output.release()

    def _answer(self, fields: Fields | None) -> None:
        if not self.wire.attached:
            # A forked child ran to the end of the cell.
            self.output.stdout.flush()
            self.output.stderr.flush()
            _exit(fields.get("exit_code", 0) if fields else 0)
        if getsignal(SIGINT) is not self._on_sigint:
            signal(SIGINT, self._on_sigint)
        self.cell = {}
        if self.debugger is not None:
            self.debugger.after_request()
        with self.wire.send_lock:
            pieces = self.output.done(self.request, fields)
            self.request = 0
            self.wire.send(pieces)
        self._idle_errors = 0
        streams.reopen_closed()

    def _next_request(self) -> wire.Frame:
        connection = self.wire
        while True:
            loop = self.loop if self._idle_errors < _MAX_IDLE_ERRORS else None
            if loop is not None:
                loop.run_while_idle()
            with connection.receive_lock:
                if not connection.requests:
                    connection.receive(wait=loop is None)
                if connection.requests:
                    return connection.requests.pop(0)

    def event_loop(self) -> EventLoop:
        if self.loop is None:
            # Importing asyncio comes back here through its patch, so it has to go first.
            import asyncio  # noqa: F401

            from _kern_shim.core.eventloop import EventLoop

            self.loop = self.loop or EventLoop(self, self.serve_comms)
        return self.loop

    def _interrupt(self, _signal: int, _frame: FrameType | None) -> None:
        if self.interruptible:
            if self.loop is None or not self.loop.cancel_cell():
                raise KeyboardInterrupt
        else:
            self._missed_interrupt = True
            if self.loop is not None and self.loop.is_holding_up_a_request():
                raise KeyboardInterrupt

    def allow_interrupts(self) -> None:
        """Let SIGINT raise until `interruptible` is cleared. Raise for one that came early."""
        self.interruptible = True
        if self._missed_interrupt:
            self._missed_interrupt = False
            self.wire.poll()
        if self.wire.interrupted == self.request:
            self.interruptible = False
            raise KeyboardInterrupt

    def receive_whole(self) -> None:
        """File what has arrived, from any thread. An interrupt waits, or it would cut a frame."""
        if self.on_main_thread() and self.interruptible:
            self._missed_interrupt = self.interruptible = False
            try:
                self.wire.poll()
            finally:
                self.interruptible = True
            if self._missed_interrupt:
                self._missed_interrupt = False
                self._interrupt(SIGINT, None)
        else:
            self.wire.poll()
        if self.loop is not None and self.wire.requests:
            self.loop.wake()

    def _forked(self) -> None:
        self.wire.detach()
        self.output.forked()
        if getsignal(SIGINT) is self._on_sigint and self.interruptible:
            signal(SIGINT, default_int_handler)

    def _execute(self, fields: Fields, parts: list[bytes]) -> Fields:
        if fields.get("closing"):
            return {}  # only `sys.exit` gives Python an exit code, and its cell has told of that
        self.cell = fields
        output = self.output
        output.begin(self.request, parts[2] if len(parts) > 2 else b"")
        if self._is_spare:
            self._is_spare = False
            if self.settings.get("deps"):  # packages may have come while this one waited
                paths.read_pth_files(self.settings["deps"], self.pth_files)
        if fields.get("network"):
            self.settings["network"] = True
        for name, value in fields.get("env", {}).items():
            if name not in self._granted_variables:
                self._granted_variables.add(name)
                if name == _SETTINGS and name not in os.environ:
                    self.user_settings = value
                os.environ[name] = value
        if self.user_settings:
            self.shell.adopt_settings(self.user_settings)
            self.user_settings = None
        if "tools" in fields:
            if self._tools is None:
                from _kern_shim.core.tools import Tools

                self._tools = Tools(self, self.receive_whole)
            self._tools.define(fields["tools"], self.shell.namespace)
        if fields.get("file") and fields["file"] != self._script:
            self._script = fields["file"]
            paths.name_script(self._script, self.shell.namespace)
        code = parts[1].decode("utf-8", "replace")
        done = self._run_script(code) if fields.get("script") else self.shell.execute(code, fields)
        if "error" in done or self.empty_globs:
            self._add_clues(done)
        if "matplotlib.pyplot" in sys.modules and not fields.get("notebook") and self.wire.attached:
            self._interruptibly(self.figures().show_open)
        if (fields.get("last") or fields.get("script")) and self.wire.attached:
            self._interruptibly(lambda: finish.end_script(wait_for_threads=True))
        output.flush_replacements()
        return done

    def _interruptibly(self, step: Callable[[], object]) -> None:
        try:
            self.interruptible = True
            step()
        finally:
            self.interruptible = False

    def _run_script(self, source: str) -> Fields:
        from _kern_shim.core import script

        shell = self.shell
        code = script.compile_file(source, self._script)
        if code is None:
            return shell.execute(source, self.cell)
        self.is_script, self.loop, self.no_input_error = True, None, EOFError
        for undo in self.before_script:
            undo()
        self.output.use_original_streams()
        shell.begin_script(source, self._script)
        usual_hook, done = sys.excepthook, {}
        try:
            try:
                self.allow_interrupts()
                signal(SIGINT, default_int_handler)  # asyncio and trio replace only this one
                value = script.run(code, shell.namespace)
                if value is not None and (not self.cell.get("only_rich") or script.is_rich(value)):
                    shell.show_value(value)
            finally:
                self.interruptible = False
                if getsignal(SIGINT) is default_int_handler:
                    signal(SIGINT, self._on_sigint)
        except BaseException as error:
            done = self.exit.outcome(error) or script.fail(error, usual_hook, shell.report)
        self._interruptibly(shell.flush_figures)
        return done

    def _add_clues(self, done: Fields) -> None:
        error = getattr(sys, "last_value", None)
        if type(error).__name__ != done.get("error", {}).get("ename"):
            error = None
        try:
            with guard.Pristine():
                from _kern_shim.core import clues

                done["clues"] = clues.gather(error, self.empty_globs, self._first_path)
        except Exception:
            pass  # as when the current folder has gone: the host then goes by the message alone
        self.empty_globs.clear()

    def _query(self, method: Callable[..., Fields], *arguments: object) -> Fields | None:
        """Answer a question about code. It may run a cell's properties, which can fail or hang."""
        try:
            try:
                self.allow_interrupts()
                with guard.Pristine():
                    return method(*arguments)
            finally:
                self.interruptible = False
        except BaseException:
            return None

    def _comm(self, fields: Fields, parts: list[bytes]) -> Fields | None:
        from _kern_shim.core import comms

        if fields.get("only_in_cell"):
            return {"missed": True}
        self.output.hand_over(self.request, parts[3])
        try:
            self.allow_interrupts()
            comms.deliver(self.output, fields, parts)
        finally:
            self.interruptible = False
        return None

    def serve_comms(self) -> None:
        """Serve the comm that the host may send while a cell awaits."""
        from _kern_shim.core import comms

        requests = self.wire.requests
        while requests and requests[0][0] == wire.COMM_IN:
            _, request, parts = requests.pop(0)
            cell = self.output.hand_over(request, parts[3])
            try:
                comms.deliver(self.output, decode(parts[0]), parts)
            except Exception as error:
                self.shell.report(error)
            finally:
                self.output.hand_over(*cell)
                self.wire.send(wire.pack(wire.DONE, request, (b"{}",)))
        if requests and requests[0][0] == wire.SHUTDOWN:
            self.shut_down()

    def _checkpoint(self, _fields: Fields, _parts: list[bytes]) -> Fields:
        from _kern_shim.core import checkpoint

        return checkpoint.uncollected(lambda: checkpoint.take(self))

    def _fork(self, fields: Fields, _parts: list[bytes]) -> Fields:
        if self.template:
            return self.template.fork(fields)
        try:
            from _kern_shim.core import checkpoint, fork
        except ImportError as error:  # of ctypes, which some builds of Python lack
            for fd in self.wire.take_passed():
                os.close(fd)
            return {"error": {"ename": "ImportError", "evalue": str(error), "traceback": []}}
        return checkpoint.uncollected(lambda: fork.of_kernel(self, fields))

    def shut_down(self) -> NoReturn:
        try:
            finish.end_script(wait_for_threads=False)
            self.output.flush_replacements()
        finally:
            _exit(0)
