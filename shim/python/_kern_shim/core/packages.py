"""`%pip`, and what follows an install. The installer itself is a program of its own."""

from __future__ import annotations

import importlib
import shlex
import sys
import tempfile
from collections.abc import Callable
from typing import TYPE_CHECKING

from _kern_shim.core import paths
from _kern_shim.core.guard import BUILTINS, FOLDER

if TYPE_CHECKING:
    from _kern_shim.core.state import State

__builtins__ = BUILTINS


def pip(arguments: str, run: Callable[[str], int]) -> tuple[int, str]:
    """Give `run` the command for `%pip`. Return its status, and why it was refused, if it was."""
    with tempfile.NamedTemporaryFile("r", encoding="utf-8") as refusal:
        program = [sys.executable, "-E", "-S", f"{FOLDER}../_kern_install.py", "pip"]
        command = f"_KERN_REFUSAL={shlex.quote(refusal.name)} {shlex.join(program)} {arguments}"
        return run(command), refusal.read()


def refresh(command: str, state: State) -> None:
    """Let imports see what `command` may have installed."""
    if "install" in command:
        importlib.invalidate_caches()
        paths.read_pth_files(state.settings.get("deps", ""), state.pth_files)
