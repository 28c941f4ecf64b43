"""One debugging session: lines of JSON on a socket from the host, in the Debug Adapter Protocol.

Three threads use the socket. One reads requests and passes them to debugpy, one answers those that
run a cell's own `__repr__`, and debugpy's writes its replies and events.
"""

from __future__ import annotations

import os
import sys
import tokenize
from _socket import MSG_NOSIGNAL, SHUT_RDWR, socket
from contextlib import suppress
from queue import SimpleQueue
from threading import Lock
from typing import TYPE_CHECKING, Any

from _kern_shim.compat.tracer import Tracer, patch_workspace_paths
from _kern_shim.core.codec import decode, encode
from _kern_shim.core.guard import BUILTINS, FOLDER
from _kern_shim.debug.cells import CellFiles
from _kern_shim.debug.variables import Variables, modules

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from _kern_shim.core.interpreter import Interpreter
    from _kern_shim.core.state import Fields

    Handler = Callable[[Fields], Fields]

__builtins__ = BUILTINS


class Session:
    """It is the `Debugger` of core/state.py. The main thread makes it and closes it."""

    def __init__(self, interpreter: Interpreter, descriptor: int, fields: Fields) -> None:
        self._interpreter, self._max_message = interpreter, fields["max_message"]
        is_ipython = interpreter.shell.name == "ipython"
        hidden = [FOLDER]
        if is_ipython:
            hidden.append(sys.modules["IPython"].__path__[0] + "/core/")
        self._tracer = Tracer(hidden, interpreter.settings.get("deps"), self._from_debugpy)
        patch_workspace_paths(fields["workspace"])
        self._cells = CellFiles(fields["folder"], fields["seed"], is_ipython, self._tracer.link)
        self._variables = Variables(interpreter.shell, self._tracer)
        self._forwarded: dict[int, Fields] = {}  # the arguments of open requests, by `seq`
        self._scopes: set[int] = set()  # the references that stand for a frame's variables
        self._slow: SimpleQueue[tuple[Handler, Fields] | None] = SimpleQueue()
        self._send_lock = Lock()
        self._hides_stop = self._has_ended = False
        self._socket = socket(fileno=descriptor)
        try:
            self._socket.setblocking(True)
            for name, text in list(interpreter.cell_texts.items()):
                self._cells.note(name, text)
            self._tracer.start(self._read_requests, self._answer_slowly, on_fork=self._forked)
        except BaseException:
            self._socket.detach()
            self._tracer.stop()
            raise

    def note_cell(self, name: str, source: str) -> None:
        if self._has_ended:
            self.close()
            return
        self._variables.forget()
        with suppress(OSError):  # with /tmp full, the cell still runs
            self._cells.note(name, source)

    def after_request(self) -> None:
        if self._has_ended:
            self.close()
        else:
            self._tracer.settle()

    def close(self) -> None:
        self._interpreter.debugger = None
        with suppress(OSError):
            self._socket.shutdown(SHUT_RDWR)
        self._tracer.stop()
        with self._send_lock, suppress(OSError):
            self._socket.close()

    def _forked(self) -> None:
        self._interpreter.debugger = None
        with suppress(OSError):
            self._socket.close()

    def _lines(self) -> Iterator[bytes]:
        pending = bytearray()
        with suppress(OSError):
            while data := self._socket.recv(1 << 16):
                pending += data
                if b"\n" in data:
                    *lines, pending = pending.split(b"\n")
                    yield from map(bytes, lines)

    def _send(self, message: Fields) -> None:
        line = encode(message)
        if len(line) >= self._max_message:
            if message["type"] == "response":
                self._fail(message["request_seq"], "The reply is larger than --max-output.")
            return
        with self._send_lock, suppress(OSError):
            self._socket.sendall(line + b"\n", MSG_NOSIGNAL)

    def _fail(self, seq: int, why: str) -> None:
        self._send({"type": "response", "request_seq": seq, "success": False, "message": why})

    def _read_requests(self) -> None:
        try:
            for line in self._lines():
                self._answer(self._route, decode(line))
        finally:
            self._has_ended = True
            self._slow.put(None)
            self._tracer.release()

    def _answer_slowly(self) -> None:
        while job := self._slow.get():
            self._answer(self._reply_with(job[0]), job[1])

    def _answer(self, serve: Callable[[Fields], None], request: Fields) -> None:
        try:
            serve(request)
        except BaseException as error:
            self._forwarded.pop(request["seq"], None)
            self._fail(request["seq"], f"{type(error).__name__}: {error}")

    def _reply_with(self, handler: Handler) -> Callable[[Fields], None]:
        def reply(request: Fields) -> None:
            body = handler(request["arguments"])
            self._send(
                {"type": "response", "request_seq": request["seq"], "success": True, "body": body}
            )

        return reply

    def _route(self, request: Fields) -> None:
        command, arguments, variables = request["command"], request["arguments"], self._variables
        quick: dict[str, Handler] = {
            "dumpCell": lambda a: {"sourcePath": self._cells.dump(a["code"], a["runs"])},
            "modules": modules,
        }
        slow: dict[str, Handler] = {
            "inspectVariables": variables.inspect,
            "richInspectVariables": variables.render,
            "copyToGlobals": variables.copy_to_globals,
        }
        if variables.knows(arguments.get("variablesReference")):
            slow["variables"] = variables.expand
        if not arguments.get("sourceReference"):
            quick["source"] = self._source
        if command in quick:
            self._reply_with(quick[command])(request)
        elif command in slow:
            self._slow.put((slow[command], request))
        else:
            self._forward(request)

    def _source(self, arguments: Fields) -> Fields:
        path = arguments["source"]["path"]
        text = self._cells.text(path)
        if text is None:
            if not os.path.isfile(path):
                raise FileNotFoundError(f"the sandbox has no file {path}")
            with tokenize.open(path) as file:
                text = file.read(self._max_message)
        return {"content": text}

    def _forward(self, request: Fields) -> None:
        command, arguments = request["command"], request["arguments"]
        if command == "initialize":
            # VS Code takes a cell's leading blank lines off by itself, as IPython does.
            self._cells.client_drops_blank_lines = arguments.get("clientID") == "vscode"
        elif command == "attach":
            arguments.setdefault("justMyCode", False)
        offset = self._offset(arguments)
        _shift([arguments, *arguments.get("breakpoints", ())], -offset)
        self._forwarded[request["seq"]] = arguments
        self._tracer.request(request)

    def _offset(self, holder: Fields) -> int:
        return self._cells.offset((holder.get("source") or {}).get("path"))

    def _from_debugpy(self, message: Fields) -> None:
        body = message.get("body") or {}
        if message["type"] == "response":
            arguments = self._forwarded.pop(message["request_seq"], None)
            if arguments is None:
                return
            self._adjust(message["command"], arguments, body)
        elif message["event"] == "stopped":
            self._scopes.clear()
            if self._tracer.step_on_to_user_code(body["threadId"], body["reason"]):
                self._hides_stop = True
                return
        elif message["event"] == "continued" and self._hides_stop:
            self._hides_stop = False
            return
        elif message["event"] == "output" and "Debugging will be disabled" in body["output"]:
            return  # after an interrupt; `settle` switches it on again
        self._send(message)

    def _adjust(self, command: str, arguments: Fields, body: Fields) -> None:
        """Make a reply of debugpy's fit a notebook."""
        _shift([*body.get("breakpoints", ()), *body.get("targets", ())], self._offset(arguments))
        frames = body.get("stackFrames", [])
        if frames and frames[-1]["id"] == self._tracer.root_frame:
            frames.pop()
            body["totalFrames"] -= 1
        for frame in frames:
            _shift([frame], self._offset(frame))
        self._scopes.update(scope["variablesReference"] for scope in body.get("scopes", ()))
        if command == "variables" and arguments.get("variablesReference") in self._scopes:
            is_noise = self._variables.is_the_shells
            body["variables"] = [v for v in body.get("variables", ()) if not is_noise(v["name"])]


def _shift(places: list[Any], lines: int) -> None:
    for place in places if lines else ():
        for key in ("line", "endLine"):
            if isinstance(place.get(key), int):
                place[key] = max(1, place[key] + lines)
