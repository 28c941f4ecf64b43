"""Asks the host where a cell's install may run. shim/PROTOCOL.md describes the exchange."""

from __future__ import annotations

import json
import os
import re
import socket
import sys
from typing import Any

from _kern_shim.core import distributions
from _kern_shim.installer import environment
from _kern_shim.installer.arguments import Arguments

_SOURCE = re.compile(r"(?:-e|--editable|-f|--find-links)[= ]*")


def _is_local(word: str) -> bool:
    path = _SOURCE.sub("", word, count=1) if _SOURCE.match(word) else word
    is_path = "/" in path or path.startswith(".") or path.endswith((".whl", ".gz", ".zip"))
    return bool(re.search(r"(^|@ *)file:", path)) or (
        (is_path or path != word) and os.path.exists(path.partition("[")[0])
    )


def _is_satisfied(requirement: str, packages: dict[str, distributions.Package]) -> bool:
    pattern = r"([\w.-]+)\s*(?:\[.*\])?\s*([<>=!~][^;]*?)?\s*(?:;.*|--hash.*)?"
    parts = re.fullmatch(pattern, requirement)
    package = packages.get(distributions.canonical(parts[1])) if parts else None
    if parts is None or package is None or package.other_python():
        return False
    if not parts[2] or parts[2] == f"=={package.version}":
        return True
    pip = environment.find_pip(from_any_python=True) or ""
    sys.path.append(pip if pip.endswith(".whl") else os.path.dirname(pip))
    try:
        specifiers = __import__("pip._vendor.packaging.specifiers", fromlist=["SpecifierSet"])
        return bool(specifiers.SpecifierSet(parts[2]).contains(package.version, True))
    except (ImportError, ValueError):
        return False


class Request:
    """One `install` command of a cell's."""

    def __init__(self, tool: str, arguments: Arguments, deps: str) -> None:
        words, requirements, constraints = arguments.with_files_read()
        self.wanted = [*arguments.operands(words), *(x for x in requirements if x[0] != "-")]
        sites = environment.sites()
        packages = distributions.find([deps, *sites, *environment.linked_folders(sites)])
        self.missing = [name for name in self.wanted if not _is_satisfied(name, packages)]
        sources = [*words, *map(" ".join, zip(words, words[1:])), *requirements]
        self.is_local = "--no-index" in sources or any(map(_is_local, sources))
        self._fields = {
            "tool": tool,
            "words": words,
            "requirements": requirements,
            "constraints": constraints,
            "works_offline": self.is_local or not self.missing,
        }

    def ask(self) -> dict[str, Any]:
        """Show the host's output, and return its last answer. Leaving interrupts the install."""
        with socket.socket(socket.AF_UNIX) as host:
            host.connect(os.environ["_KERN_INSTALL"])
            host.sendall(json.dumps(self._fields).encode() + b"\n")
            for line in host.makefile("rb"):
                answer: dict[str, Any] = json.loads(line)
                if "verdict" in answer:
                    return answer
                stream = sys.stdout if "stdout" in answer else sys.stderr
                stream.write(answer.get("stdout") or answer.get("stderr", ""))
                stream.flush()
        raise ConnectionError("the host gave no answer; restart the kernel")
