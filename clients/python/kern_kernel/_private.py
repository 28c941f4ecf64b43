"""The server that a Sandbox with no url starts for itself."""

from __future__ import annotations

import contextlib
import json
import os
import select
import shutil
import subprocess
import sys
from typing import Any

from ._errors import SandboxError, from_problem
from ._links import encode

_PROGRAM = "kern-kernel"
_STOPPING_S = 60  # most of it for deleting a large temporary workspace


def find_binary() -> str:
    """Prefer the one that was installed with this package, which need not be on PATH."""
    if chosen := os.environ.get("KERN_KERNEL_BIN"):
        return chosen
    packages = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    folders = [f"{packages}/bin", os.path.dirname(sys.executable)]  # the first for pip's --target
    if os.path.basename(packages) in ("site-packages", "dist-packages"):
        folders.insert(0, os.path.normpath(f"{packages}/../../../bin"))
    found = shutil.which(_PROGRAM, path=os.pathsep.join(folders)) or shutil.which(_PROGRAM)
    if found is None:
        raise SandboxError(f"{_PROGRAM} is not installed; run pip install {_PROGRAM}, or give url")
    return found


class PrivateServer:
    """It ends by itself when this process does. With `check`, it only looks at the options."""

    def __init__(self, options: dict[str, Any], check: bool = False) -> None:
        order = {"caller": os.getpid(), "options": options, "python": sys.executable}
        line = encode({**order, "check": check}) + b"\n"
        binary, self._parent = find_binary(), os.getpid()
        try:
            # In a session of its own, the terminal's Ctrl-C does not reach it.
            self._process = subprocess.Popen(
                [binary, "private"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise SandboxError(f"{binary} cannot be started: {error.strerror}") from error
        try:
            answer = self._ask(line)
            if answer is None:
                raise SandboxError(f"{binary} did not start; it may be older than this library")
            if "error" in answer:
                raise from_problem(answer["error"])
        except BaseException:
            self.stop()
            raise
        self.socket: str = answer.get("socket", "")
        self.token: str = answer.get("token", "")

    def _ask(self, line: bytes) -> Any:
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin and stdout
        with stdout, contextlib.suppress(BrokenPipeError, ValueError):
            stdin.write(line)
            stdin.flush()
            return json.loads(stdout.readline())
        return None

    def stop(self) -> None:
        """Return once it has ended its boxes and removed its files."""
        process = self._process
        if self._parent != os.getpid():
            process.returncode = 0  # it is not a fork's to end
        process.terminate()
        with contextlib.suppress(BrokenPipeError):
            assert process.stdin
            process.stdin.close()
        if not _has_ended(process, _STOPPING_S):
            process.kill()
        process.wait()


def _has_ended(process: subprocess.Popen[bytes], seconds: float) -> bool:
    """Popen's own timeout polls, with sleeps of up to 50 ms."""
    try:
        if process.returncode is None:
            with open(os.pidfd_open(process.pid), "rb", buffering=0) as handle:
                waiter = select.poll()
                waiter.register(handle, select.POLLIN)
                return bool(waiter.poll(seconds * 1000))
    except (OSError, AttributeError):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(seconds)
    return process.returncode is not None
