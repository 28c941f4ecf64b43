"""Runs cells inside a box, for the host at the other end of descriptor 0.

    core/       the protocol (shim/PROTOCOL.md), the request loop and output
    compat/     patches to other libraries; imports core
    plain/      the shell that needs only the standard library; imports core and compat
    ipython/    the shell that is IPython's; imports core and compat
    debug/      Jupyter's debug protocol; imports core and compat
    installer/  stands in for pip and uv, as a program of its own; imports core
    childsite/  runs in child interpreters; imports none of these

Only this module knows them all. What it imports is on the path to the first result, and so loads
only what the interpreter has already loaded or has built in.
"""

from __future__ import annotations

import sys
from posix import _exit, environ

from _kern_shim.compat import common
from _kern_shim.compat.hooks import ImportHooks
from _kern_shim.core import guard, paths, wire
from _kern_shim.core.interpreter import Interpreter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _kern_shim.core.interpreter import Shell
    from _kern_shim.core.state import Fields


def main() -> None:
    """Serve the host until it says to stop. Ends the process."""
    interpreter = Interpreter()
    hooks = ImportHooks(interpreter.output.stderr.write)
    common.apply(hooks, interpreter)
    shell = _start_shell(hooks, interpreter)
    if notebook := environ.get(b"JPY_SESSION_NAME"):
        shell.namespace["__session__"] = notebook.decode(errors="surrogateescape")
    paths.add_working_folder()
    interpreter.handlers[wire.DEBUG] = lambda fields, _: _start_debugger(interpreter, fields)
    template = None
    if interpreter.settings.get("template"):
        template = _become_template(interpreter)
    elif interpreter.settings.get("preload"):
        from _kern_shim.core import preload

        preload.import_or_exit(interpreter)
    guard.seal()
    interpreter.serve(shell, template)


def _become_template(interpreter: Interpreter) -> Fields:
    import gc

    from _kern_shim.compat import templates
    from _kern_shim.core import fork

    facts = templates.prepare(interpreter)
    interpreter.template = fork.Template(interpreter)
    gc.collect()  # now, since a collection writes to each object, which every box would then copy
    return facts


def _start_debugger(interpreter: Interpreter, fields: Fields) -> Fields:
    with guard.Pristine():
        from _kern_shim import debug

    return debug.start(interpreter, fields)


def _start_shell(hooks: ImportHooks, interpreter: Interpreter) -> Shell:
    wanted = interpreter.settings.get("shell") or "auto"
    if wanted != "plain":
        try:
            from _kern_shim.ipython.adapter import IPythonShell
        except Exception as error:
            if wanted == "ipython":
                interpreter.output.stderr.write(
                    f"--shell ipython needs IPython, which {sys.executable} cannot import "
                    f"({error}). Install it there, add --setup 'pip install ipython', "
                    "or use --shell plain.\n"
                )
                from _kern_shim.core import importnotes

                for note in importnotes.explain(error, interpreter.settings.get("deps", "")):
                    interpreter.output.stderr.write(note + "\n")
                _exit(1)
        else:
            return IPythonShell(hooks, interpreter)
    from _kern_shim.plain.shell import PlainShell

    return PlainShell(hooks, interpreter)
