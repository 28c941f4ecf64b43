"""What the parts of the shim share: the connection, the settings and the open request."""

from __future__ import annotations

from _thread import get_ident

from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.output import Output
from _kern_shim.core.wire import Wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    from _kern_shim.core.figures import Figures

    Fields = dict[str, Any]  # the first part of a frame

    class Libraries(Protocol):
        """Takes other libraries through one checkpoint. It is made just before the fork."""

        def go_on(self) -> list[str]:
            """Run in the original. Name the libraries that will not work in the copy."""

        def databases(self) -> set[str]:
            """List the files of SQLite's connections. It searches memory."""

        def repair(self, revoked: Any, children: dict[int, int] | None, comms: list[str]) -> None:
            """Run in the resumed copy. `comms` are those that the front end has open.

            `children` is None if there were none, and has the exit codes of those that had ended.
            """

    class Template(Protocol):
        def fork(self, fields: Fields) -> Fields: ...

    class Debugger(Protocol):
        """Is there once a front end has switched debugging on. The main thread calls it."""

        def note_cell(self, name: str, source: str) -> None: ...
        def after_request(self) -> None: ...


__builtins__ = BUILTINS


class State:
    """The main thread changes it, and any thread may read it."""

    def __init__(self) -> None:
        self.wire = Wire()
        self.output = Output(self.wire)
        self.main_thread = get_ident()
        self.settings: Fields = {}  # the fields of `start`
        self.cell: Fields = {}  # the fields of the open `execute`
        self.request = 0  # the open request, or 0
        self.interruptible = False
        self.no_input_error: type[Exception] = EOFError
        self.empty_globs: list[str] = []  # patterns that the cell may have found nothing for
        self.pth_files: set[str] = set()  # those of the installed packages that have been read
        self.before_checkpoint: Callable[[], Libraries]  # set before the first request
        self.before_script: list[Callable[[], object]] = []  # each undoes what only cells need
        self.after_resume: list[Callable[[], object]] = []
        self.template: Template | None = None  # until it is a copy
        self.reseeds: list[Callable[[], object]] = []  # what each copy of a template must call
        self._figures: Figures | None = None
        self.cell_texts: dict[str, str] = {}  # as they came, by the name that their code has
        self.debugger: Debugger | None = None

    def on_main_thread(self) -> bool:
        return get_ident() == self.main_thread

    def note_cell(self, name: str, source: str) -> str:
        """Take note of a cell that is about to be compiled under `name`, and return that."""
        self.cell_texts[name] = source
        if self.debugger is not None:
            self.debugger.note_cell(name, source)
        return name

    def figures(self) -> Figures:
        if self._figures is None:
            from _kern_shim.core.figures import Figures

            self._figures = Figures(self.output)
        return self._figures
