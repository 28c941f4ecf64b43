"""The workspace's files. The server follows no link that a cell has planted."""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
import shutil
import tempfile
import warnings
from typing import Union
from urllib.parse import quote

from ._errors import SandboxError
from ._http import Endpoint
from ._results import FileInfo

Path = Union[str, "os.PathLike[str]"]

# With no links and no .git, so that a sandbox without a server can restore it too.
_SNAPSHOT = "/snapshot?portable"


def _route(path: Path) -> str:
    name = posixpath.normpath(path)
    if "\0" in name:
        raise SandboxError(f"path contains a NUL byte: {name!r}")
    if name.startswith("/") or name.partition("/")[0] == "..":
        raise SandboxError(f"path escapes the workspace: {name!r}; give one relative to it")
    return "/files/" + ("" if name == "." else quote(os.fsencode(name)))


def write(endpoint: Endpoint, path: Path, data: bytes | str) -> None:
    body = data.encode() if isinstance(data, str) else data
    if not isinstance(body, bytes):
        body = memoryview(body).tobytes()
    with endpoint.request("PUT", _route(path), body):
        pass


def read(endpoint: Endpoint, path: Path, max_bytes: int | None) -> bytes:
    with endpoint.request("GET", _route(path)) as response, endpoint.reaching():
        if response.getheader("Content-Type") == "application/json":
            raise SandboxError(f"{os.fspath(path)!r} is a folder; list it with list_files")
        if max_bytes is None or (response.length is not None and response.length <= max_bytes):
            return response.read()
        if response.length is None and len(data := response.read(max_bytes + 1)) <= max_bytes:
            return data
    raise SandboxError(
        f"{os.fspath(path)!r} is larger than max_bytes={max_bytes}, and was not read"
    )


def list_below(endpoint: Endpoint, folder: Path) -> list[FileInfo]:
    route = _route(folder).rstrip("/") + "/"
    with endpoint.request("GET", route) as response, endpoint.reaching():
        return [FileInfo(file["path"], file["size"], "created") for file in json.load(response)]


def snapshot(endpoint: Endpoint, dest: Path) -> None:
    # `dest` may be in the workspace: a part of it must not be archived, nor a link there followed.
    draft = f"{os.fspath(dest)}.{os.urandom(6).hex()}.part"
    with tempfile.TemporaryFile() as whole:
        with endpoint.request("GET", _SNAPSHOT) as response:
            while True:
                with endpoint.reaching():
                    data = response.read(1 << 20)
                if not data:
                    break
                whole.write(data)
        whole.seek(0)
        try:
            with open(draft, "xb") as file:
                shutil.copyfileobj(whole, file)
            os.replace(draft, dest)
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)
    if (count := (response.trailer or {}).get("Kern-Left-Out", "0")) != "0":
        message = f"snapshot: {count} links, special files or repositories were not archived"
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def restore(endpoint: Endpoint, src: Path) -> None:
    with open(src, "rb") as archive, endpoint.request("PUT", _SNAPSHOT, archive) as response:
        with endpoint.reaching():
            left_out = json.load(response)["left_out"]
    if left_out:
        warnings.warn(f"restore: left out {left_out[:10]}", RuntimeWarning, stacklevel=3)
