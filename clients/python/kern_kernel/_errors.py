"""The exceptions, and how a server's refusal becomes one."""

from __future__ import annotations

from typing import Any


class SandboxError(RuntimeError):
    """The call could not be made, or its outcome is unknown. What a cell does is never raised."""

    reason = ""
    """The server's word for the cause, such as `no_sandbox`, if it gave one."""


class MountRefused(SandboxError):
    """A box may not be given that path."""


def from_problem(problem: dict[str, Any]) -> SandboxError:
    reason, message = problem.get("reason", ""), problem["message"]
    if "option" in problem:
        message = f"{problem['option']} {message}"
    error = (MountRefused if reason == "mount_refused" else SandboxError)(message)
    error.reason = reason
    return error
