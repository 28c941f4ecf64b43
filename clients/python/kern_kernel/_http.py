"""Reaches a server: over a Unix socket, TCP, TLS or a proxy's tunnel."""

from __future__ import annotations

import base64
import contextlib
import copy
import http.client
import ipaddress
import json
import os
import socket
import time
from collections.abc import Iterator
from typing import IO, Any
from urllib.parse import SplitResult, quote, unquote, urlsplit

from ._errand import pause
from ._errors import SandboxError, from_problem

PATIENCE_S = 60
"""How long a call goes on asking a server that has no room."""
_CONNECT_S = 30
_SILENCE_S = 300


class Response(http.client.HTTPResponse):
    trailer: Any = None

    def _read_and_discard_trailer(self) -> None:
        self.trailer = http.client.parse_headers(self.fp)


class _UnixConnection(http.client.HTTPConnection):
    address = ""

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(None)
        self.sock.connect(self.address)


def parse_url(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except (ValueError, TypeError, AttributeError):
        usable = False
    if not usable or parts.query or parts.fragment or parts.username is not None:
        raise SandboxError("url must be like https://host:port/path; give the token as token")
    return parts


def _proxy_for(url: SplitResult) -> SplitResult | None:
    """Follow HTTPS_PROXY, HTTP_PROXY and NO_PROXY. This machine is never reached by a proxy."""
    from urllib.request import getproxies, proxy_bypass

    host = url.hostname or ""
    with contextlib.suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return None
    text = getproxies().get(url.scheme)
    if not text or proxy_bypass(url.netloc):
        return None
    proxy = urlsplit(text if "://" in text else f"http://{text}")
    if proxy.scheme != "http" or not proxy.hostname:
        raise SandboxError(f"{url.scheme.upper()}_PROXY must be like http://host:port")
    return proxy


class Endpoint:
    """One sandbox's routes on one server."""

    def __init__(self, url: str, token: str, name: str, unix_socket: str = "") -> None:
        self._url, self._unix_socket = parse_url(url), unix_socket
        self._token = token.strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise SandboxError("token has a character that no token has")
        self._path = self._path_of(name)
        self.is_private = bool(unix_socket)
        self.title = "the private kern-kernel" if unix_socket else url
        self._proxy = None if unix_socket else _proxy_for(self._url)
        self._tls = None
        if self._url.scheme == "https":
            import ssl

            self._tls = ssl.create_default_context()

    def _path_of(self, name: str) -> str:
        base = quote(self._url.path.rstrip("/"), safe="/%:@")
        return f"{base}/api/sandboxes/{quote(name, safe='')}"

    def sibling(self, name: str) -> Endpoint:
        """Return the routes of another sandbox on the same server."""
        other = copy.copy(self)
        other._path = self._path_of(name)
        return other

    def _connection(self) -> http.client.HTTPConnection:
        if self._unix_socket:
            private = _UnixConnection("localhost")
            private.address = self._unix_socket
            return private
        server = self._url.hostname or "", self._url.port or (443 if self._tls else 80)
        proxy = self._proxy
        host, port = (proxy.hostname or "", proxy.port or 80) if proxy else server
        connection = (
            http.client.HTTPSConnection(host, port, timeout=_CONNECT_S, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(host, port, timeout=_CONNECT_S)
        )
        if proxy:
            headers = {}
            if proxy.username:
                login = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
                headers["Proxy-Authorization"] = f"Basic {base64.b64encode(login).decode()}"
            connection.set_tunnel(*server, headers=headers)
        return connection

    @contextlib.contextmanager
    def _exchange(
        self, method: str, route: str, body: bytes | IO[bytes] | None, headers: dict[str, str]
    ) -> Iterator[tuple[http.client.HTTPConnection, Any]]:
        connection = self._connection()
        connection.response_class, connection.blocksize = Response, 1 << 18
        try:
            with self.reaching():
                connection.connect()
                connection.sock.settimeout(None if self.is_private else _SILENCE_S)
                if body is not None and not isinstance(body, bytes):
                    body.seek(0)
                # A server that refuses a body stops reading it, and has still said why.
                with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                    headers = {"Authorization": f"token {self._token}", **headers}
                    connection.request(method, self._path + route, body, headers)
                response = connection.getresponse()
            with response:
                yield connection, response
        finally:
            connection.close()

    @contextlib.contextmanager
    def reaching(self) -> Iterator[None]:
        """Turn the network's errors into ours."""
        try:
            yield
        except (OSError, http.client.HTTPException) as error:
            raise SandboxError(f"{self.title} cannot be reached: {error!r}") from error

    @contextlib.contextmanager
    def _answered(
        self, method: str, route: str, body: bytes | IO[bytes] | None, headers: dict[str, str]
    ) -> Iterator[tuple[http.client.HTTPConnection, Response]]:
        """Make a request that can safely be made twice, until the server has room for it."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            with self._exchange(method, route, body, headers) as (connection, response):
                if response.status < 300:
                    yield connection, response
                    return
                after = response.getheader("Retry-After", "")
                wait = max(int(after), 0.1) if after.isdecimal() else 1
                if response.status not in (429, 503) or time.monotonic() + wait > deadline:
                    raise self._refusal(response)
            pause(wait)

    def _refusal(self, response: Response) -> SandboxError:
        with self.reaching():
            body = response.read(1 << 16)
        try:
            problem = json.loads(body)
            if problem["reason"] == "bad_token":
                problem["message"] = f"{self.title} needs the right token, or KERN_KERNEL_TOKEN"
            elif problem["reason"] == "not_found":
                problem["message"] = f"{self.title} has the wrong path, or too old a kern-kernel"
            return from_problem(problem)
        except (ValueError, KeyError, TypeError):
            status = f"{response.status} {response.reason}"
            return SandboxError(f"{self.title} answered {status}; is it a kern-kernel server?")

    @contextlib.contextmanager
    def request(
        self, method: str, route: str, body: bytes | IO[bytes] | None = None
    ) -> Iterator[Response]:
        with self._answered(method, route, body, {}) as (_, response):
            yield response

    def open_websocket(self) -> socket.socket:
        headers = {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Sec-WebSocket-Key": base64.b64encode(os.urandom(16)).decode(),
        }
        with self._answered("GET", "/link", None, headers) as (connection, response):
            if response.status != 101 or connection.sock is None:
                raise SandboxError(f"{self.title} opened no WebSocket; is it a kern-kernel server?")
            taken: socket.socket = connection.sock
            connection.sock = None
            return taken
