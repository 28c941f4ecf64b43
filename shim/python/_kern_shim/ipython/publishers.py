"""Where IPython sends a cell's value and its displays."""

# mypy: allow-untyped-calls

from __future__ import annotations

import contextlib
import io
import re
import threading
import tokenize
from collections.abc import Callable
from typing import Any

from IPython.core import displayhook, displaypub

from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS

Table = dict[str, Any]

_may_end_with_semicolon = re.compile(r";\s*([#\\]|$)").search


class ResultPublisher(displayhook.DisplayHook):
    shell: Any
    formatting = False

    def quiet(self) -> bool:
        """Look for the `;` in the running cell. IPython looks in the last one that it recorded."""
        cell = self.shell.cells[-1] if self.shell.cells else ""
        is_recorded = self.shell.history_manager.input_hist_raw[-1:] == [cell.rstrip("\n")]
        if is_recorded:
            parsed = self.shell.history_manager.input_hist_parsed
            return bool(parsed and _may_end_with_semicolon(parsed[-1]) and super().quiet())
        return ";" in cell and _ends_with_semicolon(
            self.shell.input_transformer_manager.transform_cell(cell)
        )

    def compute_format_data(self, result: object) -> Any:
        self.shell.user_ns.setdefault("_oh", self.shell.history_manager.output_hist)
        self.formatting = True
        try:
            return super().compute_format_data(result)
        finally:
            self.formatting = False

    def write_output_prompt(self) -> None:
        """The front end draws the prompt."""

    def write_format_data(self, format_dict: Table, md_dict: Table | None = None) -> None:
        final = len(self.shell.cells) == 1 and self.shell.ast_node_interactivity == "last_expr"
        self.shell.interpreter.output.result(format_dict, md_dict, final)

    def finish_displayhook(self) -> None:
        self._is_active = False


def _ends_with_semicolon(code: str) -> bool:
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    words = [token.string for token in tokens if token.type != tokenize.COMMENT]
    return [word for word in words if word.strip()][-1:] == [";"]


class _Hooks(threading.local):
    def __init__(self) -> None:
        self.functions: list[Callable[[Table], Table | None]] = []


class DisplayPublisher(displaypub.DisplayPublisher):
    shell: Any

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._hooks = _Hooks()

    def publish(
        self,
        data: Table,
        metadata: Table | None = None,
        source: object = None,
        *,
        transient: Table | None = None,
        update: bool = False,
        **_: object,
    ) -> None:
        self._validate_data(data, metadata)
        content = {"data": data, "metadata": metadata or {}, "transient": transient or {}}
        self._send("update_display_data" if update else "display_data", content)

    def clear_output(self, wait: bool = False) -> None:
        self._send("clear_output", {"wait": wait})

    def _send(self, kind: str, content: Table) -> None:
        session = self.shell.kernel.session
        if not self._hooks.functions:
            session.send(None, kind, content)
            return
        message = session.msg(kind, content)
        for hook in self._hooks.functions:
            if (message := hook(message)) is None:
                return
        session.send(None, message)

    def register_hook(self, hook: Callable[[Table], Table | None]) -> None:
        """Pass this thread's messages through `hook`, which keeps one by returning None."""
        self._hooks.functions.append(hook)

    def unregister_hook(self, hook: Callable[[Table], Table | None]) -> bool:
        with contextlib.suppress(ValueError):
            self._hooks.functions.remove(hook)
            return True
        return False
