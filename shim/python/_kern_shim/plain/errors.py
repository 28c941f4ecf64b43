"""Words an exception as Python does, with the cell's source and none of the shim's."""

from __future__ import annotations

import traceback

from _kern_shim.core.guard import BUILTINS, Pristine
from _kern_shim.core.tracebacks import hide_shim, message_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__builtins__ = BUILTINS


class UsageError(Exception):
    """A magic was used wrongly. Its message says all, so it is shown without a traceback."""


def describe(error: BaseException, sources: dict[str, str]) -> dict[str, Any]:
    """Return the `ename`, `evalue` and `traceback` of an error."""
    name, message = type(error).__name__, message_of(error)
    lines = [f"{name}: {message}"]
    if not isinstance(error, UsageError):
        try:
            hide_shim(error)
            if (
                isinstance(error, SyntaxError)
                and error.text is None
                and error.filename in sources
                and error.lineno
            ):
                error.text = sources[error.filename].split("\n")[error.lineno - 1]
            with Pristine():
                lines = "".join(
                    traceback.format_exception(type(error), error, error.__traceback__)
                ).split("\n")[:-1]
        except Exception:
            lines.insert(0, "(the traceback could not be formatted)")
    return {"ename": name, "evalue": message, "traceback": lines}
