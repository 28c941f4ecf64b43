"""Jupyter's debug protocol on debugpy. It is imported only when a front end switches it on."""

from __future__ import annotations

import sys
from posix import close
from typing import TYPE_CHECKING

from _kern_shim.core.guard import BUILTINS, Pristine

if TYPE_CHECKING:
    from _kern_shim.core.interpreter import Interpreter
    from _kern_shim.core.state import Fields

__builtins__ = BUILTINS


def start(interpreter: Interpreter, fields: Fields) -> Fields:
    """Serve the socket that came with a `debug` frame, and return the fields of its `done`."""
    (socket,) = interpreter.wire.take_passed() or (-1,)
    if socket < 0:
        return {"error": "the interpreter has no free descriptor"}
    try:
        with Pristine():
            from _kern_shim.debug.session import Session

            if isinstance(interpreter.debugger, Session):
                interpreter.debugger.close()
            interpreter.debugger = Session(interpreter, socket, fields)
    except Exception as error:
        close(socket)
        if isinstance(error, ModuleNotFoundError) and error.name == "debugpy":
            advice = "install it there, or run `%pip install debugpy`"
            return {"error": f"{sys.executable} has no debugpy; {advice}"}
        return {"error": f"debugpy did not start ({type(error).__name__}: {error})"}
    return {}
