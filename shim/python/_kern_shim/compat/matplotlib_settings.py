"""Gives matplotlib the user's settings, which MATPLOTLIBRC does only in part."""

from __future__ import annotations

import os
import sys

from _kern_shim.core.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from _kern_shim.compat.hooks import ImportHooks

__builtins__ = BUILTINS


def apply(hooks: ImportHooks, folder: str) -> None:
    if "matplotlib" in sys.modules and os.path.exists(f"{folder}/matplotlibrc"):
        hooks.after("matplotlib", patch_loaded_defaults, f"{folder}/matplotlibrc")
    hooks.after("matplotlib.style", patch_style_folders, f"{folder}/stylelib")


def patch_loaded_defaults(matplotlib: Any, path: str) -> None:
    """matplotlib reads its file once, and may have been imported before the grant.

    Test: test_settings_reach_a_running_kernel
    """
    defaults = matplotlib.rc_params_from_file(path, use_default_template=False)
    matplotlib.rcParams.update({name: defaults[name] for name in defaults if name != "backend"})


def patch_style_folders(style: Any, folder: str) -> None:
    """No variable names a folder of styles but MPLCONFIGDIR, which must be writable.

    Test: test_settings_reach_a_running_kernel
    """
    owner = style if hasattr(style, "USER_LIBRARY_PATHS") else style.core
    owner.USER_LIBRARY_PATHS.append(folder)
    style.reload_library()
