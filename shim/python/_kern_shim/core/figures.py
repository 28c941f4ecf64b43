"""Returns the figures that pyplot holds open, whatever its backend."""

from __future__ import annotations

import sys
from _io import BytesIO

from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.tracebacks import message_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from _kern_shim.core.output import Output

__builtins__ = BUILTINS


def render(figure: Any) -> bytes:
    picture = BytesIO()
    figure.savefig(picture, format="png", bbox_inches="tight")
    return picture.getvalue()


def open_managers() -> list[Any]:
    """List the managers of pyplot's figures, by number."""
    registry = getattr(sys.modules.get("matplotlib._pylab_helpers"), "Gcf", None)
    managers = registry.get_all_fig_managers() if registry else []
    return sorted(managers, key=lambda manager: manager.num)


class _Sighting:
    """What is known of a figure since it was last shown."""

    def __init__(self, figure: Any) -> None:
        self.picture: int | None = None  # a hash
        self.was_drawn = False  # drawing clears `stale`, which is the other sign of a change
        figure.canvas.mpl_connect("draw_event", self._note_drawing)

    def _note_drawing(self, _event: object) -> None:
        self.was_drawn = True


class Figures:
    """Shows each figure once for each change to it. They stay open, for later cells to use."""

    def __init__(self, output: Output) -> None:
        from weakref import WeakKeyDictionary

        self._output = output
        self._seen: WeakKeyDictionary[Any, _Sighting] = WeakKeyDictionary()

    def note_shown(self, figure: Any, picture: bytes | None = None) -> None:
        if figure not in self._seen:
            self._seen[figure] = _Sighting(figure)
        sighting = self._seen[figure]
        sighting.picture, sighting.was_drawn = hash(picture), False
        figure.stale = False

    def is_stale(self, figure: Any) -> bool:
        return bool(figure not in self._seen or figure.stale)

    def show_open(self) -> None:
        for manager in open_managers():
            figure = manager.canvas.figure
            if self.is_stale(figure) or self._seen[figure].was_drawn:
                try:
                    self._show(figure)
                except Exception as error:
                    self.note_shown(figure)
                    self._output.stderr.write(
                        f"kern-kernel: figure {manager.num} could not be drawn "
                        f"({type(error).__name__}: {message_of(error)})\n"
                    )

    def _show(self, figure: Any) -> None:
        picture = render(figure)
        if figure not in self._seen or self._seen[figure].picture != hash(picture):
            self._output.display({"image/png": picture, "text/plain": repr(figure)})
        self.note_shown(figure, picture)
