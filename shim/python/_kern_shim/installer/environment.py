"""Finds the folders of this interpreter, which was started without `site`, and a pip for it."""

from __future__ import annotations

import glob
import os
import shutil
import site
import sys
import sysconfig

PREFIX = os.path.dirname(os.path.dirname(sys.executable))
LIBRARY = os.path.basename(sysconfig.get_path("stdlib"))  # such as python3.12


def read_lines(path: str) -> list[str]:
    """Return a text file's lines, or none if it cannot be read."""
    try:
        with open(path, "rb") as file:
            data = file.read(1 << 22)
    except OSError:
        return []
    wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return data.decode("utf-16" if wide else "utf-8-sig", "replace").splitlines()


def venv_settings() -> dict[str, str]:
    """Return the content of pyvenv.cfg. It is empty outside a virtual environment."""
    pairs = (line.partition("=") for line in read_lines(f"{PREFIX}/pyvenv.cfg"))
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def _base_sites() -> list[str]:
    return [site.getusersitepackages(), *site.getsitepackages([sys.base_prefix])]


def sites() -> list[str]:
    """List the folders of installed packages, in the order of imports."""
    venv = venv_settings()
    folders = [f"{PREFIX}/{lib}/{LIBRARY}/site-packages" for lib in ("lib", "lib64") if venv]
    if not venv or venv.get("include-system-site-packages", "").lower() == "true":
        folders += _base_sites()
    return [folder for folder in folders if os.path.isdir(folder)]


def linked_folders(folders: list[str]) -> list[str]:
    """List what the `.pth` files of `folders` add. An old editable install has its record there."""
    return [
        os.path.join(folder, line.strip())
        for folder in folders
        for file in sorted(glob.glob(glob.escape(folder) + "/*.pth"))
        for line in read_lines(file)
        if line.strip() and not line.startswith(("#", "import "))
    ]


def find_pip(from_any_python: bool) -> str | None:
    """Return a pip package or wheel. An environment with none borrows one, as it is pure Python."""
    candidates = [f"{folder}/pip" for folder in sites()]
    bundled = sysconfig.get_path("stdlib") + "/ensurepip/_bundled"
    for folder in filter(None, (sysconfig.get_config_var("WHEEL_PKG_DIR"), bundled)):
        candidates += glob.glob(glob.escape(folder) + "/pip-*.whl")
    candidates += [f"{folder}/pip" for folder in _base_sites()]
    if from_any_python:  # it may be too old for this one
        candidates += sorted(glob.glob("/usr/lib/python3*/*-packages/pip"), reverse=True)
    return next(filter(os.path.exists, candidates), None)


def find_program(name: str) -> str | None:
    """Return the real program of that name, and not the command that stands in for it."""
    folders = [path for path in os.get_exec_path() if not path.endswith(f"/commands/{name}")]
    return shutil.which(name, path=os.pathsep.join(folders))
