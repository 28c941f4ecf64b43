"""All that a Sandbox holds while it is open."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Callable

from ._calls import Call, OnOutput, Tools
from ._errand import current
from ._errors import SandboxError
from ._http import Endpoint
from ._links import Fields, Links
from ._private import PrivateServer
from ._results import ExecutionResult, read_result

INHERIT: Any = object()
"""The default of a call's callback: that of the Sandbox. None turns it off."""


def check_timeout(timeout_s: object) -> None:
    if isinstance(timeout_s, bool) or not isinstance(timeout_s, (int, float)) or not timeout_s > 0:
        raise SandboxError("timeout_s must be a positive number of seconds")


def check_callback(name: str, callback: object) -> None:
    if callback is not None and not callable(callback):
        raise SandboxError(f"{name} must be a function that takes bytes")


def remote_endpoint(url: str, token: str | None, name: str) -> Endpoint:
    return Endpoint(url, os.environ.get("KERN_KERNEL_TOKEN", "") if token is None else token, name)


def delete(endpoint: Endpoint) -> None:
    try:
        with endpoint.request("DELETE", ""):
            pass
    except SandboxError as error:
        if error.reason != "no_sandbox":
            raise


class _ForkCall(Call):
    """It also hears of the forks of a call that is being given up, so that they can be removed."""

    on_made: Callable[[str], None]

    def on_result(self, result: Fields) -> None:
        for name in result["sandboxes"]:
            self.on_made(name)


class Session:
    endpoint: Endpoint
    links: Links

    def __init__(self, tools: Tools, root: Session | None = None, fork_name: str = "") -> None:
        self.tools, self.fork_name = tools, fork_name
        self._root = root
        self._forks: dict[str, Session] = {}  # a Sandbox's own has those of every generation
        self._opening: Fields = {}
        self.own_kernel: list[None] = []
        """Has an item while the sandbox's lasting kernel is free for a Kernel to take."""
        self._pid = os.getpid()
        self._closing = contextlib.ExitStack()

    @property
    def root(self) -> Session:
        """That of the Sandbox. Each of its forks has another."""
        return self._root or self

    def open(
        self, options: Fields, url: str | None, token: str | None, name: str | None
    ) -> list[str]:
        """Return the sandbox's warnings. The caller closes the session, also after a failure."""
        self._closing.callback(self.tools.close)
        if url is None:
            server = PrivateServer(options)
            self._closing.callback(server.stop)
            self.endpoint = Endpoint("http://localhost", server.token, "private", server.socket)
        elif name is None:
            self.endpoint = remote_endpoint(url, token, f"temporary-{os.urandom(12).hex()}")
        else:
            self.endpoint = remote_endpoint(url, token, name)
            self.own_kernel.append(None)
        self._opening = {"op": "open", "options": options, "tools": list(self.tools.functions)}
        self.links = Links(self.endpoint, self._opening)
        self._closing.callback(self.links.close)
        is_temporary = url is not None and name is None
        if is_temporary:
            self._closing.callback(self._delete)
        self._closing.callback(self._close_forks)
        return self.links.create(is_temporary)

    def fork(self, kernel: str, count: int) -> list[Session]:
        """Return all of the forks, or leave none."""
        forks: list[Session] = []
        call = _ForkCall(self.tools, self.fork_name + kernel, None, None)
        call.on_made = lambda name: forks.append(self.root._adopt(name))
        try:
            self.links.call({"op": "fork", "kernel": kernel, "count": count}, call)
            for fork in forks:
                fork.links.attend()
        except BaseException:
            for fork in forks:
                fork.close()
            raise
        return forks

    def _adopt(self, name: str) -> Session:
        fork = self._forks[name] = Session(self.tools, self, name)
        fork.endpoint = self.endpoint.sibling(name)
        fork.links = Links(fork.endpoint, self._opening)
        fork._closing.callback(self._forks.pop, name, None)
        fork._closing.callback(fork.links.close)
        fork._closing.callback(fork._delete)
        return fork

    def _close_forks(self) -> None:
        for fork in list(self._forks.values()):
            if self.endpoint.is_private:  # which is about to remove them all at once
                fork.links.close()
            else:
                fork.close()
        self._forks.clear()

    def _delete(self) -> None:
        # If the server cannot be reached now, it deletes the sandbox once nobody has come back.
        with contextlib.suppress(SandboxError):
            if self._pid == os.getpid():
                delete(self.endpoint)

    def close(self) -> None:
        """In a fork, each step lets go only of that process's copy."""
        errand, current.errand = current.errand, None  # a cancelled task, too, clears up
        try:
            self._closing.close()
        finally:
            current.errand = errand

    def run(
        self,
        request: Fields,
        timeout_s: float | None,
        on_stdout: OnOutput | None,
        on_stderr: OnOutput | None,
        on_end: Callable[[], None] | None = None,
    ) -> ExecutionResult:
        """Run a cell. `on_end` is called if it ends its kernel."""
        if timeout_s is not None:
            check_timeout(timeout_s)
            request["timeout_s"] = timeout_s
        if on_stdout is not None or on_stderr is not None:
            check_callback("on_stdout", on_stdout)
            check_callback("on_stderr", on_stderr)
            request["stream"] = True
        kernel = request.get("kernel")
        call = Call(self.tools, kernel and self.fork_name + kernel, on_stdout, on_stderr)
        try:
            return read_result(self.links.call(request, call))
        finally:
            call.finish()
            if call.ended_kernel and on_end:
                on_end()


def code_request(code: object) -> Fields:
    if not isinstance(code, str):
        raise SandboxError(f"code must be a string, not {type(code).__name__}")
    if "\0" in code:
        raise SandboxError("code must not contain a NUL byte")
    return {"op": "run", "code": code}
