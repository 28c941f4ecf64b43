"""Serves the code that VS Code runs for completion, help and variables, which expects IPython.

Only that code is changed. A stand-in for IPython itself would mislead every library.
"""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any

from _kern_shim.core.guard import BUILTINS
from _kern_shim.plain import assist

if TYPE_CHECKING:
    from _kern_shim.plain.rich import Display

__builtins__ = BUILTINS

_HANDLE = "__kern_editor__"


class _Editor:
    def __init__(self, namespace: dict[str, Any], display: Display) -> None:
        self._namespace, self.display = namespace, display.display

    def do_complete(self, code: str, cursor: int) -> dict[str, Any]:
        return {"status": "ok", **assist.complete(self._namespace, code, cursor)}

    def do_inspect(self, code: str, cursor: int, detail: int = 0) -> dict[str, Any]:
        data = assist.explain(self._namespace, code, cursor, detail).get("data", {})
        return {"status": "ok", "found": bool(data), "data": data, "metadata": {}}


def without_ipython(code: str, namespace: dict[str, Any], display: Display) -> str:
    vars(builtins)[_HANDLE] = _Editor(namespace, display)
    code = code.replace("from IPython.display import display", f"display = {_HANDLE}.display", 1)
    return code.replace("get_ipython().kernel.do_", f"{_HANDLE}.do_", 1)
