"""The few shell escapes and magics that people and agents type without thinking of IPython."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, Protocol

from _kern_shim.core import commands, packages
from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.interpreter import Interpreter
from _kern_shim.plain.errors import UsageError

__builtins__ = BUILTINS

_VARIABLE = re.compile(r"\$\$|\{\{|\}\}|\{([^{}]+)\}|\$([A-Za-z_]\w*)")
_SUPPORTED = "!cmd, %%bash, %%sh, %time, %%time, %cd, %pwd, %env, %pip and %matplotlib inline"


class _Shell(Protocol):
    """What magics need of the plain shell."""

    interpreter: Interpreter
    namespace: dict[str, Any]

    def remember(self, source: str, label: object) -> str: ...
    def run(self, source: str, filename: str, scope: dict[str, Any] | None = None) -> object: ...
    def inspect(self, code: str, cursor: int, detail: int) -> dict[str, Any]: ...


class Magics:
    """What translated cells call."""

    def __init__(self, shell: _Shell) -> None:
        self._shell = shell

    def system(self, command: str) -> None:
        self._run(self._expand(command, sys._getframe(1).f_locals))

    def capture(self, command: str) -> list[str]:
        chunks: list[str] = []
        self._run(self._expand(command, sys._getframe(1).f_locals), chunks.append)
        return "".join(chunks).splitlines()

    def help(self, line: str) -> None:
        name = line.strip("?")
        found = self._shell.inspect(name, len(name), line.count("?") - 1)
        print(found["data"]["text/plain"] if found else f"Object `{name}` not found.")

    def line(self, text: str) -> object:
        name, argument = [*text.split(None, 1), ""][:2]
        scope = sys._getframe(1).f_locals
        if name == "time":
            return self._time(argument, scope)
        argument = self._expand(argument, scope)
        if name == "cd":
            os.chdir(os.path.expanduser(" ".join(shlex.split(argument)) or "~"))
            print(os.getcwd())
        elif name == "pwd":
            return os.getcwd()
        elif name == "who_ls" and not argument:  # for VS Code's variable view
            return sorted(key for key in list(self._shell.namespace) if not key.startswith("_"))
        elif name == "env":
            return _env(argument)
        elif name == "pip":
            self._pip(argument)
        elif name != "matplotlib" or argument not in ("", "inline"):
            raise _unknown(f"%{text}" if name == "matplotlib" else f"%{name}")
        elif "matplotlib" in sys.modules:
            sys.modules["matplotlib"].use("module://_kern_shim.plain.figures")
        return None

    def cell(self, name: str, line: str, body: str, lines_before: int) -> object:
        if name == "time":
            return self._time("\n" * lines_before + body, self._shell.namespace)
        if name not in ("bash", "sh"):
            raise _unknown(f"%%{name}")
        # As an argument, a script could be no longer than 128 KiB.
        status = subprocess.run(
            [name, *shlex.split(line)], input=(body + "\n").encode(), check=False
        ).returncode
        if status:
            raise subprocess.CalledProcessError(status, f"%%{name}")
        return None

    def _time(self, source: str, scope: dict[str, Any]) -> object:
        filename = self._shell.remember(source, "timed")
        wall, before = time.perf_counter(), os.times()
        try:
            return self._shell.run(source, filename, scope)
        finally:
            wall, after = time.perf_counter() - wall, os.times()
            user, system = after.user - before.user, after.system - before.system
            print(
                f"CPU times: user {_span(user)}, sys: {_span(system)},",
                f"total: {_span(user + system)}",
            )
            print(f"Wall time: {_span(wall)}")

    def _pip(self, arguments: str) -> None:
        _, refusal = packages.pip(
            arguments, lambda line: commands.run(line, self._shell.interpreter)
        )
        if refusal:
            raise UsageError(refusal)

    def _run(self, command: str, write: Callable[[str], object] | None = None) -> None:
        status = commands.run(command, self._shell.interpreter, write=write)
        self._shell.namespace["_exit_code"] = status

    def _expand(self, text: str, scope: dict[str, Any]) -> str:
        """Fill in `{expression}` and `$name`. As in IPython, if one fails, none is filled."""

        def fill(field: re.Match[str]) -> str:
            expression = field[1] or field[2]
            return (
                str(eval(expression, self._shell.namespace, scope)) if expression else field[0][0]
            )

        try:
            return _VARIABLE.sub(fill, text)
        except Exception:
            return text


def _env(argument: str) -> object:
    if not argument:
        return dict(os.environ)
    name, *value = re.split(r"\s*=\s*|\s+", argument, maxsplit=1)
    if value:
        os.environ[name] = value[0]
        print(f"env: {name}={value[0]}")
        return None
    if name not in os.environ:
        raise UsageError(f"Environment does not have key: {name}")
    return os.environ[name]


def _span(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("μs", 1e-6)):
        if seconds >= size:
            return (
                f"{seconds / size:.3g} {unit}"
                if seconds < 999 * size
                else f"{seconds / size:.0f} {unit}"
            )
    return f"{seconds * 1e9:.0f} ns"


def _unknown(magic: str) -> UsageError:
    return UsageError(
        f"{magic} needs IPython: start with --shell ipython, on a Python that has IPython. "
        f"The plain shell knows {_SUPPORTED}."
    )
