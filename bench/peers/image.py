"""Pack the running interpreter as an image for `kern load`: python image.py TAG FILE.

kern-sandbox runs images only. This one holds the same interpreter that kern-kernel runs from the
host, at the same paths, with its shared libraries and with bytecode for the standard library.
"""

from __future__ import annotations

import hashlib
import importlib.util
import io
import json
import os
import platform
import py_compile
import re
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

LEFT_OUT = {"site-packages", "dist-packages", "__pycache__", "test", "tests", "idlelib", "lib2to3"}


class Archive:
    """A tar in memory whose files bring their parent folders with them."""

    def __init__(self) -> None:
        self._buffer = io.BytesIO()
        self._tar = tarfile.TarFile(fileobj=self._buffer, mode="w")
        self._folders = {Path("/"), Path()}

    def folder(self, path: Path) -> None:
        if path not in self._folders:
            self._folders.add(path)
            self._add(path, tarfile.DIRTYPE)

    def file(self, path: Path, data: bytes) -> None:
        self._add(path, tarfile.REGTYPE, data)

    def link(self, path: Path, target: Path) -> None:
        self._add(path, tarfile.SYMTYPE, target=str(target))

    def _add(self, path: Path, kind: bytes, data: bytes = b"", target: str = "") -> None:
        self.folder(path.parent)
        info = tarfile.TarInfo(str(path).lstrip("/"))
        info.type, info.size, info.mode, info.linkname = kind, len(data), 0o755, target
        self._tar.addfile(info, io.BytesIO(data))

    def finish(self) -> bytes:
        self._tar.close()
        return self._buffer.getvalue()


def standard_library() -> Iterator[Path]:
    for folder, subfolders, names in os.walk(sysconfig.get_path("stdlib")):
        subfolders[:] = [s for s in subfolders if s not in LEFT_OUT and not s.startswith("config-")]
        yield from (path for name in names if (path := Path(folder, name)).is_file())


def shared_libraries(programs: list[Path]) -> set[Path]:
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    return {Path(os.path.normpath(path)) for path in re.findall(r"(/\S+) \(0x", listing)}


def bytecode(source: Path) -> bytes:
    """Compile so that Python trusts the result whatever time the unpacked source carries."""
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "compiled")
        mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
        py_compile.compile(str(source), str(compiled), doraise=True, invalidation_mode=mode)
        return compiled.read_bytes()


def layer() -> bytes:
    python = Path(sys.executable).resolve()
    files = {python, Path("/bin/sh"), *standard_library()}
    files |= shared_libraries([python, Path("/bin/sh"), *(f for f in files if f.suffix == ".so")])
    # Those of the system's libraries that numpy needs, for the row that mounts pandas.
    packages = Path(sysconfig.get_path("purelib"))
    wanted = shared_libraries(list(packages.glob("numpy/_core/*.so")))
    files |= {f for f in wanted if packages not in f.parents}
    files |= {f for f in [Path("/etc/ld.so.cache")] if f.exists()}
    archive = Archive()
    for path in sorted(files):
        archive.file(path, path.read_bytes())
        if path.suffix == ".py":
            archive.file(Path(importlib.util.cache_from_source(str(path))), bytecode(path))
    archive.link(Path("/usr/local/bin/python3"), python)
    for name in ("dev", "proc", "sys", "tmp", "workspace"):
        archive.folder(Path("/", name))
    return archive.finish()


def main() -> None:
    tag, destination = sys.argv[1:]
    files = layer()
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8"]},
        "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(files).hexdigest()]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]
    image = Archive()
    image.file(Path("layer.tar"), files)
    image.file(Path("config.json"), json.dumps(config).encode())
    image.file(Path("manifest.json"), json.dumps(manifest).encode())
    Path(destination).write_bytes(image.finish())


if __name__ == "__main__":
    main()
