"""All that a Sandbox holds while it is open."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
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


class Session:
    endpoint: Endpoint
    links: Links

    def __init__(self, tools: Mapping[str, Callable[..., object]]) -> None:
        self.tools = Tools(tools)
        self.own_kernel: list[None] = []
        """Has an item while the sandbox's lasting kernel is free for a Kernel to take."""
        self._pid = os.getpid()
        self._closing = contextlib.ExitStack()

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
        opening = {"op": "open", "options": options, "tools": list(self.tools.functions)}
        self.links = Links(self.endpoint, opening)
        self._closing.callback(self.links.close)
        is_temporary = url is not None and name is None
        if is_temporary:
            self._closing.callback(self._delete)
        return self.links.create(is_temporary)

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
        call = Call(self.tools, request.get("kernel"), on_stdout, on_stderr)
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
