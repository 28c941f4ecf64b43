"""Runs a whole file as `python FILE` does, in either shell."""

from __future__ import annotations

import sys
from _ast import Expr, Expression, PyCF_ONLY_AST

from _kern_shim.core.finish import exit_status
from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

    from _kern_shim.core.state import Fields

    Report = Callable[[BaseException], Fields]

__builtins__ = BUILTINS

_INTERRUPTED = 130
_RICH_FORMS = (
    "html",
    "markdown",
    "latex",
    "svg",
    "png",
    "jpeg",
    "pdf",
    "json",
    "javascript",
    "mimebundle",
)


def compile_file(source: str, file: str) -> tuple[CodeType, CodeType | None] | None:
    """Return a file's statements and its final expression, or None if Python would refuse it.

    Such a file may still be a cell, with a magic or a top-level `await`.
    """
    try:
        tree: Any = compile(source, file, "exec", PyCF_ONLY_AST, True)
        last = None
        if tree.body and type(tree.body[-1]) is Expr and not _is_docstring(tree.body):
            if not ends_with_semicolon(source, tree.body[-1]):
                last = compile(Expression(tree.body.pop().value), file, "eval", 0, True)
        return compile(tree, file, "exec", 0, True), last
    except (SyntaxError, ValueError):
        return None


def _is_docstring(body: list[Any]) -> bool:
    return len(body) == 1 and type(getattr(body[0].value, "value", None)) is str


def ends_with_semicolon(source: str, last: Any) -> bool:
    """Tell whether a `;` follows the statement `last`."""
    line = source.encode().splitlines()[last.end_lineno - 1]
    return bool(line[last.end_col_offset :].lstrip().startswith(b";"))


def run(code: tuple[CodeType, CodeType | None], namespace: dict[str, Any]) -> object:
    """Return the final expression's value."""
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
    namespace.update(__doc__=None, __loader__=loader("__main__", code[0].co_filename))
    if sys.version_info < (3, 15):
        namespace["__cached__"] = None
    eval(code[0], namespace)
    return code[1] and eval(code[1], namespace)


def is_rich(value: object) -> bool:
    """Tell whether a value is shown as more than text, as a table or a picture is."""
    kind = type(value)
    if issubclass(kind, getattr(sys.modules.get("matplotlib.figure"), "Figure", ())):
        return True
    return any(hasattr(kind, f"_repr_{form}_") for form in _RICH_FORMS)


def fail(error: BaseException, usual_hook: object, report: Report) -> Fields:
    """Show an uncaught exception, through the script's own `sys.excepthook` if it set one."""
    from _kern_shim.core.tracebacks import hide_shim, message_of

    status = _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    hook: Any = getattr(sys, "excepthook", usual_hook)
    if hook is usual_hook or hook is sys.__excepthook__:
        return {**report(error), "exit_code": status}
    hide_shim(error)
    try:
        hook(type(error), error, error.__traceback__)
    except SystemExit as request:
        status = exit_status(request)
    except BaseException as second:
        second.__context__ = error
        return report(second)
    name, message = type(error).__name__, message_of(error)
    described = {"ename": name, "evalue": message, "traceback": [f"{name}: {message}"]}
    return {"error": described, "exit_code": status} if status else {}
