"""As much of a WebSocket client as a link needs. The standard library has none."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import struct
import sys
import threading
from typing import Any, Callable

from ._waiter import Waiter

_TEXT, _CLOSE, _PING, _FINAL, _MASKED = 1, 8, 9, 0x80, 0x80
_CHUNK = 1 << 16
# A server pings every 30 seconds, so after this long it is gone.
_SILENCE_S = 100


class WebSocket:
    """One thread receives, and any may send. Every failure is an OSError."""

    def __init__(self, connection: socket.socket, is_private: bool) -> None:
        self._socket, self._owner = connection, os.getpid()
        self._is_private = is_private
        self._sending, self._tls = threading.Lock(), threading.Lock()
        self._unread = bytearray()
        self._fragments: list[bytearray] = []
        self.is_torn = False
        """A frame was sent in part, so no other can follow."""
        # TLS allows one call at a time, so a remote socket is waited for outside its calls.
        connection.setblocking(is_private)
        self._waiter = Waiter(connection) if is_private else None

    def _retry(self, call: Callable[[Any], Any], argument: object, event: int) -> Any:
        ssl = sys.modules.get("ssl")
        while True:
            try:
                with self._tls:
                    return call(argument)
            except BlockingIOError:
                awaited = event
            except OSError as error:
                if not ssl or not isinstance(error, (ssl.SSLWantReadError, ssl.SSLWantWriteError)):
                    raise
                awaited = (
                    select.POLLIN if error.errno == ssl.SSL_ERROR_WANT_READ else select.POLLOUT
                )
            if not self._wait(awaited, _SILENCE_S):
                raise TimeoutError(f"nothing came for {_SILENCE_S} seconds")

    def _wait(self, event: int, seconds: float) -> bool:
        if (descriptor := self._socket.fileno()) < 0:
            raise ConnectionError("it was closed")
        waiter = select.poll()
        waiter.register(descriptor, event)
        return bool(waiter.poll(seconds * 1000))

    def is_readable(self, within_s: float) -> bool:
        is_decrypted = getattr(self._socket, "pending", int)()
        return bool(self._unread or is_decrypted) or self._wait(select.POLLIN, within_s)

    def send(self, payload: bytes) -> None:
        size = len(payload)
        if size < 126:
            head = bytes((_FINAL | _TEXT, _MASKED | size))
        elif size < 1 << 16:
            head = struct.pack("!BBH", _FINAL | _TEXT, _MASKED | 126, size)
        else:
            head = struct.pack("!BBQ", _FINAL | _TEXT, _MASKED | 127, size)
        # A mask keeps a cache on the way from taking the payload for HTTP. A Unix socket has none.
        frame = head + (b"\0\0\0\0" + payload if self._is_private else _masked(payload))
        with self._sending:
            if self.is_torn:
                raise ConnectionError("an earlier message was cut short")
            self.is_torn = True
            if self._is_private:
                self._socket.sendall(frame, socket.MSG_NOSIGNAL)
            else:
                rest = memoryview(frame)
                while rest:
                    rest = rest[self._retry(self._socket.send, rest[:_CHUNK], select.POLLOUT) :]
            self.is_torn = False

    def receive(self) -> bytearray | None:
        """Wait for some bytes, and return the next message if it is whole."""
        if self._unread and (message := self._parse()) is not None:
            return message
        if self._waiter:
            # A thread that waits in `recv` is also woken, in vain, when the server reads.
            self._waiter.wait()
            data = self._socket.recv(_CHUNK)
        else:
            data = self._retry(self._socket.recv, _CHUNK, select.POLLIN)
        if not data:
            raise ConnectionError("the server closed it")
        self._unread += data
        return self._parse()

    def _parse(self) -> bytearray | None:
        unread = self._unread
        while len(unread) >= 2:
            first, size, start = unread[0], unread[1], 2
            if size >= 126:
                start = 4 if size == 126 else 10
                size = int.from_bytes(unread[2:start], "big")
            if len(unread) < start + size:
                break
            payload = unread[start : start + size]
            del unread[: start + size]
            kind = first & 0x0F
            if kind == _CLOSE:
                raise ConnectionError(
                    f"the server closed it {payload[2:].decode(errors='replace')}"
                )
            if kind >= _PING:  # the server needs no answer
                continue
            if first & _FINAL and not self._fragments:
                return payload
            self._fragments.append(payload)
            if first & _FINAL:
                whole, self._fragments = bytearray().join(self._fragments), []
                return whole
        return None

    def hang_up(self) -> None:
        """End the connection, also for forks that hold it, and wake the thread that receives."""
        if self._owner == os.getpid():
            with contextlib.suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        if self._owner == os.getpid():
            with self._sending:  # or a sender could write to the descriptor's next user
                self._socket.close()
        else:
            self._socket.close()


def _masked(payload: bytes) -> bytes:
    mask, size = os.urandom(4), len(payload)
    repeated = (mask * (size // 4 + 1))[:size]
    mixed = int.from_bytes(payload, "little") ^ int.from_bytes(repeated, "little")
    return mask + mixed.to_bytes(size, "little")
