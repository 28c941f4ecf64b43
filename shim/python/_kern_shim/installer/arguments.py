"""Reads as much of a pip or `uv pip` command line as the installer needs."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator

from _kern_shim.core.distributions import canonical
from _kern_shim.installer import environment

_ACTIONS = ("install", "uninstall", "sync", "list", "show", "freeze", "check", "download", "wheel")
_DESTINATIONS = ("--target", "-t", "--prefix", "--root", "--python", "-p")
# These only say which of the interpreter's read-only folders to write.
_IGNORED = ("--user", "--system", "--break-system-packages")
_INCLUDE = re.compile(r"(?:-r|--requirements?)[= ]*(.*)")
_MAX_FILES = 100


class Arguments:
    """The words after `pip` or `uv pip`."""

    def __init__(self, words: list[str]) -> None:
        self.words = [word for word in words if word not in _IGNORED]
        for option in ("--python", "-p"):
            for start, end, value in list(self._values(option))[::-1]:
                if _is_this_python(value):
                    del self.words[start:end]
        self.action = next((word for word in self.words if word in _ACTIONS), "")

    def _values(self, option: str) -> Iterator[tuple[int, int, str]]:
        """Yield where each use of an option starts and ends, and its value."""
        joined = option + "=" if option.startswith("--") else option
        for index, word in enumerate(self.words):
            if word == option:
                yield index, index + 2, "".join(self.words[index + 1 : index + 2])
            elif word.startswith(joined):
                yield index, index + 1, word[len(joined) :]

    def name_a_destination(self) -> bool:
        return any(list(self._values(option)) for option in _DESTINATIONS)

    def requested(self) -> set[str]:
        """Return the packages that are named, here or in requirement files.

        It may hold other words too. A name that it misses only keeps its installed version.
        """
        pending = [word.removeprefix("--upgrade-package=") for word in self.words]
        for option in ("-r", "--requirement", "--requirements"):
            pending += [f"-r {value}" for _, _, value in self._values(option)]
        if self.action == "sync":
            pending += [f"-r {word}" for word in self.words]
        names: set[str] = set()
        queue, files = [(word, "") for word in pending], 0
        while queue:
            line, folder = queue.pop()
            include = _INCLUDE.fullmatch(line)
            if include is None:
                names.update(_names_in(line))
            elif files < _MAX_FILES:
                files += 1
                path = os.path.join(folder, include[1])
                lines = (text.partition(" #")[0].strip() for text in environment.read_lines(path))
                queue += [(text, os.path.dirname(path)) for text in lines]
        return set(map(canonical, names))


def _is_this_python(value: str) -> bool:
    path = os.path.abspath(shutil.which(value) or value)
    folder = os.path.dirname(os.path.dirname(path)) if os.path.isfile(path) else path
    return value == f"3.{sys.version_info[1]}" or (
        os.path.realpath(folder) == os.path.realpath(environment.PREFIX)
    )


def _names_in(requirement: str) -> list[str]:
    """Return what a name, an archive, a URL or a project's folder may be called."""
    requirement = re.sub(r"^(-e|--editable)[= ]*", "", requirement)
    names = re.findall(r"^[\w.-]+(?=$|[\s\[<>=!~@;(])|(?<=egg=)[\w.-]+", requirement)
    names += re.findall(r"(?:^|/)([\w.-]+?)(?:-\d[^/]*\.(?:whl|gz|zip)|\.git)\b", requirement)
    for file in ("pyproject.toml", "setup.cfg", "setup.py"):
        text = "\n".join(environment.read_lines(f"{requirement.partition('[')[0]}/{file}"))
        names += re.findall(r"""\bname\s*=\s*["']?([\w.-]+)""", text)[:1]
    return names
