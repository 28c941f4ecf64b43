"""Asks the front end for a line, from any thread."""

from __future__ import annotations

import sys
from select import POLLIN, poll
from typing import TYPE_CHECKING

from _kern_shim.core import wire
from _kern_shim.core.codec import decode, encode
from _kern_shim.core.guard import BUILTINS

if TYPE_CHECKING:
    from _kern_shim.core.interpreter import Interpreter

__builtins__ = BUILTINS

# How often the wait stops. A thread then checks that its cell is still running, and the main thread
# handles a signal that came just before the wait, or that went to another thread.
_CHECK_MS = 100


def read_line(interpreter: Interpreter, prompt: str) -> str:
    """Do what `input` does. A cell that has replaced `sys.stdin` is read from there."""
    is_asked = interpreter.cell.get("allow_stdin") or not interpreter.is_script
    if (sys.stdin is sys.__stdin__ and is_asked) or sys.stdin is None:
        return ask(interpreter, prompt, password=False)
    sys.stdout.write(prompt)
    if line := sys.stdin.readline():
        return str(line).removesuffix("\n")
    raise EOFError("EOF when reading a line")


def ask(interpreter: Interpreter, prompt: str, password: bool) -> str:
    connection, request = interpreter.wire, interpreter.request
    if not connection.attached:
        raise EOFError("EOF when reading a line")
    if not interpreter.cell.get("allow_stdin"):
        raise interpreter.no_input_error("input was asked for, but this front end cannot answer")
    readable = poll()
    readable.register(wire.CONTROL, POLLIN)
    with connection.prompt_lock:
        connection.poll()
        connection.input_replies.clear()
        interpreter.output.flush_replacements()
        interpreter.output.release()
        with connection.send_lock:
            if interpreter.request == request:
                connection.send(
                    wire.pack(
                        wire.INPUT, request, (encode({"prompt": prompt, "password": password}),)
                    )
                )
        while not connection.input_replies:
            if interpreter.request != request or any(
                frame[0] == wire.SHUTDOWN for frame in connection.requests
            ):
                raise EOFError("the cell ended before the front end answered")
            if readable.poll(_CHECK_MS) and interpreter.request == request:
                connection.poll()
        reply = decode(connection.input_replies.pop())
    if interpreter.loop is not None:
        interpreter.loop.wake()
    if reply.get("eof"):
        raise EOFError("EOF when reading a line")
    return str(reply.get("value", ""))
