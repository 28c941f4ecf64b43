"""What the parts of the shim share: the connection, the settings and the open request."""

from __future__ import annotations

from _thread import get_ident

from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.output import Output
from _kern_shim.core.wire import Wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Fields = dict[str, Any]  # the first part of a frame
    Repair = Callable[[], object]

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
        # Each runs before a checkpoint, and returns what the copy runs if it is resumed.
        self.before_checkpoint: list[Callable[[], Repair]] = []
        self.after_resume: list[Repair] = []
