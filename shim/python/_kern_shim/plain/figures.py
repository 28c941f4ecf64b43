"""A matplotlib backend that shows each figure once, at `plt.show()` or at the end of the cell."""

from __future__ import annotations

from collections.abc import Callable
from io import BytesIO
from typing import Any
from weakref import WeakSet

from matplotlib._pylab_helpers import Gcf
from matplotlib.backends.backend_agg import FigureCanvasAgg

from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS


class FigureCanvas(FigureCanvasAgg):  # type: ignore[misc,unused-ignore]
    """The name is the one that matplotlib looks for in a backend."""


def render(figure: Any) -> bytes:
    picture = BytesIO()
    figure.savefig(picture, format="png", bbox_inches="tight")
    return picture.getvalue()


class Figures:
    def __init__(self, display: Callable[[Any], object]) -> None:
        self._display = display
        self._shown: WeakSet[Any] = WeakSet()
        FigureCanvas.manager_class = self._manager_class()  # type: ignore[assignment,unused-ignore]

    def _manager_class(self) -> type:
        from matplotlib.backend_bases import FigureManagerBase

        display = self._display

        class FigureManager(FigureManagerBase):  # type: ignore[misc,unused-ignore]
            def show(self) -> None:
                display(self.canvas.figure)

        return FigureManager

    def shown(self, figure: Any) -> None:
        """Note that a figure has been shown as it now is. Any change makes it stale again."""
        self._shown.add(figure)
        figure.stale = False

    def show(self, *_: object, **__: object) -> None:
        """Show the open figures, and close them."""
        self.flush()

    def flush(self) -> None:
        for manager in sorted(Gcf.get_all_fig_managers(), key=lambda manager: manager.num):
            figure = manager.canvas.figure
            if isinstance(manager.canvas, FigureCanvas):
                try:
                    if (figure.stale or figure not in self._shown) and len(
                        figure.get_children()
                    ) > 1:
                        self._display(figure)
                finally:
                    Gcf.destroy(manager)
