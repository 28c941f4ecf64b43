"""A workspace, and the boxes that run over it."""

from __future__ import annotations

import os
import warnings
import weakref
from collections.abc import Sequence
from typing import Any, Literal

from . import _files
from ._calls import OnOutput, Tools
from ._errors import SandboxError
from ._files import Path
from ._kernel import Kernel
from ._links import Fields
from ._results import ExecutionResult, FileInfo
from ._session import INHERIT, Session, code_request, delete, remote_endpoint
from ._settings import Settings

Language = Literal["python", "bash", "sh", "node"]

_FIXED = Settings.__annotations__.keys() - {"on_stdout", "on_stderr"}


class Sandbox(Settings):
    """Files that last from call to call, and a fresh box for each call. Use it in a `with`.

    With no `url` it starts a private server, and with no `image` cells run on this interpreter.
    Any thread may use it. docs/libraries.md describes the arguments.
    """

    _session: Session | None = None

    def __setattr__(self, name: str, value: object) -> None:
        if self._session is not None and name in _FIXED:
            raise SandboxError(f"{name} cannot be changed while the Sandbox is open")
        super().__setattr__(name, value)

    def __enter__(self) -> Sandbox:
        if self._session is not None:
            raise SandboxError("this Sandbox is open already")
        session = Session(Tools(self.tools or {}))
        self._close = weakref.finalize(self, session.close)
        try:
            for warning in session.open(self._options(), self.url, self.token, self.name):
                warnings.warn(warning, RuntimeWarning, stacklevel=2)
        except BaseException:
            self._close()
            raise
        self._session = session
        return self

    def __exit__(self, *exc: object) -> None:
        if self._session is not None:
            self._session = None
            self._close()

    def destroy(self) -> None:
        """Delete a sandbox that has a `name` and a `url`, with its files. No other one lasts."""
        if self.url is not None and self.name is not None:
            delete(remote_endpoint(self.url, self.token, self.name))

    def run_code(
        self,
        code: str,
        *,
        language: Language = "python",
        timeout_s: float | None = None,
        on_stdout: OnOutput | None = INHERIT,
        on_stderr: OnOutput | None = INHERIT,
    ) -> ExecutionResult:
        """Run code in a fresh box. Its files last, and its variables do not."""
        if language not in ("python", "bash", "sh", "node"):
            raise SandboxError(f"unsupported language {language!r}; use python, bash, sh or node")
        request = {**code_request(code), "language": language}
        return self._run(request, timeout_s, on_stdout, on_stderr)

    def run(
        self,
        command: Sequence[Path],
        *,
        timeout_s: float | None = None,
        on_stdout: OnOutput | None = INHERIT,
        on_stderr: OnOutput | None = INHERIT,
    ) -> ExecutionResult:
        """Run a program with its arguments in a fresh box."""
        argv = [] if isinstance(command, (str, bytes)) else list(command)
        if not argv or not all(isinstance(word, (str, os.PathLike)) for word in argv):
            raise SandboxError(
                'run() takes a non-empty list of strings, such as ["sh", "-c", "ls"]'
            )
        return self._run({"op": "run", "argv": argv}, timeout_s, on_stdout, on_stderr)

    def kernel(
        self, *, timeout_s: float | None = None, language: Literal["python", "node"] = "python"
    ) -> Kernel:
        """Return a warm interpreter over the same files. Use it in a `with`.

        Each is a new one. But with `name` and `url`, the first that is open is the sandbox's own,
        whose variables are still there for the next program.
        """
        self._opened()
        return Kernel(self, timeout_s, language)

    def write_file(self, path: Path, data: bytes | str) -> None:
        """Write a file of the workspace, and make its folders."""
        _files.write(self._opened().endpoint, path, data)

    def read_file(self, path: Path, *, max_bytes: int | None = None) -> bytes:
        """Read a file of the workspace. One that is over `max_bytes` is refused."""
        return _files.read(self._opened().endpoint, path, max_bytes)

    def list_files(self, subdir: Path = "") -> list[FileInfo]:
        """List the files at any depth, but for those of `.deps` and `.git`."""
        return _files.list_below(self._opened().endpoint, subdir)

    def snapshot(self, dest: Path) -> None:
        """Save the workspace as a .tar.gz on this machine."""
        _files.snapshot(self._opened().endpoint, dest)

    def restore(self, src: Path) -> None:
        """Unpack a snapshot over the workspace."""
        _files.restore(self._opened().endpoint, src)

    def _opened(self) -> Session:
        if (session := self._session) is None:
            raise SandboxError("use the Sandbox as a context manager: `with Sandbox() as box:`")
        return session

    def _run(
        self,
        request: Fields,
        timeout_s: float | None,
        on_stdout: OnOutput | None,
        on_stderr: OnOutput | None,
    ) -> ExecutionResult:
        return self._opened().run(
            request,
            timeout_s,
            self.on_stdout if on_stdout is INHERIT else on_stdout,
            self.on_stderr if on_stderr is INHERIT else on_stderr,
        )


def run_code(code: str, *, language: Language = "python", **kwargs: Any) -> ExecutionResult:
    """Run code in a Sandbox of its own, which takes the other arguments."""
    if kwargs.get("url") is None:
        kwargs.setdefault("prewarm", 0)
    with Sandbox(**kwargs) as box:
        return box.run_code(code, language=language)
