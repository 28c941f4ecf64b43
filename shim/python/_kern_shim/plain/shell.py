"""Compiles and runs cells in `__main__`."""

from __future__ import annotations
import __future__

import builtins
import sys
from _ast import Expr, Expression, PyCF_ALLOW_TOP_LEVEL_AWAIT, PyCF_ONLY_AST

from _kern_shim.compat import plain_shell
from _kern_shim.core.finish import exit_status
from _kern_shim.core.guard import BUILTINS
from _kern_shim.plain.rich import Display

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from _kern_shim.compat.hooks import ImportHooks
    from _kern_shim.core.history import Entry
    from _kern_shim.core.interpreter import Interpreter
    from _kern_shim.core.state import Fields

__builtins__ = BUILTINS

_FROM_VS_CODE = "def __jupyter_exec_background__("
_CO_COROUTINE = 0x80
_FUTURE_FLAGS = __future__.annotations.compiler_flag | __future__.barry_as_FLUFL.compiler_flag


class PlainShell:
    name = "plain"
    version = ""

    def __init__(self, hooks: ImportHooks, interpreter: Interpreter) -> None:
        self._hooks = hooks
        self.interpreter = interpreter
        self.display = Display(hooks, interpreter)
        main = sys.modules["__main__"] = type(sys)("__main__")
        self.namespace = vars(main)
        self.namespace["__builtins__"] = builtins
        self.flags = PyCF_ALLOW_TOP_LEVEL_AWAIT
        self._sources: dict[str, str] = {}
        self._history: list[Entry] = []
        self._last_result: object = None
        plain_shell.patch_builtins(self.display.display, interpreter.exit)
        hooks.after("linecache", plain_shell.patch_source_lookup, self._sources)
        self._compile("a = f(0)\na", "")  # so that a spare box has paged the compiler in

    def adopt_settings(self, folder: str) -> None:
        from _kern_shim.compat import matplotlib_settings

        matplotlib_settings.apply(self._hooks, f"{folder}/matplotlib")

    def cell_sources(self) -> list[tuple[str, str]]:
        return list(self._sources.items())

    def remember(self, source: str, label: object) -> str:
        """Keep source for tracebacks and `inspect`, and return a file name to compile it under."""
        name = f"<cell {label}>"
        if self._sources.setdefault(name, source) != source:
            name = f"<cell {label}.{len(self._sources)}>"
            self._sources[name] = source
        return self.interpreter.note_cell(name, source)

    def begin_script(self, source: str, file: str) -> None:
        self._sources[file] = source
        self._hooks.after("linecache", plain_shell.patch_script_source, file)

    def show_value(self, value: object) -> None:
        self.display.result(value)

    def flush_figures(self) -> None:
        self.display.flush_figures()

    def execute(self, code: str, fields: Fields) -> Fields:
        interpreter, count = self.interpreter, fields.get("count", 0)
        done: Fields = {}
        text = None
        try:
            try:
                interpreter.allow_interrupts()
                if fields.get("script") and (name := fields.get("file")):
                    self.begin_script(code, name)
                else:
                    if not fields.get("store_history") and _FROM_VS_CODE in code:
                        from _kern_shim.plain import editor

                        code = editor.without_ipython(code, self.namespace, self.display)
                    name = self.remember(code, count)
                value = self.run(code, name)
                if value is not None and not fields.get("silent"):
                    text = self.display.result(value)
                    self._keep_result(value)
            finally:
                interpreter.interruptible = False
        except BaseException as error:
            done = interpreter.exit.outcome(error) or {
                **self.report(error),
                "exit_code": exit_status(error),
            }
        if fields.get("store_history") and not fields.get("silent"):
            self._history.append(
                (count, code, text if text is None or len(text) < 1000 else text[:1000])
            )
        if self.display.draws_figures or fields.get("user_expressions"):
            try:
                interpreter.interruptible = True
                self.display.flush_figures()
                if fields.get("user_expressions") and "error" not in done:
                    expressions = fields["user_expressions"].items()
                    done["user_expressions"] = {
                        name: self._evaluate(source) for name, source in expressions
                    }
            finally:
                interpreter.interruptible = False
        return done

    def _keep_result(self, value: object) -> None:
        # gettext keeps its own `_` in the same place, and doctest leaves None there.
        names = vars(builtins)
        last = names.get("_")
        if last is None or last is self._last_result:
            names["___"], names["__"] = names.get("__", ""), "" if last is None else last
            names["_"] = self._last_result = value

    def run(self, source: str, filename: str, scope: dict[str, Any] | None = None) -> object:
        """Run statements, and return the value of a final expression with no `;` after it."""
        self.namespace.setdefault("__builtins__", builtins)
        # Python would take a warning on the same line of another cell for a repeat.
        self.namespace.pop("__warningregistry__", None)
        statements, expression = self._compile(source, filename)
        if (statements and statements.co_flags & _CO_COROUTINE) or (
            expression and expression.co_flags & _CO_COROUTINE
        ):
            return self.interpreter.event_loop().run(
                self._as_one_task((statements, expression), scope)
            )
        if statements:
            eval(statements, self.namespace, scope)
        return expression and eval(expression, self.namespace, scope)

    async def _as_one_task(
        self, parts: tuple[CodeType | None, ...], scope: dict[str, Any] | None
    ) -> object:
        value = None
        for code in filter(None, parts):
            value = eval(code, self.namespace, scope)
            if code.co_flags & _CO_COROUTINE:
                value = await value
        return value

    def _compile(self, source: str, filename: str) -> tuple[CodeType | None, CodeType | None]:
        tree: Any = None
        try:
            tree = compile(source, filename, "exec", self.flags | PyCF_ONLY_AST, True)
        except SyntaxError:
            from _kern_shim.core import escapes

            python = escapes.translate(source)
            if python == source:
                raise
            from _kern_shim.plain.magics import Magics

            vars(builtins)[escapes.HANDLE] = Magics(self)
            source = python
        if tree is None:
            tree = compile(source, filename, "exec", self.flags | PyCF_ONLY_AST, True)
        body, last, statements, expression = tree.body, None, None, None
        if body and type(body[-1]) is Expr and not (";" in source and _is_hidden(source, body[-1])):
            last = Expression(body.pop().value)
        if body:
            statements = compile(tree, filename, "exec", self.flags, True)
            self.flags |= statements.co_flags & _FUTURE_FLAGS
        if last is not None:
            expression = compile(last, filename, "eval", self.flags, True)
        return statements, expression

    def report(self, error: BaseException) -> Fields:
        from _kern_shim.core import importnotes
        from _kern_shim.plain.errors import describe

        described = describe(error, self._sources)
        deps = self.interpreter.settings.get("deps", "")
        described["traceback"] += importnotes.explain(error, deps)
        vars(sys).update(
            last_type=type(error),
            last_value=error,
            last_exc=error,
            last_traceback=error.__traceback__,
        )
        self.interpreter.output.error(described, final=True)
        return {"error": described, "exit_code": 1}

    def _evaluate(self, source: str) -> Fields:
        from _kern_shim.core.codec import decode, encode_bundle
        from _kern_shim.plain.errors import describe

        try:
            bundle, metadata = self.display.format(
                eval(compile(source.strip(), "<expression>", "eval", 0, True), self.namespace)
            )
            return {"status": "ok", "data": decode(encode_bundle(bundle)), "metadata": metadata}
        except (Exception, SystemExit) as error:
            return {"status": "error", **describe(error, self._sources)}

    def complete(self, code: str, cursor: int) -> Fields:
        from _kern_shim.plain import assist

        return assist.complete(self.namespace, code, cursor)

    def inspect(self, code: str, cursor: int, detail: int) -> Fields:
        from _kern_shim.plain import assist

        return assist.explain(self.namespace, code, cursor, detail)

    def is_complete(self, code: str) -> Fields:
        from _kern_shim.plain import assist

        return assist.is_complete(code)

    def history(self, query: Fields) -> Fields:
        from _kern_shim.core import history

        return {"history": history.select(self._history, query)}


def _is_hidden(source: str, last: Any) -> bool:
    after = source.rpartition(";")[2].lstrip()
    if after and after[0] != "\\" and "#" not in source:
        return False  # code follows the last one
    from _kern_shim.core.script import ends_with_semicolon

    return ends_with_semicolon(source, last)
