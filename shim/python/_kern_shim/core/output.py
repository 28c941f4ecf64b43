"""All that a cell shows: text on the pipes, frames on the socket, and the order between them."""

from __future__ import annotations

import sys

from _kern_shim.core import wire
from _kern_shim.core.codec import bundle_parts, decode, encode, text_parts
from _kern_shim.core.guard import BUILTINS
from _kern_shim.core.streams import Streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

__builtins__ = BUILTINS


# Stands for "no stream" while a frame is held, so that any write comes to `_switch_stream` first.
_NEITHER = 0
_SYS: Any = vars(sys)


class Output:
    def __init__(self, connection: wire.Wire) -> None:
        self._wire = connection
        self.owner = 0  # the request that output belongs to; none before the first
        self.origin = b""
        self._flushing = False
        self._held: tuple[int, tuple[bytes, ...]] | None = None
        self._streams = Streams(connection, self._switch_stream)
        self.stdout, self.stderr = self._streams.stdout, self._streams.stderr

    def _switch_stream(self) -> None:
        if self._held:
            self.release()
        elif self.owner and self._streams.current != _NEITHER:
            self._wire.send_fenced(wire.FENCE, self.owner, (b"{}",))

    def forked(self) -> None:
        self._streams.forked()

    def use_original_streams(self) -> None:
        """Have `print` follow descriptors 1 and 2 wherever they lead, as it does in a script."""
        sys.stdout, sys.stderr = self._streams.originals

    def begin(self, request: int, origin: bytes) -> None:
        """Give what follows to an `execute`, as the host already has."""
        self.owner, self.origin = request, origin

    def hand_over(self, request: int, origin: bytes) -> tuple[int, bytes]:
        """Give what follows to another request, and return the one that had it."""
        previous = self.owner, self.origin
        self._send(wire.FENCE, request, (b"{}",))
        self.begin(request, origin)
        return previous

    def parent(self) -> dict[str, Any]:
        """Return the Jupyter message behind the current request, less its content."""
        origin = decode(self.origin)
        header = origin.get("header") or {}
        return {
            "header": header,
            "msg_id": header.get("msg_id", ""),
            "msg_type": header.get("msg_type", ""),
            "parent_header": {},
            "metadata": origin.get("metadata") or {},
            "content": {},
            "buffers": [],
            "request": self.owner,
        }

    def return_to(self, parent: dict[str, Any]) -> None:
        """Give what follows to an earlier request, from what `parent` returned then."""
        request = parent.get("request")
        if isinstance(request, int) and request != self.owner:
            self.hand_over(
                request, encode({key: parent.get(key) for key in ("header", "metadata")})
            )

    def _send(self, kind: int, request: int, parts: tuple[bytes, ...]) -> None:
        if self._held:
            self.release()
        self._wire.send_fenced(kind, request, parts)

    def _emit(self, kind: int, parts: tuple[bytes, ...], final: bool) -> None:
        """Send a frame. A `final` one waits to go with `done`, unless output comes first."""
        self.flush_replacements()
        if self._held:
            self.release()
        if final and sum(map(len, parts)) < wire.MAX_FRAME // 2:
            self._held = kind, parts
            self._streams.current = _NEITHER
        else:
            self._wire.send_fenced(kind, self.owner, parts)

    def release(self) -> None:
        with self._wire.send_lock:
            held, self._held = self._held, None
            if held:
                self._wire.send_fenced(held[0], self.owner, held[1])

    def done(self, request: int, fields: dict[str, Any] | None) -> list[bytes]:
        """Pack the end of a request, with the frame that waits for it."""
        pieces = wire.pack(wire.DONE, request, (encode(fields) if fields else b"{}",))
        held, self._held = self._held, None
        if held:
            pieces = wire.pack(held[0], self.owner, held[1]) + pieces
        return [pieces[0] + pieces[1]] if len(pieces) == 2 and held else pieces

    def flush_replacements(self) -> None:
        """Flush streams that a cell has put in the place of ours."""
        streams = _SYS.get("stdout"), _SYS.get("stderr")
        if self._flushing or (streams[0] is self.stdout and streams[1] is self.stderr):
            return
        for stream in streams:
            try:
                self._flushing = True  # a stream may show its text with `display`
                stream.flush()
            except Exception:
                continue
            finally:
                self._flushing = False

    def result(self, bundle: dict[str, Any], metadata: dict[str, Any] | None, final: bool) -> None:
        fields = encode({"metadata": metadata}) if metadata else b"{}"
        self._emit(wire.RESULT, (fields, *bundle_parts(bundle)), final)

    def text_result(self, text: str) -> None:
        """Show a cell's final value, which has no form but plain text."""
        self._emit(wire.RESULT, (b"{}", *text_parts(text)), True)

    def display(
        self,
        bundle: dict[str, Any],
        metadata: dict[str, Any] | None = None,
        display_id: object = None,
        update: bool = False,
    ) -> None:
        if not self._wire.attached:
            if "text/plain" in bundle and not update:
                self.stdout.write(f"{bundle['text/plain']}\n")
            return
        if not isinstance(metadata or {}, dict):
            raise TypeError(f"metadata must be a dict, not {type(metadata).__name__}")
        fields = {
            "metadata": metadata or {},
            "display_id": str(display_id or ""),
            "update": bool(update),
        }
        self.flush_replacements()
        self._send(wire.DISPLAY, self.owner, (encode(fields), *bundle_parts(bundle)))

    def clear(self, wait: bool = False) -> None:
        self.flush_replacements()
        self._send(wire.CLEAR, self.owner, (encode({"wait": bool(wait)}),))

    def error(self, error: dict[str, Any], final: bool = False) -> None:
        if self._wire.attached:
            self._emit(wire.ERROR, (encode(error),), final)
        else:
            self.stderr.write("\n".join(error["traceback"]) + "\n")

    def comm(
        self, kind: str, content: dict[str, Any], metadata: object, buffers: Iterable[Any] | None
    ) -> None:
        """Send `comm_open`, `comm_msg` or `comm_close`, from the content of that message."""
        fields = {
            key: str(content.get(key) or "") for key in ("comm_id", "target_name", "target_module")
        }
        fields["kind"] = kind.removeprefix("comm_")
        if not isinstance(metadata or {}, dict):
            raise TypeError(f"metadata must be a dict, not {type(metadata).__name__}")
        data = content.get("data")
        values = (fields, {} if data is None else data, metadata or {})
        parts = (*map(encode, values), *(memoryview(buffer).tobytes() for buffer in buffers or ()))
        self._send(wire.COMM_OUT, self.owner, parts)
