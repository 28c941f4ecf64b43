"""Skips the steps of IPython that cannot change a cell's outcome: half of a small one's time."""

# mypy: allow-untyped-calls

from __future__ import annotations

import re
from typing import Any

from IPython.core import formatters
from IPython.core.inputtransformer2 import TransformerManager

from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS

_may_be_special = re.compile(r"[%!?]|^\s*[,;/]").search
may_end_with_semicolon = re.compile(r";\s*([#\\]|$)").search

# No object of these types has a `_repr_*_` method, or can be given one.
_BARE_TYPES = frozenset((int, float, complex, bool, str, bytes, list, tuple, dict, set))


class Transformers(TransformerManager):
    """Tokenises only a cell that could hold a magic, a shell command or a `?`."""

    def __init__(self) -> None:
        super().__init__()
        self._stock = list(self.token_transformers)

    def do_token_transforms(self, lines: list[str]) -> Any:
        if self.token_transformers == self._stock and not any(map(_may_be_special, lines)):
            return lines
        return super().do_token_transforms(lines)


def text_only(display_formatter: Any, value: object) -> dict[str, Any] | None:
    """Return the bundle of a value that no rich formatter can take, or else None."""
    kind = type(value)
    if kind not in _BARE_TYPES or type(display_formatter) is not formatters.DisplayFormatter:
        return None
    by_type = display_formatter.formatters
    plain = by_type.get("text/plain")
    others = (display_formatter.ipython_display_formatter, display_formatter.mimebundle_formatter)
    for formatter in (*others, *by_type.values()):
        if formatter is not plain and _may_format(formatter, kind):
            return None
    text = plain and plain(value)
    if isinstance(text, tuple):
        return None
    return {} if text is None else {"text/plain": text}


def _may_format(formatter: Any, kind: type) -> bool:
    if type(formatter).__module__ != formatters.__name__:
        return True
    traits = formatter._trait_values  # the descriptors would cost what this saves
    printers = traits.get("type_printers")
    return bool(
        (printers and not printers.keys().isdisjoint(kind.__mro__))
        or traits.get("singleton_printers")
        or traits.get("deferred_printers")
        or hasattr(kind, traits.get("print_method", "_repr_"))
    )
