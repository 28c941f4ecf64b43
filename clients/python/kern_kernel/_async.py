"""Sandbox and Kernel for asyncio. Each call runs the blocking one on a thread of its own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ._calls import OnOutput
from ._errand import in_thread
from ._files import Path
from ._kernel import Forks, Kernel
from ._results import ExecutionResult, FileInfo
from ._sandbox import Language, Sandbox
from ._session import INHERIT
from ._settings import Settings


async def _enter(blocking: Sandbox | Kernel) -> None:
    opened: list[object] = []
    try:
        await in_thread(lambda: opened.append(blocking.__enter__()))
    except BaseException:
        if opened:  # the task was cancelled too late to stop it
            await in_thread(blocking.__exit__)
        raise


class AsyncKernel:
    """As Kernel. Cancelling a call interrupts its cell, and keeps the variables."""

    def __init__(self, blocking: Kernel) -> None:
        self._blocking = blocking

    async def __aenter__(self) -> AsyncKernel:
        await _enter(self._blocking)
        return self

    async def __aexit__(self, *exc: object) -> None:
        await in_thread(self._blocking.__exit__)

    @property
    def ended(self) -> bool:
        return self._blocking.ended

    async def run_code(
        self,
        code: str,
        *,
        timeout_s: float | None = None,
        on_stdout: OnOutput | None = INHERIT,
        on_stderr: OnOutput | None = INHERIT,
    ) -> ExecutionResult:
        run = self._blocking.run_code
        return await in_thread(
            run, code, timeout_s=timeout_s, on_stdout=on_stdout, on_stderr=on_stderr
        )

    async def shell(
        self,
        command: str,
        *,
        timeout_s: float | None = None,
        on_stdout: OnOutput | None = INHERIT,
        on_stderr: OnOutput | None = INHERIT,
    ) -> ExecutionResult:
        run = self._blocking.shell
        return await in_thread(
            run, command, timeout_s=timeout_s, on_stdout=on_stdout, on_stderr=on_stderr
        )

    async def checkpoint(self, name: str) -> ExecutionResult:
        return await in_thread(self._blocking.checkpoint, name)

    async def rollback(self, name: str) -> ExecutionResult:
        return await in_thread(self._blocking.rollback, name)

    async def interrupt(self) -> None:
        await in_thread(self._blocking.interrupt)

    async def restart(self) -> None:
        await in_thread(self._blocking.restart)

    async def close(self) -> None:
        await in_thread(self._blocking.close)

    async def fork(self, count: int = 1) -> AsyncForks:
        made = Forks()
        try:
            await in_thread(lambda: made.extend(self._blocking.fork(count)))
        except BaseException:
            if made:  # the task was cancelled too late to stop it
                await in_thread(made.__exit__)
            raise
        return AsyncForks(map(AsyncKernel, made))

    async def write_file(self, path: Path, data: bytes | str) -> None:
        await in_thread(self._blocking.write_file, path, data)

    async def read_file(self, path: Path, *, max_bytes: int | None = None) -> bytes:
        return await in_thread(self._blocking.read_file, path, max_bytes=max_bytes)

    async def list_files(self, subdir: Path = "") -> list[FileInfo]:
        return await in_thread(self._blocking.list_files, subdir)

    async def snapshot(self, dest: Path) -> None:
        await in_thread(self._blocking.snapshot, dest)


class AsyncForks(list[AsyncKernel]):
    """As Forks. Use it in an `async with`."""

    async def __aenter__(self) -> AsyncForks:
        return self

    async def __aexit__(self, *exc: object) -> None:
        await in_thread(Forks(fork._blocking for fork in self).__exit__)


class AsyncSandbox(Settings):
    """As Sandbox. Use it in an `async with`. Callbacks and async tools run on the caller's loop."""

    def __post_init__(self) -> None:
        self._blocking = Sandbox(**{name: getattr(self, name) for name in vars(self)["_given"]})

    def __setattr__(self, name: str, value: object) -> None:
        if name != "_blocking" and "_blocking" in vars(self):
            setattr(self._blocking, name, value)
        super().__setattr__(name, value)

    async def __aenter__(self) -> AsyncSandbox:
        await _enter(self._blocking)
        return self

    async def __aexit__(self, *exc: object) -> None:
        await in_thread(self._blocking.__exit__)

    async def destroy(self) -> None:
        await in_thread(self._blocking.destroy)

    async def run_code(
        self,
        code: str,
        *,
        language: Language = "python",
        timeout_s: float | None = None,
        on_stdout: OnOutput | None = INHERIT,
        on_stderr: OnOutput | None = INHERIT,
    ) -> ExecutionResult:
        return await in_thread(
            self._blocking.run_code,
            code,
            language=language,
            timeout_s=timeout_s,
            on_stdout=on_stdout,
            on_stderr=on_stderr,
        )

    async def run(
        self,
        command: Sequence[Path],
        *,
        timeout_s: float | None = None,
        on_stdout: OnOutput | None = INHERIT,
        on_stderr: OnOutput | None = INHERIT,
    ) -> ExecutionResult:
        run = self._blocking.run
        return await in_thread(
            run, command, timeout_s=timeout_s, on_stdout=on_stdout, on_stderr=on_stderr
        )

    def kernel(
        self, *, timeout_s: float | None = None, language: Literal["python", "node"] = "python"
    ) -> AsyncKernel:
        return AsyncKernel(self._blocking.kernel(timeout_s=timeout_s, language=language))

    async def write_file(self, path: Path, data: bytes | str) -> None:
        await in_thread(self._blocking.write_file, path, data)

    async def read_file(self, path: Path, *, max_bytes: int | None = None) -> bytes:
        return await in_thread(self._blocking.read_file, path, max_bytes=max_bytes)

    async def list_files(self, subdir: Path = "") -> list[FileInfo]:
        return await in_thread(self._blocking.list_files, subdir)

    async def snapshot(self, dest: Path) -> None:
        await in_thread(self._blocking.snapshot, dest)

    async def restore(self, src: Path) -> None:
        await in_thread(self._blocking.restore, src)
