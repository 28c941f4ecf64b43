"""Calls to a sandbox, each on a link of its own, read by the thread that waits for it.

docs/link-protocol.md has the messages.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from json.encoder import encode_basestring
from typing import Any, Callable, Protocol

from ._errand import current, pause
from ._errors import SandboxError, from_problem
from ._http import PATIENCE_S, Endpoint
from ._websocket import WebSocket

Fields = dict[str, Any]

_MAX_MESSAGE = 64 << 20
_MAX_IDLE = 4
# A link that has rested this long is tried first, since a cell is never sent twice.
_TRUSTED_S = 5
# A cell that ignores an interrupt is killed after two seconds.
_STOPPING_S = 10
_CANCEL = b'{"op":"cancel"}'


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"an object of type {type(value).__name__} is not JSON")


_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain).encode
_from_json = json.JSONDecoder().raw_decode


def encode(message: object) -> bytes:
    """A lone surrogate is left for the server to refuse."""
    return _to_json(message).encode("utf-8", "surrogatepass")


def _encode_call(request: Fields) -> bytes:
    """Text is quoted directly, since the general encoder takes long to set up for each call."""
    members = []
    for name, value in request.items():
        if type(value) is str:
            members.append(f'"{name}":{encode_basestring(value)}')
        else:
            members.append(f'"{name}":{value if type(value) is int else _to_json(value)}')
    return f"{{{','.join(members)}}}".encode("utf-8", "surrogatepass")


class Listener(Protocol):
    def on_event(self, event: Fields, send: Callable[[bytes], None]) -> None: ...
    def on_result(self, result: Fields) -> None:
        """Also called for a call that is being given up."""


class _Link:
    def __init__(self, socket: WebSocket) -> None:
        self.socket = socket
        self.used = time.monotonic()

    def tell(self, message: bytes) -> None:
        """Send what has no answer. The thread that reads notices a failure."""
        with contextlib.suppress(OSError):
            self.socket.send(message)

    def call(self, request: bytes, listener: Listener | None = None) -> Fields:
        """Return the final message. After an exception, the link cannot be used again."""
        errand = current.errand
        try:
            self.socket.send(request)
            if errand:
                errand.on_cancel(lambda: self.tell(_CANCEL))
            while True:
                if (data := self.socket.receive()) is None:
                    continue
                message: Fields = _from_json(data.decode())[0]
                if "event" not in message:
                    break
                if listener:
                    listener.on_event(message, self.tell)
        except OSError:
            raise
        except BaseException:  # Ctrl-C, or what some other signal's handler raises
            self._give_up(listener)
            raise
        finally:
            if errand:
                errand.on_cancel(None)
        if listener and "result" in message:
            listener.on_result(message["result"])
        return message

    def _give_up(self, listener: Listener | None) -> None:
        """Interrupt the call, and wait until it has stopped. Closing the link does not wait."""
        with contextlib.suppress(OSError, ValueError):
            self.socket.send(_CANCEL)
            result = self._await_final(_STOPPING_S).get("result")
            if listener and result:
                listener.on_result(result)

    def _await_final(self, seconds: float) -> Fields:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and self.socket.is_readable(left):
            if data := self.socket.receive():
                message: Fields = json.loads(data)
                if "event" not in message:
                    return message
        raise TimeoutError

    def is_alive(self) -> bool:
        try:
            if time.monotonic() - self.used > _TRUSTED_S or self.socket.is_readable(0):
                self.socket.send(b'{"op":"ping"}')
                self._await_final(_TRUSTED_S)
        except OSError:
            return False
        return True


class Links:
    """The links of one Sandbox. It needs no lock: each change to a list or a set is atomic."""

    def __init__(self, endpoint: Endpoint, opening: Fields) -> None:
        self._endpoint, self._opening = endpoint, opening
        self._pid = os.getpid()
        self._idle: list[_Link] = []
        self._busy: set[_Link] = set()
        self._anchor: _Link | None = None  # takes no calls, and so outlasts those that fail
        self._closed = False

    def create(self, temporary: bool) -> list[str]:
        """Create the sandbox, or find it. Return its warnings."""
        request = encode({**self._opening, "create": True, "temporary": temporary})
        link = self._anchor = self._connect()
        with self._endpoint.reaching():
            warnings: list[str] = _patiently(link.call, request)["warnings"]
        return warnings

    def attend(self) -> None:
        """Keep a sandbox that exists from being taken for abandoned."""
        self._anchor = self._open()

    def call(self, request: Fields, listener: Listener | None = None) -> Fields:
        try:
            data = _encode_call(request)
        except (TypeError, ValueError) as error:
            raise SandboxError(f"an argument cannot be sent: {error}") from None
        if len(data) > _MAX_MESSAGE:
            raise SandboxError("the code is over 64 MiB; put the data in a workspace file")
        return _patiently(self._call_once, data, listener)

    def _call_once(self, request: bytes, listener: Listener | None) -> Fields:
        link = self._take()
        self._busy.add(link)
        is_reusable = False
        try:
            if self._closed:
                raise SandboxError("the Sandbox has been closed")
            if current.errand:
                pause(0)
            final = link.call(request, listener)
            is_reusable = True
            return final
        except OSError as error:
            why = f"the connection to {self._endpoint.title} was lost ({error})"
            why = "the Sandbox was closed" if self._closed else why
            raise SandboxError(f"{why}. The code may have run, so it was not sent again") from error
        finally:
            self._busy.discard(link)
            if is_reusable and len(self._idle) < _MAX_IDLE:
                link.used = time.monotonic()
                self._idle.append(link)
                if self._closed:
                    self._close_idle()
            else:
                link.socket.close()

    def _take(self) -> _Link:
        if self._pid != os.getpid():  # a fork must not speak on its parent's links
            self._close_idle()
            self._pid = os.getpid()
        while True:
            try:
                link = self._idle.pop()
            except IndexError:
                return self._open()
            if self._endpoint.is_private or link.is_alive():
                return link
            link.socket.close()

    def _connect(self) -> _Link:
        return _Link(WebSocket(self._endpoint.open_websocket(), self._endpoint.is_private))

    def _open(self) -> _Link:
        link = self._connect()
        try:
            with self._endpoint.reaching():
                _patiently(link.call, encode(self._opening))
        except BaseException:
            link.socket.close()
            raise
        return link

    def _close_idle(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._idle.pop().socket.close()

    def close(self) -> None:
        self._closed = True
        self._close_idle()
        for link in list(self._busy):
            link.socket.hang_up()  # its thread closes it
        if self._anchor:
            self._anchor.socket.close()


def _patiently(call: Callable[..., Fields], *arguments: object) -> Fields:
    """Return a call's result. Call again only if the server says that nothing was started."""
    deadline = None
    while "error" in (final := call(*arguments)):
        deadline = deadline or time.monotonic() + PATIENCE_S
        wait = final["error"].get("retry_after")
        if not wait or time.monotonic() + wait > deadline:
            raise from_problem(final["error"])
        pause(wait)
    result: Fields = final["result"]
    return result
