"""Prepares each Python that is started in a box: PYTHONPATH leads here.

It adds the `.pth` files of .deps, which PYTHONPATH does not, and hands pip over to the installer.
"""

from __future__ import annotations

import os
import site
import sys

_HERE = os.path.dirname(__file__)
_DEPS = os.environ.get("KERN_KERNEL_DEPS", "")
_PYTHON = os.environ.get("_KERN_PYTHON", "")  # the interpreter that .deps belongs to


def _is_another_environment() -> bool:
    if "/" not in _PYTHON:  # an image's, which is known only by name
        return sys.prefix != sys.base_prefix and os.access(sys.prefix, os.W_OK)
    if os.path.realpath(sys.prefix) == os.path.realpath(os.path.dirname(_PYTHON) + "/.."):
        return False
    return sys.prefix != sys.base_prefix or os.access(sys.prefix + "/conda-meta", os.W_OK)


def _installer_name() -> str:
    """Return "pip" or "uv" if that is the program that this process is about to run."""
    name = os.path.basename(sys.argv[0]) if getattr(sys, "argv", None) else ""
    if name != "-m":
        return "pip" if name.rstrip("0123456789.") == "pip" else ""
    with open("/proc/self/cmdline", "rb") as file:
        module = file.read().split(b"\0")[-1 - len(sys.argv)].decode(errors="replace")
    if module.startswith("-"):  # as in -mpip
        module = module.partition("m")[2]
    return module if module in ("pip", "uv") else ""


class _EmptyFolder:
    """A finder that finds nothing."""

    def find_spec(self, *_: object) -> None:
        return None


def _import_only_installed_code() -> None:
    """Keep what a cell wrote out of the set-up box. An editable install may lead to it."""
    installed = (f"{sys.prefix}/lib", f"{sys.base_prefix}/lib", "/usr/lib", "/nix/store/")
    sys.path[:] = [
        entry for entry in sys.path if entry.startswith(installed) or entry.endswith("-packages")
    ]
    if sys.version_info < (3, 11):  # which has no PYTHONSAFEPATH
        sys.path_importer_cache[os.getcwd()] = _EmptyFolder()  # type: ignore[assignment,unused-ignore]


sys.path[:] = [entry for entry in sys.path if entry != _HERE]
_is_other = _is_another_environment()
if _PYTHON and not _is_other and (_tool := _installer_name()):
    _script = os.path.normpath(_HERE + "/../../_kern_install.py")
    os.execvp(_PYTHON, [_PYTHON, "-E", "-S", _script, _tool, *sys.argv[1:]])
if "_KERN_SETUP" in os.environ:
    _import_only_installed_code()
elif _is_other:
    sys.path[:] = [entry for entry in sys.path if entry != _DEPS]
elif _DEPS:
    site.addsitedir(_DEPS)

# The interpreter may have a sitecustomize of its own, which this one hid.
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ModuleNotFoundError:
    sys.modules[__name__] = _this
