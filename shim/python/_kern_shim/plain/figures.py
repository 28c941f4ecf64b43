"""A matplotlib backend that shows each figure once, at `plt.show()` or at the end of the cell."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from matplotlib._pylab_helpers import Gcf
from matplotlib.backends.backend_agg import FigureCanvasAgg

from _kern_shim.core.figures import Figures, open_managers
from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS


class FigureCanvas(FigureCanvasAgg):  # type: ignore[misc,unused-ignore]
    """The name is the one that matplotlib looks for in a backend."""


class Inline:
    def __init__(self, display: Callable[[Any], object], figures: Figures) -> None:
        self._display, self._figures = display, figures
        FigureCanvas.manager_class = self._manager_class()  # type: ignore[assignment,unused-ignore]

    def _manager_class(self) -> type:
        from matplotlib.backend_bases import FigureManagerBase

        display = self._display

        class FigureManager(FigureManagerBase):  # type: ignore[misc,unused-ignore]
            def show(self) -> None:
                display(self.canvas.figure)

        return FigureManager

    def show(self, *_: object, **__: object) -> None:
        """Show the open figures, and close them."""
        self.flush()

    def flush(self) -> None:
        for manager in open_managers():
            figure = manager.canvas.figure
            if isinstance(manager.canvas, FigureCanvas):
                try:
                    if self._figures.is_stale(figure) and len(figure.get_children()) > 1:
                        self._display(figure)
                finally:
                    Gcf.destroy(manager)
