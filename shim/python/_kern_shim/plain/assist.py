"""Completion, inspection and `is_complete`. None of them makes a call that the code holds."""

from __future__ import annotations

import builtins
import codeop
import inspect
import keyword
import os
import pkgutil
import re
import reprlib
import sys
import warnings
from _ast import PyCF_ALLOW_TOP_LEVEL_AWAIT, PyCF_ONLY_AST
from typing import Any

from _kern_shim.core import escapes
from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS

# One step from a value to another: an attribute, or an index that is a literal.
_INDEX = r"""(?P<number>-?\d+)|'(?P<single>[^'\\]*)'|"(?P<double>[^"\\]*)\""""
_STEP = rf"\.(?P<attribute>\w+)|\[(?:{_INDEX})\]"
_CHAIN = r"(?<![\w.\])'\"])[^\W\d]\w*(?:" + re.sub(r"\?P<\w+>", "?:", _STEP) + ")*"
_LOOK_BACK = 500
_MISSING = object()


def _resolve(namespace: dict[str, Any], chain: str) -> Any:
    head = re.split(r"[.\[]", chain, maxsplit=1)[0]
    try:
        value = namespace[head] if head in namespace else getattr(builtins, head)
        for step in re.finditer(_STEP, chain[len(head) :]):
            if step["attribute"]:
                value = getattr(value, step["attribute"])
            else:
                key = (
                    int(step["number"])
                    if step["number"]
                    else step["single"] or step["double"] or ""
                )
                if isinstance(value, dict) and key not in value:
                    return _MISSING  # a defaultdict would grow
                value = value[key]
    except Exception:
        return _MISSING
    return value


def complete(namespace: dict[str, Any], code: str, cursor: int) -> dict[str, Any]:
    cursor = max(0, min(cursor, len(code)))
    above, _, line = code[:cursor].rpartition("\n")
    prefix, names = _candidates({**_names_in(above), **namespace}, line[-_LOOK_BACK:])
    matches = {name for name in names if isinstance(name, str) and name.startswith(prefix)}
    if not prefix:
        matches = {name for name in matches if not name.startswith(("_", "."))}
    return {
        "matches": sorted(matches),
        "cursor_start": cursor - len(prefix),
        "cursor_end": cursor,
        "metadata": {},
    }


def _names_in(code: str) -> dict[str, Any]:
    """Guess what the lines above the cursor will define. Only loaded modules get their value."""
    bound = re.findall(r"\b(?:def|class|for|as) +([^\W\d]\w*)|\b([^\W\d]\w*) *=(?!=)", code)
    bound += re.findall(r"[(,] *([^\W\d]\w*)()", "".join(re.findall(r"\bdef .*", code)))
    names: dict[str, Any] = {name: _MISSING for pair in bound for name in pair if name}
    names = {name: value for name, value in names.items() if name not in vars(builtins)}
    for module, alias in re.findall(r"(?m)^[ \t]*import +([\w.]+)(?: +as +(\w+))?", code):
        name = module if alias else module.partition(".")[0]
        names[alias or name] = sys.modules.get(name, _MISSING)
    return names


def _candidates(namespace: dict[str, Any], line: str) -> tuple[str, list[Any]]:
    """Return the text that is being completed, and all that could stand in its place."""
    if found := re.match(r"\s*from\s+([\w.]+)\s+import\s+\(?(?:[\w ]+,\s*)*(\w*)$", line):
        return found[2], _modules(found[1]) + (
            dir(sys.modules[found[1]]) if found[1] in sys.modules else []
        )
    if found := re.match(r"\s*(?:from\s+|import\s+(?:[\w. ]+,\s*)*)(?:([\w.]+)\.)?(\w*)$", line):
        return found[2], _modules(found[1])
    if found := re.search(rf"""({_CHAIN})\[['"]([^'"]*)$""", line):
        container = _resolve(namespace, found[1])
        keys = getattr(container, "_ipython_key_completions_", None) or getattr(
            container, "keys", list
        )
        return found[2], list(keys())
    outside_strings = re.sub(r"""'[^']*'|"[^"]*\"""", "", line)
    if (found := re.search(r"""(?<![fF])['"]([^'"]*/)?([^'"/]*)$""", line)) and re.search(
        "['\"]", outside_strings
    ):
        return found[2], _files(found[1] or ".")
    if found := re.search(rf"({_CHAIN})\.(\w*)$", line):
        value = _resolve(namespace, found[1])
        return found[2], [] if value is _MISSING else dir(value)
    prefix = re.split(r"\W", line)[-1]
    if line.removesuffix(prefix).endswith("."):
        return prefix, _literal_attributes(line.removesuffix(prefix)[:-1])
    return prefix, [
        *namespace,
        *vars(builtins),
        *keyword.kwlist,
        *_parameters(_resolve(namespace, _callee(line))),
    ]


