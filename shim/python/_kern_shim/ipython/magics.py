"""The magics that a notebook has beyond IPython's own, or that differ in a box."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from IPython.core.error import UsageError

from _kern_shim.core.guard import BUILTINS

if TYPE_CHECKING:
    from _kern_shim.core.interpreter import Interpreter

__builtins__ = BUILTINS


def register(shell: Any, interpreter: Interpreter) -> None:
    def pip(line: str) -> None:
        """Run pip for this kernel. What it installs goes to the workspace's .deps folder."""
        from _kern_shim.core import commands, packages

        shell.user_ns["_exit_code"], refusal = packages.pip(
            line, lambda command: commands.run(command, interpreter, terminal=True)
        )
        if refusal:
            raise UsageError(refusal)

    def clear(line: str) -> None:
        """Clear the cell's output."""
        interpreter.output.clear()

    def less(line: str) -> None:
        """Show a file in the pager."""
        if not line:
            raise UsageError("Missing filename.")
        with open(line, encoding="utf-8", errors="replace") as file:
            text = file.read()
        shell.hooks.show_in_pager(shell.pycolorize(text) if line.endswith(".py") else text)

    def man(line: str) -> None:
        """Show a manual page in the pager."""
        shell.hooks.show_in_pager(shell.getoutput(f"man {line} | col -b", split=False))

    def autosave(line: str) -> None:
        """Accepted for old notebooks. Today's front ends have a setting for it."""

    def connect_info(line: str) -> None:
        """Not available: the connection file is outside the sandbox."""
        raise UsageError(
            "the connection file is outside the sandbox; run `jupyter console --existing` there"
        )

    def edit(line: str) -> None:
        """Not available: the sandbox has no editor to open."""
        raise UsageError("the sandbox cannot open an editor; use %load and %%writefile")

    manager = shell.magics_manager
    for magic in (pip, clear, less, man, autosave, connect_info, edit):
        manager.register_function(magic, "line")
    manager.register_function(less, "line", "more")
    manager.register_function(connect_info, "line", "qtconsole")
    if hasattr(manager, "lazy_magics"):
        manager.lazy_magics.setdefault("store", "storemagic")
    else:  # before IPython 8.1
        shell.extension_manager.load_extension("IPython.extensions.storemagic")
