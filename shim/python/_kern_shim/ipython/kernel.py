"""`get_ipython().kernel`: the part of ipykernel's object that libraries and front ends use."""

from __future__ import annotations

import logging
import os
import sys
from typing import TYPE_CHECKING, Any

from _kern_shim.core.guard import BUILTINS

if TYPE_CHECKING:
    from collections.abc import Awaitable, Generator

    from _kern_shim.core.interpreter import Interpreter
    from _kern_shim.core.output import Output

__builtins__ = BUILTINS

Table = dict[str, Any]


class MessageSession:
    """Takes Jupyter messages as `jupyter_client`'s Session does, and sends them as frames."""

    username = "kernel"

    def __init__(self, output: Output) -> None:
        self._output = output
        self.session = os.urandom(16).hex()

    def msg_header(self, msg_type: str) -> Table:
        names = {"username": self.username, "session": self.session}
        return {"msg_id": os.urandom(16).hex(), "msg_type": msg_type, "version": "5.5", **names}

    def msg(
        self,
        msg_type: str,
        content: Table | None = None,
        parent: Table | None = None,
        header: Table | None = None,
        metadata: Table | None = None,
    ) -> Table:
        header, parent = header or self.msg_header(msg_type), parent or self._output.parent()
        return {
            "header": header,
            "msg_id": header["msg_id"],
            "msg_type": msg_type,
            "parent_header": parent.get("header", parent),
            "content": content or {},
            "metadata": metadata or {},
        }

    def send(
        self,
        stream: object,
        msg_or_type: str | Table,
        content: Table | None = None,
        parent: object = None,
        ident: object = None,
        buffers: Any = None,
        track: bool = False,
        header: object = None,
        metadata: Table | None = None,
    ) -> None:
        """Send output or a comm message for the current request. Other types are the host's."""
        if isinstance(msg_or_type, str):
            kind, body = msg_or_type, content or {}
        else:
            kind, body = msg_or_type["header"]["msg_type"], msg_or_type["content"]
            metadata, buffers = msg_or_type.get("metadata"), buffers or msg_or_type.get("buffers")
        output = self._output
        if kind in ("display_data", "update_display_data", "execute_result"):
            name = (body.get("transient") or {}).get("display_id")
            output.display(body["data"], body.get("metadata"), name, kind == "update_display_data")
        elif kind == "clear_output":
            output.clear(body.get("wait", False))
        elif kind == "stream":
            (output.stderr if body.get("name") == "stderr" else output.stdout).write(body["text"])
        elif kind == "error":
            names = {key: str(body.get(key, "")) for key in ("ename", "evalue")}
            output.error({**names, "traceback": [str(line) for line in body.get("traceback", ())]})
        elif kind in ("comm_open", "comm_msg", "comm_close"):
            output.comm(kind, body, metadata, buffers)


class _Done:
    """ipykernel 5 gave a result that could be ignored, and later ones one that is awaited."""

    def __await__(self) -> Generator[None, None, None]:
        yield from ()


class Kernel:
    implementation = "kern-kernel"
    iopub_socket = None
    eventloop = None
    _parent_ident = None
    _aborting = False

    def __init__(self, shell: Any, interpreter: Interpreter) -> None:
        self.shell = shell
        self.session = MessageSession(interpreter.output)
        self.send_response = self.session.send
        self.log = logging.getLogger("kern-kernel")
        self.language_info = {
            "name": "python",
            "version": sys.version.split()[0],
            "mimetype": "text/x-python",
            "file_extension": ".py",
        }
        # The host queues cells, so nothing calls these. Libraries that hold cells back swap them.
        self.shell_handlers: Table = {"execute_request": None}
        self._interpreter = interpreter

    @property
    def comm_manager(self) -> Any:
        import comm

        return comm.get_comm_manager()

    @property
    def execution_count(self) -> int:
        return int(self._interpreter.cell.get("count") or self.shell.execution_count - 1)

    @property
    def _allow_stdin(self) -> bool:
        return bool(self._interpreter.cell.get("allow_stdin"))

    def get_parent(self, channel: str | None = None) -> Table:
        return self._interpreter.output.parent()

    _parent_header = property(get_parent)

    def set_parent(self, ident: object, parent: Table, channel: str = "shell") -> None:
        self._interpreter.output.return_to(parent)

    def raw_input(self, prompt: str = "") -> str:
        from _kern_shim.core import prompts

        return prompts.ask(self._interpreter, prompt, password=False)

    def do_one_iteration(self) -> Awaitable[None]:
        """Handle a widget's message in the middle of a cell, if one has come. Any thread may."""
        self._interpreter.wire.poll()
        self._interpreter.serve_comms()
        return _Done()

    def do_shutdown(self, restart: bool = False) -> None:
        """End the interpreter, as notebooks do to reload packages. The next cell gets a new one."""
        self._interpreter.shut_down()

    def do_complete(self, code: str, cursor_pos: int | None = None) -> Table:
        from IPython.core.completer import provisionalcompleter, rectify_completions

        cursor = len(code) if cursor_pos is None else max(0, min(cursor_pos, len(code)))
        with provisionalcompleter():
            found = list(rectify_completions(code, self.shell.Completer.completions(code, cursor)))
        facts = ("start", "end", "text", "type", "signature")
        return {
            "status": "ok",
            "matches": [match.text for match in found],
            "cursor_start": found[0].start if found else cursor,
            "cursor_end": found[0].end if found else cursor,
            "metadata": {
                "_jupyter_types_experimental": [{f: getattr(m, f) for f in facts} for m in found]
            },
        }

    def do_inspect(
        self, code: str, cursor_pos: int, detail_level: int = 0, omit_sections: Any = ()
    ) -> Table:
        from IPython.utils.tokenutil import token_at_cursor

        options = {"omit_sections": omit_sections} if omit_sections else {}
        try:
            data = dict(
                self.shell.object_inspect_mime(
                    token_at_cursor(code, cursor_pos), detail_level, **options
                )
            )
        except KeyError:
            data = {}
        if not self.shell.enable_html_pager:
            data.pop("text/html", None)
        return {"status": "ok", "found": bool(data), "data": data, "metadata": {}}

    def do_is_complete(self, code: str) -> Table:
        status, indent = self.shell.input_transformer_manager.check_complete(code)
        return (
            {"status": status, "indent": " " * indent}
            if status == "incomplete"
            else {"status": status}
        )
