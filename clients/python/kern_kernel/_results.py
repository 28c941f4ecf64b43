"""What a call returns, and how a notebook shows it."""

from __future__ import annotations

import base64
import contextlib
import html
import json
import sys
from dataclasses import dataclass, field
from typing import Any, Literal, Optional

_NOTE = "[kern-kernel: "
_SHOWN_AS_IT_IS = ("text/plain", "image/png", "image/jpeg", "image/gif")
_INERT = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@dataclass
class SandboxFault:
    """Says that the sandbox acted. It comes from what the host knows, never from the cell."""

    type: Literal[
        "timeout",
        "oom",
        "escape_blocked",
        "killed",
        "startup_failed",
        "exec_failed",
        "workspace_full",
    ]
    message: str


@dataclass
class FileInfo:
    """A file, by its path in the workspace."""

    path: str
    size: int
    change: Literal["created", "modified"]


@dataclass
class CellError:
    """The exception that ended a cell."""

    name: str
    value: str
    traceback: list[str]


@dataclass
class Result:
    """One value or display, in several forms. `data` has text by MIME type; images are base64."""

    data: dict[str, str]

    @property
    def text(self) -> str | None:
        return self.data.get("text/plain")

    @property
    def html(self) -> str | None:
        return self.data.get("text/html")

    @property
    def markdown(self) -> str | None:
        return self.data.get("text/markdown")

    @property
    def svg(self) -> str | None:
        return self.data.get("image/svg+xml")

    @property
    def json(self) -> str | None:
        return self.data.get("application/json")

    @property
    def png(self) -> bytes | None:
        return self._decoded("image/png")

    @property
    def jpeg(self) -> bytes | None:
        return self._decoded("image/jpeg")

    def formats(self) -> list[str]:
        """Return the MIME types that it has."""
        return list(self.data)

    def _decoded(self, mime: str) -> bytes | None:
        return base64.b64decode(self.data[mime]) if self.data.get(mime) else None

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, Any]:
        # The notebook would run a cell's markup with the user's rights, so that goes in a frame.
        shown: dict[str, Any] = {k: self.data[k] for k in _SHOWN_AS_IT_IS if k in self.data}
        if self.markdown:
            shown["text/plain"] = self.markdown
        if self.json:
            with contextlib.suppress(ValueError):
                shown["application/json"] = json.loads(self.json)
        if markup := self.html or self.svg:
            page = f'<meta http-equiv="Content-Security-Policy" content="{_INERT}">{markup}'
            style = "width:100%;height:20em;border:0;resize:vertical;background:white"
            frame = f'<iframe sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'
            shown["text/html"] = frame
        return shown


@dataclass
class ExecutionResult:
    """All that one call did. It is true if the code succeeded."""

    stdout: str
    stderr: str
    exit_code: int
    duration_ms: int
    fault: Optional[SandboxFault] = None  # noqa: UP045 (so that Python 3.9 can evaluate it)
    files: list[FileInfo] = field(default_factory=list)
    truncated: bool = False
    results: list[Result] = field(default_factory=list)
    error: Optional[CellError] = None  # noqa: UP045
    state_lost: bool = False
    """The kernel's variables are gone, because of this cell or of something before it."""
    earlier_fault: Optional[SandboxFault] = None  # noqa: UP045
    """What cost the kernel its variables between cells."""
    _for_model: str = field(default="", repr=False, compare=False)

    @property
    def success(self) -> bool:
        return self.exit_code == 0 and self.fault is None

    def __bool__(self) -> bool:
        return self.success

    @property
    def runtime_notes(self) -> list[str]:
        """The lines of `stderr` that are kern-kernel's own, or that a cell made to look so."""
        return self._split_stderr()[1]

    @property
    def code_stderr(self) -> str:
        """`stderr` without `runtime_notes`."""
        return "\n".join(self._split_stderr()[0])

    def _split_stderr(self) -> tuple[list[str], list[str]]:
        code: list[str] = []
        notes: list[str] = []
        in_note = False
        for line in self.stderr.split("\n"):
            in_note = in_note or line.startswith(_NOTE)
            (notes if in_note else code).append(line)
            in_note = in_note and not line.endswith("]")
        return code, notes

    def for_model(self) -> str:
        """Return the short text that the MCP server gives: output, values, errors and files."""
        return self._for_model or self.stdout + self.stderr

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, Any]:
        last = self.results[-1]._repr_mimebundle_() if self.results else {}
        return {**last, "text/plain": self.for_model()}

    def _ipython_display_(self) -> None:
        sys.stdout.write(self.stdout)
        for result in self.results:
            sys.modules["IPython.display"].display(result._repr_mimebundle_(), raw=True)
        sys.stderr.write(self.stderr + (f"{self.fault.message}\n" if self.fault else ""))


def read_result(fields: dict[str, Any]) -> ExecutionResult:
    get = fields.get
    fault, earlier, error = get("fault"), get("earlier_fault"), get("error")
    return ExecutionResult(
        get("stdout", ""),
        get("stderr", ""),
        get("exit_code", 0),
        get("duration_ms", 0),
        SandboxFault(fault["type"], fault["message"]) if fault else None,
        [FileInfo(f["path"], f["size"], f["change"]) for f in get("files", ())],
        get("truncated", False),
        list(map(Result, get("results", ()))),
        CellError(error["ename"], error["evalue"], error["traceback"]) if error else None,
        get("state_lost", False),
        SandboxFault(earlier["type"], earlier["message"]) if earlier else None,
        fields["for_model"],
    )
