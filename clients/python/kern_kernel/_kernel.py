"""A warm interpreter."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING, Literal

from ._calls import OnOutput
from ._errors import SandboxError
from ._links import Fields
from ._results import ExecutionResult
from ._session import INHERIT, Session, check_timeout, code_request

if TYPE_CHECKING:
    from ._sandbox import Sandbox

_LASTING = "own"


class Kernel:
    """An interpreter whose variables last from cell to cell. Get one from `Sandbox.kernel`.

    Any thread may use it. Its cells run one at a time.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        timeout_s: float | None = None,
        language: Literal["python", "node"] = "python",
    ) -> None:
        if timeout_s is not None:
            check_timeout(timeout_s)
        self._sandbox, self._timeout_s, self._language = sandbox, timeout_s, language
        self._session: Session | None = None
        self._id, self._pid = "", 0
        self._why_ended = ""

    def __enter__(self) -> Kernel:
        if self._id:
            raise SandboxError("this Kernel is open already; get another from Sandbox.kernel")
        session = self._sandbox._opened()
        request = {"op": "start_kernel", "language": self._language, "lasting": False}
        with contextlib.suppress(IndexError):
            session.own_kernel.pop()
            request["lasting"] = True
        try:
            self._id = session.links.call(request)["kernel"]
        finally:
            if request["lasting"] and self._id != _LASTING:
                session.own_kernel.append(None)
        self._session, self._pid, self._why_ended = session, os.getpid(), ""
        return self

    def __exit__(self, *exc: object) -> None:
        session, kernel = self._session, self._id
        self._id, self._why_ended = "", "it was closed"
        if session is None or not kernel or self._pid != os.getpid():
            return
        if kernel == _LASTING:
            session.own_kernel.append(None)
        elif session is self._sandbox._session:
            with contextlib.suppress(SandboxError):  # it ends with its sandbox at the latest
                session.links.call({"op": "stop_kernel", "kernel": kernel})

    @property
    def ended(self) -> bool:
        """Whether its variables are gone: by a fault, a crash, or the end of its `with`."""
        is_orphan = self._session is not None and self._session is not self._sandbox._session
        return bool(self._why_ended) or is_orphan

    def run_code(
        self,
        code: str,
        *,
        timeout_s: float | None = None,
        on_stdout: OnOutput | None = INHERIT,
        on_stderr: OnOutput | None = INHERIT,
    ) -> ExecutionResult:
        """Run a cell. Ctrl-C interrupts it, and keeps the variables."""
        return self._run(code_request(code), timeout_s, on_stdout, on_stderr)

    def shell(
        self,
        command: str,
        *,
        timeout_s: float | None = None,
        on_stdout: OnOutput | None = INHERIT,
        on_stderr: OnOutput | None = INHERIT,
    ) -> ExecutionResult:
        """Run a line of bash in this kernel's box. `cd`, variables and jobs last."""
        request = {**code_request(command), "language": "bash"}
        return self._run(request, timeout_s, on_stdout, on_stderr)

    def checkpoint(self, name: str) -> ExecutionResult:
        """Keep a frozen copy of the interpreter. The result's text says what the copy lacks."""
        return self._must({"op": "run", "checkpoint": name})

    def rollback(self, name: str) -> ExecutionResult:
        """Return to a checkpoint. Files stay as they are; the result says which were closed."""
        return self._must({"op": "run", "rollback": name})

    def interrupt(self) -> None:
        """Raise KeyboardInterrupt in the running cell, if there is one."""
        self._open().links.call({"op": "interrupt", "kernel": self._id})

    def restart(self) -> None:
        """Replace the interpreter, also one that has ended. Files are kept."""
        self._open().links.call({"op": "restart", "kernel": self._id})
        self._why_ended = ""

    def _open(self) -> Session:
        if self._session is None:
            raise SandboxError("kernel not started; use `with sandbox.kernel() as kernel:`")
        if not self._id or self._session is not self._sandbox._session:
            raise SandboxError("kernel is dead: it was closed. Open a new one with Sandbox.kernel")
        return self._session

    def _must(self, request: Fields) -> ExecutionResult:
        result = self._run(request, None, None, None)
        if not result.success:
            raise SandboxError(result.error.value if result.error else result.for_model())
        return result

    def _note_end(self) -> None:
        self._why_ended = "an earlier cell ended it"

    def _run(
        self,
        request: Fields,
        timeout_s: float | None,
        on_stdout: OnOutput | None,
        on_stderr: OnOutput | None,
    ) -> ExecutionResult:
        session, sandbox = self._open(), self._sandbox
        if self._why_ended:
            raise SandboxError(
                f"kernel is dead: {self._why_ended}. Its variables are gone, and its files are"
                " kept. Call restart(), or open a new one with Sandbox.kernel"
            )
        request["kernel"] = self._id
        try:
            return session.run(
                request,
                self._timeout_s if timeout_s is None else timeout_s,
                sandbox.on_stdout if on_stdout is INHERIT else on_stdout,
                sandbox.on_stderr if on_stderr is INHERIT else on_stderr,
                self._note_end,
            )
        except SandboxError as error:
            if error.reason == "no_kernel":
                self._id, self._why_ended = "", "its sandbox was stopped"
            raise
