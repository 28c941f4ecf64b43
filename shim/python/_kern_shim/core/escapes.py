"""Turns lines such as `!ls` and `%time` into Python, without IPython."""

from __future__ import annotations

import io
import re
import tokenize

from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS

# The name of the object that translated lines call.
HANDLE = "__kern_magics__"

_TARGETS = r"(?P<indent>[ \t]*)(?P<targets>\w[\w., ]*=\s*)?"
_LINE = re.compile(_TARGETS + r"(?:(?P<shell>!)|%(?=[A-Za-z]))(?P<rest>.*)", re.DOTALL)
_CELL = re.compile(r"(?P<blank>\s*)%%(?P<name>\w+)[ \t]*(?P<line>.*)\n?")
_HELP = re.compile(r"\s*(\?\??[\w.]+|[\w.]+\?\??)\s*")


def translate(source: str) -> str:
    """Replace each magic with a call on the same line. Python comes back unchanged."""
    source = _as_typed(source)
    if cell := _CELL.match(source):
        padding = "\n" * cell["blank"].count("\n")
        arguments = cell["name"], cell["line"].strip(), source[cell.end() :], len(padding) + 1
        return f"{padding}{HANDLE}.cell{arguments!r}"
    if _HELP.fullmatch(source):
        return f"{HANDLE}.help({source.strip()!r})"
    done: list[str] = []
    lines = source.split("\n")
    while len(done) < len(lines):
        line, span = lines[len(done)], 1
        if _LINE.match(line) and _starts_a_statement("\n".join([*done, ""])):
            while line.endswith("\\") and len(done) + span < len(lines):
                line, span = line[:-1] + " " + lines[len(done) + span], span + 1
            line = _LINE.sub(_as_call, line, count=1)
        done += [line] + [""] * (span - 1)
    return "\n".join(done)


def _as_typed(source: str) -> str:
    """Take off what pasting brings along: the first line's indent, and `>>>` prompts."""
    first = next((line for line in source.split("\n") if line.strip()[:1] not in "#\\\0"), "")
    if indent := first[: len(first) - len(first.lstrip(" \t"))]:
        source = re.sub(f"(?m)^{indent}", "", source)
    if first.lstrip().startswith(">>>"):
        source = re.sub(r"(?m)^(>>>|\.\.\.)( |$)", "", source)
    return source


def _as_call(magic: re.Match[str]) -> str:
    method = "line" if not magic["shell"] else "capture" if magic["targets"] else "system"
    return f"{magic['indent']}{magic['targets'] or ''}{HANDLE}.{method}({magic['rest'].strip()!r})"


def _starts_a_statement(before: str) -> bool:
    """Tell whether what follows `before` is outside every string and bracket."""
    try:
        for _ in tokenize.generate_tokens(io.StringIO(before).readline):
            pass
    except (tokenize.TokenError, SyntaxError, ValueError, SystemError):
        return False
    return True
