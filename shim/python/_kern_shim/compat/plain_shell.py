"""The patches that the plain shell needs, since libraries find no IPython shell there."""

from __future__ import annotations

import builtins
import os

from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

__builtins__ = BUILTINS


def patch_builtins(display: object, exit: object) -> None:
    """Notebooks use `display` without importing it, and the stock `exit` closes stdin.

    Test: cell-exit-ends-the-cell-only
    """
    vars(builtins).update(display=display, exit=exit, quit=exit)


def patch_source_lookup(linecache: Any, sources: dict[str, str]) -> None:
    """Tracebacks and `inspect` look for source in files, and a cell has none.

    Test: cell-function-source
    """
    updatecache = linecache.updatecache

    def update_from_cells(filename: str, module_globals: Any = None) -> Any:
        source = sources.get(filename)
        if source is None:
            return updatecache(filename, module_globals)
        text = source.replace("\r\n", "\n").removesuffix("\n")
        lines = [line + "\n" for line in text.split("\n")]
        linecache.cache[filename] = (len(source), None, lines, filename)
        return lines

    linecache.updatecache = update_from_cells


def patch_script_source(linecache: Any, file: str) -> None:
    """`inspect` finds a script that the box lacks only if it is in the cache already.

    Test: test_a_script_spawns_workers_and_has_its_source
    """
    linecache.updatecache(file)


def patch_matplotlib_backend(matplotlib: Any, backend: str) -> None:
    """Figures go to the cell. MPLBACKEND would also reach child programs, which have no cell.

    Test: test_libraries_show_their_output_without_an_ipython_shell
    """
    if not os.environ.get("MPLBACKEND"):
        matplotlib.rcParams["backend"] = backend


def patch_ipython_display(functions: Any, display: Callable[..., object], clear: object) -> None:
    """With no IPython shell, `IPython.display` would only print.

    Test: test_libraries_show_their_output_without_an_ipython_shell
    """

    def publish_display_data(data: object, metadata: object = None, **options: Any) -> None:
        display(data, metadata=metadata, raw=True, **options)

    functions.display, functions.clear_output = display, clear
    functions.publish_display_data = publish_display_data


def patch_plotly_renderer(module: Any, displayer: object) -> None:
    """With no IPython shell, plotly would look for a browser.

    Test: test_libraries_show_their_output_without_an_ipython_shell
    """
    if not os.environ.get("PLOTLY_RENDERER"):
        module.renderers.default = "plotly_mimetype"
        module.ipython_display = displayer
        module.nbformat = type("nbformat", (), {"__version__": "5.0.0"})