def _literal_attributes(before: str) -> list[str]:
    if before.endswith(("'", '"')):
        return dir(str)
    if re.search(r"""(?<![\w)\]'"])\[[^\[\]]*\]$""", before):
        return dir(list)
    return dir(dict) if re.search(r"\{([^{}]*:[^{}]*)?\}$", before) else []


def _modules(package: str | None) -> list[str]:
    if not package:
        return [*sys.builtin_module_names, *(module.name for module in pkgutil.iter_modules())]
    loaded = [
        name.rpartition(".")[2] for name in list(sys.modules) if name.rpartition(".")[0] == package
    ]
    folders = getattr(sys.modules.get(package), "__path__", None)
    folders = folders or [os.path.join(entry, *package.split(".")) for entry in sys.path]
    return loaded + [module.name for module in pkgutil.iter_modules(folders)]


def _files(folder: str) -> list[str]:
    try:
        with os.scandir(os.path.expanduser(folder)) as entries:
            return [entry.name + "/" * entry.is_dir() for entry in entries]
    except (OSError, ValueError):
        return []


def _parameters(function: Any) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [f"{p.name}=" for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def _callee(before: str) -> str:
    """Return the name in front of the innermost bracket that is still open."""
    depth = 0
    for index in reversed(range(len(before))):
        depth += {")": 1, "(": -1}.get(before[index], 0)
        if depth < 0:
            found = re.search(rf"{_CHAIN}$", before[:index])
            return found[0] if found else ""
    return ""


def explain(namespace: dict[str, Any], code: str, cursor: int, detail: int) -> dict[str, Any]:
    cursor = max(0, min(cursor, len(code)))
    before = code[:cursor][-_LOOK_BACK:]
    under_cursor = re.search(rf"{_CHAIN}$", before + re.split(r"\W", code[cursor:], maxsplit=1)[0])
    for name in (under_cursor[0] if under_cursor else "", _callee(before)):
        value = _resolve(namespace, name)
        if value is not _MISSING:
            return {"data": {"text/plain": _describe(name, value, detail)}}
    return {}


def _describe(name: str, value: Any, detail: int) -> str:
    def attempt(function: Any) -> str:
        try:
            return str(function(value) or "")
        except Exception:
            return ""

    signature, source = attempt(inspect.signature), attempt(inspect.getsource) if detail else ""
    facts = {
        "Signature": signature and name + signature,
        "Type": type(value).__name__,
        "Value": "" if callable(value) else attempt(reprlib.repr),
        "File": attempt(inspect.getfile),
        "Source": source,
        "Docstring": "" if source else attempt(inspect.getdoc),
    }
    return "\n".join(
        f"{label}:" + ("\n" if "\n" in text else " ") + text
        for label, text in facts.items()
        if text
    )


def is_complete(code: str) -> dict[str, Any]:
    last = code.rpartition("\n")[2]
    indent = last[: len(last) - len(last.lstrip())]
    if code.lstrip().startswith("%%"):
        return {"status": "incomplete", "indent": ""} if last.strip() else {"status": "complete"}
    compiler = codeop.CommandCompiler()
    compiler.compiler.flags |= PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compiled = compiler(escapes.translate(code), "<cell>", "exec")
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        return {"status": "invalid"}
    if compiled is None:
        return {
            "status": "incomplete",
            "indent": indent + "    " * last.partition("#")[0].rstrip().endswith(":"),
        }
    # A block goes on until a blank line, as at Python's own prompt.
    if indent and last.strip() and _ends_inside_a_block(code):
        return {"status": "incomplete", "indent": indent}
    return {"status": "complete"}


def _ends_inside_a_block(code: str) -> bool:
    tree: Any = compile(
        escapes.translate(code), "<cell>", "exec", PyCF_ALLOW_TOP_LEVEL_AWAIT | PyCF_ONLY_AST, True
    )
    return bool(tree.body) and (hasattr(tree.body[-1], "body") or hasattr(tree.body[-1], "cases"))
