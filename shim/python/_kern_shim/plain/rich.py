"""Turns objects into MIME bundles by the protocols that IPython defined, and shows them."""

from __future__ import annotations

import os
import sys

from _kern_shim.compat import plain_shell
from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from typing import Any

    from _kern_shim.compat.hooks import ImportHooks
    from _kern_shim.core.state import State

    Table = dict[str, Any]

__builtins__ = BUILTINS

BACKEND = "module://_kern_shim.plain.figures"

_METHODS = {
    "text/html": "_repr_html_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "image/svg+xml": "_repr_svg_",
    "image/png": "_repr_png_",
    "image/jpeg": "_repr_jpeg_",
    "application/pdf": "_repr_pdf_",
    "application/json": "_repr_json_",
    "application/javascript": "_repr_javascript_",
}

# No value of exactly these types has a display method, or can be given one. They are known
# by identity, since hashing or comparing a type could run a cell's metaclass.
_TEXT_ONLY = frozenset(map(id, (int, str, float, bool, list, dict, tuple)))


class DisplayHandle:
    """Names a display, so that it can be replaced in place."""

    def __init__(self, display: Display, display_id: str) -> None:
        self._display, self.display_id = display, display_id

    def __repr__(self) -> str:
        return f"<DisplayHandle display_id={self.display_id}>"

    def display(self, value: object, **options: Any) -> None:
        self._display.display(value, display_id=self.display_id, **options)

    def update(self, value: object, **options: Any) -> None:
        self.display(value, update=True, **options)


class Display:
    def __init__(self, hooks: ImportHooks, state: State) -> None:
        self._state = state
        self._output = output = state.output
        self.draws_figures = False
        self._figures: Any = None
        hooks.after("matplotlib", plain_shell.patch_matplotlib_backend, BACKEND)
        hooks.after(BACKEND.removeprefix("module://"), self._adopt_figures)
        hooks.after(
            "IPython.core.display_functions",
            plain_shell.patch_ipython_display,
            self.display,
            output.clear,
        )
        hooks.after("plotly.io._renderers", plain_shell.patch_plotly_renderer, self)

    def __reduce__(self) -> Any:
        """`display` stands in for IPython's, which a cell's function can take to a worker."""
        from importlib import import_module

        return import_module, ("IPython.display",)

    def _adopt_figures(self, backend: Any) -> None:
        self._figures = backend.Inline(self.display, self._state.figures())
        self.draws_figures = True
        backend.show = self._figures.show

    def flush_figures(self) -> None:
        if self.draws_figures:
            self._figures.flush()

    def result(self, value: object) -> str | None:
        """Show the value of a cell, and return its text."""
        if id(type(value)) in _TEXT_ONLY:
            self._output.text_result(plain := repr(value))
            return plain
        if self._shows_itself(value):
            return None
        bundle, metadata = self.format(value)
        self._output.result(bundle, metadata, final=True)
        text = bundle.get("text/plain")
        return text if isinstance(text, str) else None

    def display(
        self,
        *values: Any,
        include: Collection[str] | None = None,
        exclude: Collection[str] | None = None,
        metadata: Table | None = None,
        transient: Table | None = None,
        display_id: str | bool | None = None,
        raw: bool = False,
        clear: bool = False,
        update: bool = False,
    ) -> DisplayHandle | None:
        """Show each value in its richest form.

        With `raw`, each value is a MIME bundle already. With a `display_id` (True makes one up),
        the result is a handle whose `update` replaces what was shown. `clear` clears first.
        """
        name = (
            os.urandom(16).hex()
            if display_id is True
            else display_id or (transient or {}).get("display_id")
        )
        if update and not name:
            raise TypeError("display_id required for update_display")
        if clear:
            self._output.clear(wait=True)
        for value in values:
            if raw and not isinstance(value, dict):
                raise TypeError(
                    f"with raw=True, give a dict of MIME types, not a {type(value).__name__}"
                )
            if raw or not self._shows_itself(value):
                bundle, own = (value, {}) if raw else self.format(value, include, exclude)
                self._output.display(bundle, {**own, **(metadata or {})}, name, update)
        return DisplayHandle(self, str(name)) if display_id else None

    def _shows_itself(self, value: Any) -> bool:
        if (
            _has_protocols(value)
            and _method(value, "_ipython_display_")
            # plotly's own display needs IPython.
            and not str(type(value).__module__).startswith("plotly.")
        ):
            value._ipython_display_()
            return True
        return False

    def format(
        self,
        value: Any,
        include: Collection[str] | None = None,
        exclude: Collection[str] | None = None,
    ) -> tuple[Table, Table]:
        """Return the MIME bundle of a value, and its metadata."""
        bundle: Table = {}
        metadata: Table = {}
        if _has_protocols(value):
            if method := _method(value, "_repr_mimebundle_"):
                data, extra = self._call(
                    value, "_repr_mimebundle_", method, include=include, exclude=exclude
                )
                if isinstance(data, dict):
                    bundle.update(data)
                    metadata.update(extra or {})
            for mime, name in _METHODS.items():
                if mime not in bundle and (method := _method(value, name)):
                    data, extra = self._call(value, name, method)
                    if isinstance(
                        data, (dict, list) if mime == "application/json" else (str, bytes)
                    ):
                        bundle[mime] = data
                        if extra:
                            metadata[mime] = extra
            if issubclass(type(value), getattr(sys.modules.get("matplotlib.figure"), "Figure", ())):
                from _kern_shim.core.figures import render

                bundle["image/png"] = render(value)
                self._state.figures().note_shown(value, bundle["image/png"])
        if "text/plain" not in bundle:
            bundle["text/plain"] = repr(value)
        if include or exclude:
            bundle = {
                k: v
                for k, v in bundle.items()
                if k in (include or bundle) and k not in (exclude or ())
            }
        return bundle, metadata

    def _call(
        self, value: object, name: str, method: Any, **arguments: object
    ) -> tuple[Any, Table | None]:
        """Return what a `_repr_*_` method gives. One that fails costs only its own form."""
        try:
            data = method(**arguments)
        except NotImplementedError:
            return None, None
        except Exception as error:
            from _kern_shim.core.tracebacks import message_of

            self._output.stderr.write(
                f"{type(value).__name__}.{name} raised "
                f"{type(error).__name__}: {message_of(error)}\n"
            )
            return None, None
        if isinstance(data, tuple) and len(data) == 2:
            return data[0], data[1] if isinstance(data[1], dict) else None
        return data, None


def _has_protocols(value: object) -> bool:
    """Rule out objects that claim any name."""
    try:
        return getattr(value, "_ipython_canary_method_should_not_exist_", None) is None
    except Exception:
        return False


def _method(value: object, name: str) -> Any:
    try:
        method = getattr(value, name, None)
    except Exception:
        return None
    if issubclass(type(value), type) and getattr(method, "__self__", None) is not value:
        return None  # it is for the instances of this class
    return method if callable(method) else None
