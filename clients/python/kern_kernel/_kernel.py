"""A warm interpreter."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING, Literal

from . import _files
from ._calls import OnOutput
from ._errors import SandboxError
from ._files import Path
from ._links import Fields
from ._results import ExecutionResult, FileInfo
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
        if self._session is not None and self._session.fork_name:
            self._open()  # a fork is open from the start, and only once
            return self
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
        self.close()

    def close(self) -> None:
        """End it, as leaving its `with` does. A fork's files go with it, and its forks stay."""
        session, kernel = self._session, self._id
        self._id, self._why_ended = "", "it was closed"
        if session is None or self._pid != os.getpid():
            return
        if session.fork_name:
            if not self._is_orphan():
                session.close()
        elif kernel == _LASTING:
            session.own_kernel.append(None)
        elif kernel and not self._is_orphan():
            with contextlib.suppress(SandboxError):  # it ends with its sandbox at the latest
                session.links.call({"op": "stop_kernel", "kernel": kernel})

    @property
    def ended(self) -> bool:
        """Whether its variables are gone: by a fault, a crash, or the end of its `with`."""
        return bool(self._why_ended) or self._is_orphan()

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

    def fork(self, count: int = 1) -> Forks:
        """Return copies of a Python kernel, each with its variables and its own copy of the files.

        They are open, and last until they or the Sandbox are closed.
        """
        if isinstance(count, bool) or not isinstance(count, int) or abs(count) >= 1 << 31:
            raise SandboxError("fork() takes a number of forks, such as 8")
        forks = Forks()
        for session in self._alive().fork(self._id, count):
            fork = Kernel(self._sandbox, self._timeout_s, self._language)
            fork._session, fork._id, fork._pid = session, _LASTING, os.getpid()
            forks.append(fork)
        return forks

    def write_file(self, path: Path, data: bytes | str) -> None:
        """As `Sandbox.write_file`. A fork's files are its own; any other's are the Sandbox's."""
        _files.write(self._open().endpoint, path, data)

    def read_file(self, path: Path, *, max_bytes: int | None = None) -> bytes:
        """Read one of its files. One that is over `max_bytes` is refused."""
        return _files.read(self._open().endpoint, path, max_bytes)

    def list_files(self, subdir: Path = "") -> list[FileInfo]:
        """List its files at any depth, but for those of `.deps` and `.git`."""
        return _files.list_below(self._open().endpoint, subdir)

    def snapshot(self, dest: Path) -> None:
        """Save its files as a .tar.gz on this machine, which `Sandbox.restore` takes."""
        _files.snapshot(self._open().endpoint, dest)

    def _is_orphan(self) -> bool:
        return self._session is not None and self._session.root is not self._sandbox._session

    def _alive(self) -> Session:
        session = self._open()
        if self._why_ended:
            raise SandboxError(
                f"kernel is dead: {self._why_ended}. Its variables are gone, and its files are"
                " kept. Call restart(), or open a new one with Sandbox.kernel"
            )
        return session

    def _open(self) -> Session:
        if self._session is None:
            raise SandboxError("kernel not started; use `with sandbox.kernel() as kernel:`")
        if not self._id or self._is_orphan():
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
        session, sandbox = self._alive(), self._sandbox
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


class Forks(list[Kernel]):
    """What `Kernel.fork` returns. A `with` closes those that are still in the list at its end."""

    def __enter__(self) -> Forks:
        return self

    def __exit__(self, *exc: object) -> None:
        for fork in self:
            fork.close()
