"""Gives the shell the user's IPython configuration and start-up files, as ipykernel would."""

# mypy: allow-untyped-calls

from __future__ import annotations

import logging
import sys
from types import SimpleNamespace
from typing import Any

from IPython.core.shellapp import InteractiveShellApp
from traitlets.config import Application, Config

from _kern_shim.core.guard import BUILTINS

__builtins__ = BUILTINS


class IPKernelApp(InteractiveShellApp):
    """Configuration files know the kernel's settings by this name."""

    def __init__(self, shell: Any, folder: str) -> None:
        # The section's other options are for ipykernel's own application, and would give warnings.
        config, known = Config(shell.config), self.class_trait_names(config=True)
        config.IPKernelApp = Config({k: v for k, v in config.IPKernelApp.items() if k in known})
        super().__init__(config=config, shell=shell)
        self.default_extensions = []
        self.ipython_dir = folder
        self.profile_dir = SimpleNamespace(location=folder, startup_dir=f"{folder}/startup")
        self.extra_args: list[str] = []
        self.log = logging.Logger("IPython")  # with no handler, its warnings go to stderr


def read_config(folder: str) -> tuple[Config, str]:
    """Return the configuration in folder, and a warning for what could not be read."""
    reader, warning = Application(raise_config_file_errors=True), ""
    for name in ("ipython_config", "ipython_kernel_config"):
        try:
            reader.load_config_file(name, path=folder)
        except Exception as error:
            warning += f"kern-kernel: your {name} was left out ({type(error).__name__}: {error})\n"
    return reader.config, warning


def run(shell: Any, folder: str) -> None:
    """Load the extensions and run the start-up code. What fails gives only a warning."""

    def warn(_kind: object, _error: object, lines: list[str]) -> None:
        print("\n".join(lines), file=sys.stderr)

    app = IPKernelApp(shell, folder)
    app.hide_initial_ns = app.hide_initial_ns and shell.execution_count <= 1  # not the user's names
    shell._showtraceback = warn
    try:
        app.init_gui_pylab()
        app.init_extensions()
        app.init_code()
    finally:
        del shell._showtraceback
