"""Makes `pip install` in a cell answer at once when the box has no network."""

from __future__ import annotations

import importlib
import os
import re
import shlex
import sys
from typing import TYPE_CHECKING, Any

from _kern_shim.core import paths
from _kern_shim.core.guard import BUILTINS

if TYPE_CHECKING:
    from _kern_shim.core.state import State

__builtins__ = BUILTINS

_INSTALL = re.compile(
    r"\s*(?:\S*python[\d.]*'?\s+-m\s+|uv\s+)?pip[\d.]*\s+(?:-\S+\s+)*install\s(.*)", re.DOTALL
)
_LOCAL_SOURCES = ("--no-index", "-f", "--find-links", "-e", "--editable", "-h", "--help")
_TAKE_A_VALUE = (
    "-i",
    "--index-url",
    "--extra-index-url",
    "-c",
    "--constraint",
    "-t",
    "--target",
    "--progress-bar",
)


class OfflineError(Exception):
    """The command needs a package index."""


def pip_command(arguments: str) -> str:
    return f"{shlex.quote(sys.executable)} -m pip {arguments}"


def check(command: str, settings: dict[str, Any]) -> str | None:
    """Return what to run in place of `command`, or None if all that it installs is there."""
    install = _INSTALL.match(command)
    if install is None or settings.get("network"):
        return command
    offline = f"export PIP_NO_INDEX=1 UV_OFFLINE=1; {command}"
    try:
        lexer = shlex.shlex(install[1], posix=True, punctuation_chars=";&|")
        lexer.whitespace_split = True
        words = [word for word in lexer if not re.match(r"\d?>|/dev/null", word)]
        plain = next(
            (words[:index] for index, word in enumerate(words) if word[:1] in ";&|"), words
        )
        wanted = _requirements(plain)
    except (ValueError, OSError):
        return offline
    if (
        not wanted
        or any(word.partition("=")[0] in _LOCAL_SOURCES for word in words)
        or any(map(_is_local, wanted))
    ):
        return offline
    if missing := [requirement for requirement in wanted if not _is_installed(requirement)]:
        setup = shlex.quote(f"pip install {shlex.join(missing)}")
        raise OfflineError(
            f"pip cannot download {', '.join(missing)}: the sandbox has no network. "
            f"Start kern-kernel with --setup {setup}, which installs before the first cell, "
            "or with --network. A package that you install into the "
            "kernel's Python outside the sandbox is seen here too."
        )
    for requirement in wanted:
        print(f"Requirement already satisfied: {requirement}")
    # Only what follows `&&` or `;` is left to do.
    rest = re.search(r"(?:&&|;\s)(.*)", install[1], re.DOTALL) if plain != words else None
    return check(rest[1], settings) if rest else None


def refresh(command: str, state: State) -> None:
    """Let imports see what `command` may have installed."""
    if "install" in command:
        importlib.invalidate_caches()
        paths.read_pth_files(state.settings.get("deps", ""), state.pth_files)


def _requirements(words: list[str]) -> list[str]:
    wanted: list[str] = []
    for previous, word in zip(["", *words], words):
        if previous in ("-r", "--requirement"):
            with open(word, encoding="utf-8") as file:
                lines = (line.partition("#")[0].strip() for line in file)
                wanted += [line for line in lines if line and not line.startswith("-")]
        elif previous not in _TAKE_A_VALUE and not word.startswith("-"):
            wanted.append(word)
    return wanted


def _is_local(requirement: str) -> bool:
    looks_like_a_path = (
        "/" in requirement
        or requirement.startswith(".")
        or requirement.endswith((".whl", ".gz", ".zip"))
    )
    return requirement.startswith("file:") or (
        looks_like_a_path and os.path.exists(requirement.partition("[")[0])
    )


def _is_installed(requirement: str) -> bool:
    from importlib import metadata

    parts = re.fullmatch(r"([\w.-]+)\s*(?:\[.*\])?\s*([<>=!~][^;]*)?(?:;.*)?", requirement)
    if parts is None:
        return False
    try:
        version = metadata.version(parts[1])
    except metadata.PackageNotFoundError:
        return False
    if not parts[2]:
        return True
    for home in ("packaging", "pip._vendor.packaging"):
        try:
            return bool(
                importlib.import_module(f"{home}.specifiers")
                .SpecifierSet(parts[2])
                .contains(version, True)
            )
        except (ImportError, ValueError):
            continue
    return parts[2].strip() == f"=={version}"
