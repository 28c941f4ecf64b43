"""Changes .deps, which is flat: modules at the top, and commands in bin."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import sys
from importlib.util import cache_from_source
from pathlib import Path

from _kern_shim.core.distributions import Package
from _kern_shim.installer.staging import Staging

# A server's set-up is shown here, read-only, and each workspace's .deps has links to it.
_BASE = Path("/.kern-setup")


def _unshare(deps: Path, name: str) -> None:
    """Replace the link to the base that `name` leads through with a copy, which can be changed."""
    top = name.partition("/")[0]
    link, shared = deps / top, _BASE / top
    if link.is_symlink() and link.readlink() == shared and shared.is_dir():
        link.unlink()
        shutil.copytree(shared, link, symlinks=True)


def remove(package: Package) -> None:
    """Delete a package from the folder that holds it, and nothing outside that folder."""
    deps = Path(package.record).parent.resolve()
    for file in package.files():
        file = re.sub(r"^(\.\./)+", "", file)  # how `pip --target` lists a command
        paths = [file, cache_from_source(file)] if file.endswith(".py") else [file]
        _unshare(deps, file)
        for path in (deps / name for name in paths):
            folder = path.parent.resolve()
            if not folder.is_relative_to(deps):
                continue
            with contextlib.suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
                path.unlink()
            while folder != deps and folder.is_dir() and not os.listdir(folder):
                folder.rmdir()  # an empty folder would still be importable
                folder = folder.parent
    shutil.rmtree(package.record, ignore_errors=True)


def move_in(staging: Staging, deps: str) -> None:
    """Move what was installed. Records go last, so that a package is never listed but missing."""
    for record in staging.site.glob("*.dist-info/RECORD"):
        record.write_bytes(re.sub(rb"(?m)^(\.\./)+", b"", record.read_bytes()))
    for command in (staging.prefix / "bin").iterdir():
        _point_at_this_python(command, os.fsencode(staging.python))
    moves = []
    for path in staging.prefix.rglob("*"):
        if path.is_symlink() or not path.is_dir():
            top = staging.site if path.is_relative_to(staging.site) else staging.prefix
            moves.append((path.relative_to(top), path))
    moves.sort(key=lambda move: move[0].parts[0].endswith("-info"))
    for name, source in moves:
        _unshare(Path(deps), str(name))
        target = deps / name
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)  # a running interpreter may have the old file mapped
        shutil.move(source, target)


def _point_at_this_python(command: Path, staged: bytes) -> None:
    with command.open("rb") as file:
        start = file.read(4096)
        if not start.startswith(b"#!") or staged not in start:
            return
        body = (start + file.read()).partition(staged)[2].partition(b"\n")[2]
    python = shlex.quote(sys.executable)
    if python != sys.executable or len(python) > 120:  # too much for a #! line
        python = f"""/bin/sh\n'''exec' {python} "$0" "$@"\n' '''"""
    command.write_bytes(os.fsencode(f"#!{python}\n") + body.removeprefix(b"' '''\n"))
