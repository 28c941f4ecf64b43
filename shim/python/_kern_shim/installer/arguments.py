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
_INCLUDE = re.compile(r"(-r|-c|--requirements?|--constraints?)[= ]*(.*)")
_TAKE_A_VALUE = (
    *_DESTINATIONS,
    *("-i", "--index-url", "--extra-index-url", "--index", "--default-index", "--trusted-host"),
    *("-f", "--find-links", "--only-binary", "--no-binary", "--upgrade-strategy", "--retries"),
    *("--progress-bar", "--root-user-action", "--timeout", "--default-timeout"),
)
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

    def operands(self, words: list[str]) -> list[str]:
        """Return those of `words` that are neither an option nor its value."""
        pairs = zip(["", *words], words)
        return [w for before, w in pairs if before not in _TAKE_A_VALUE and not w.startswith("-")]

    def with_files_read(self) -> tuple[list[str], list[str], list[str]]:
        """Return the words after the action, and the lines of the requirement and constraint files.

        An option that names a file gives way to that file's lines, unless there is no such file.
        """
        words: list[str] = []
        lines: dict[bool, list[str]] = {False: [], True: []}  # by whether they only constrain
        files_left = _MAX_FILES

        def add(line: str, folder: str, constrains: bool, into: list[str]) -> None:
            nonlocal files_left
            include = _INCLUDE.fullmatch(line)
            path = os.path.join(folder, include[2]) if include else ""
            if include is None or not os.path.isfile(path) or files_left == 0:
                into.append(line)
                return
            files_left -= 1
            constrains = constrains or include[1].lstrip("-").startswith("c")
            for text in _logical_lines(path):
                add(text, os.path.dirname(path), constrains, lines[constrains])

        rest = iter(part for word in self.words for part in _split_bundle(word))
        for word in rest:
            include = _INCLUDE.fullmatch(word)
            add(
                f"{word} {next(rest, '')}" if include and not include[2] else word, "", False, words
            )
        if self.action in words:
            words.remove(self.action)
        return words, lines[False], lines[True]

    def requested(self) -> set[str]:
        """Return the packages that are named, here or in requirement files.

        It may hold other words too. A name that it misses only keeps its installed version.
        """
        words, requirements, _ = self.with_files_read()
        words = [word.removeprefix("--upgrade-package=") for word in words]
        return {canonical(name) for line in words + requirements for name in _names_in(line)}


def _split_bundle(word: str) -> list[str]:
    """Turn -qr into -q and -r."""
    return [word[:-1], "-r"] if re.fullmatch(r"-[qvU]+r", word) else [word]


def _logical_lines(path: str) -> list[str]:
    """Return a requirements file's lines, joined where they go on, and with no comments."""
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in environment.read_lines(path))
    joined = "\n".join(lines).replace("\\\n", " ")
    return [" ".join(line.split()) for line in joined.splitlines() if line.strip()]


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
