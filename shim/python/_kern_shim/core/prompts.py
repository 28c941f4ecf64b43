"""Asks the front end for a line, from any thread."""

from __future__ import annotations

import sys
from _thread import get_native_id
from posix import getpid
from select import POLLIN, poll
from typing import TYPE_CHECKING

from _kern_shim.core import wire
from _kern_shim.core.codec import decode, encode
from _kern_shim.core.guard import BUILTINS

if TYPE_CHECKING:
    from _kern_shim.core.interpreter import Interpreter

__builtins__ = BUILTINS

# How often a thread checks that the cell it asked in is still running.
_THREAD_CHECK_MS = 100


def read_line(interpreter: Interpreter, prompt: str) -> str:
    """Do what `input` does. A cell that has replaced `sys.stdin` is read from there."""
    if sys.stdin is sys.__stdin__ or sys.stdin is None:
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
    timeout = None if get_native_id() == getpid() else _THREAD_CHECK_MS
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
            if readable.poll(timeout) and interpreter.request == request:
                connection.poll()
        reply = decode(connection.input_replies.pop())
    if interpreter.loop is not None:
        interpreter.loop.wake()
    if reply.get("eof"):
        raise EOFError("EOF when reading a line")
    return str(reply.get("value", ""))
