"""Reads the records of installed packages. It imports and runs nothing of them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from importlib.metadata import PathDistribution
from pathlib import Path

from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS


def canonical(name: str) -> str:
    """Return the spelling by which two names of one package are equal."""
    return re.sub(r"[-_.]+", "-", name).lower()


class Package:
    """One installed package. `record` is its .dist-info or .egg-info."""

    def __init__(self, record: str) -> None:
        self.record = record
        self.distribution = PathDistribution(Path(record))
        metadata = self.distribution.metadata
        self.name = canonical(metadata["Name"])
        self.version = metadata["Version"].strip()
        self.extras: list[str] = metadata.get_all("Provides-Extra") or []

    def read(self, name: str) -> str:
        try:
            return self.distribution.read_text(name) or ""
        except (OSError, ValueError):
            return ""

    def files(self) -> list[str]:
        """List its files, relative to the folder that holds `record`."""
        import csv

        if listed := self.read("RECORD"):
            return [row[0] for row in csv.reader(listed.splitlines()) if row]
        inside = os.path.basename(self.record)
        lines = self.read("installed-files.txt").splitlines()
        return [os.path.normpath(f"{inside}/{line}") for line in lines]

    def modules(self) -> set[str]:
        """Return the top-level names that it makes importable."""
        tops = {file.partition("/")[0] for file in self.files()}
        names = {top.partition(".")[0] for top in tops if not top.endswith("-info")}
        return (names - {"", "bin", "__pycache__"}) or {self.name.replace("-", "_")}

    def tags(self) -> list[str]:
        return re.findall(r"(?m)^Tag: *([\w.]+-[\w.]+-[\w.]+)", self.read("WHEEL"))

    def other_python(self) -> str:
        """Describe the interpreter that it was built for, or return "" if this one can load it."""
        misfits = [_misfit(*tag.split("-")) for tag in self.tags()]
        return misfits[0] if misfits and all(misfits) else ""


def _misfit(python: str, abi: str, platform: str) -> str:
    machine = re.search(r"linux\w*?_(x86_64|aarch64|i686|ppc64le|s390x)", platform)
    if machine and machine[1] != os.uname().machine:
        return f"a Python on {machine[1]}"
    built = re.fullmatch(r"cp3(\d+)", python)
    if built is None or abi == "none":
        return ""
    threads = "t" if "t" in sys.abiflags else ""
    if abi.startswith("abi3"):
        fits = int(built[1]) <= sys.version_info[1] and f"abi3{threads}" in abi.split(".")
    else:
        fits = int(built[1]) == sys.version_info[1] and abi.endswith("t") == bool(threads)
    if fits and sys.implementation.name == "cpython":
        return ""
    return f"Python 3.{built[1]}{'t' if abi.endswith('t') else ''}"


def find(folders: Iterable[str]) -> dict[str, Package]:
    """Return the packages in `folders` by name. As with imports, the first folder wins."""
    found: dict[str, Package] = {}
    for folder in folders:
        try:
            names = sorted(os.listdir(folder))
        except OSError:
            continue
        for name in names:
            if name.endswith((".dist-info", ".egg-info")):
                try:
                    package = Package(os.path.join(folder, name))
                except Exception:  # a damaged record, which pip skips too
                    continue
                found.setdefault(package.name, package)
    return found
