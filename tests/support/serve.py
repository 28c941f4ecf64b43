"""A running `kern-kernel serve`, and plain HTTP and WebSocket clients for it."""

import contextlib
import copy
import fcntl
import http.client
import json
import re
import socket
import struct
import subprocess
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import requests
import websocket

from .processes import wait_for

V1 = "v1.kernel.websocket.jupyter.org"
SIOCOUTQNSD = 0x894B
DEV_SERVER = Path(__file__).parent / "dev_server.py"
PARTS = ["header", "parent_header", "metadata", "content"]


def talk_while_uploading(url):
    """Check that DEV_SERVER's answer passes while a long body is under way, and ends before it."""
    address, line = urlsplit(url), b"x" * 99_999 + b"\n"
    with contextlib.closing(http.client.HTTPConnection(address.netloc, timeout=20)) as connection:
        connection.request("POST", f"{address.path}lines", line, {"Content-Length": 330_000})
        with connection.sock.dup() as upload:
            answer = connection.getresponse()
            # A proxy may hold back the last few kilobytes of a body that has not ended.
            upload.sendall(line + line + b"stop\n" + b"x" * 20_000)
            assert answer.read() == line * 3
            assert upload.recv(1) == b""


class Server:
    """Starts the server on a free port. It ends with the user. token=None has it make one up."""

    command: tuple[str, ...] = ("serve",)

    def __init__(self, user, *flags, token="a-token-for-tests", env=None, binary=None):
        self.log_path = user.base / f"serve-{uuid.uuid4().hex[:8]}.log"
        with self.log_path.open("w") as log:
            self.process = user.popen(
                *(binary or user.binary, *self.command, "--listen", "127.0.0.1:0", *flags),
                env={"KERN_KERNEL_TOKEN": token, **(env or {})},
                stdout=subprocess.PIPE,
                stderr=log,
            )
        lines = iter(self.process.stdout.readline, "")
        found = next(
            filter(None, (re.search(r"(http\S+)/ui/(#token=)?(\S*)", x) for x in lines)), 0
        )
        assert found, f"the server did not start:\n{self.log()}"
        self.url, self.token = found[1], token or found[3]
        self.port = urlsplit(self.url).port
        self.open_session()

    def open_session(self):
        self.http = requests.Session()
        self.http.trust_env = False
        self.http.headers["Authorization"] = f"token {self.token}"

    def log(self):
        return self.log_path.read_text()

    def call(self, method, path, status=200, **options):
        response = self.http.request(method, self.url + path, timeout=120, **options)
        assert response.status_code == status, f"{method} {path}: {response.text}"
        return response

    def start_kernel(self, name="kern-python"):
        """Return a new kernel's id."""
        return self.call("POST", "/api/kernels", 201, json={"name": name}).json()["id"]

    def kernel(self, kernel):
        return self.call("GET", f"/api/kernels/{kernel}").json()

    def kernels(self):
        return [model["id"] for model in self.call("GET", "/api/kernels").json()]

    def stop_kernels(self):
        for kernel in self.kernels():
            self.call("DELETE", f"/api/kernels/{kernel}", 204)

    def execute(self, kernel, code, **fields):
        cell = {"code": code, **fields}
        return self.call("POST", f"/api/kernels/{kernel}/execute", json=cell).json()

    def run(self, code, **fields):
        return self.call("POST", "/api/run", json={"code": code, **fields}).json()

    def put(self, kernel, name, content=b""):
        self.call("PUT", f"/api/kernels/{kernel}/files/{name}", 204, data=content)

    def sandbox(self, name, status=201, **settings):
        self.call("PUT", f"/api/sandboxes/{name}", status, json=settings)
        return Sandbox(self, name)

    def sandboxes(self, query=""):
        """Return the list of sandboxes, by name."""
        return {
            s["name"]: s for s in self.call("GET", f"/api/sandboxes{query}").json()["sandboxes"]
        }

    def as_user(self, token):
        """Return a client of the same server with another token."""
        other = copy.copy(self)
        other.token = token
        other.open_session()
        return other

    def metric(self, name):
        found = re.search(rf"^{re.escape(name)} (\S+)$", self.call("GET", "/metrics").text, re.M)
        return float(found[1]) if found else 0

    def wait_for_connections(self, kernel, count):
        wait_for(lambda: self.kernel(kernel)["connections"] == count, f"{count} connections")

    def connect(self, kernel, session=None, **options):
        return Channels(self, kernel, session or uuid.uuid4().hex, **options)


class Sandbox:
    """The routes of one sandbox."""

    def __init__(self, server, name):
        self.server, self.name, self.path = server, name, f"/api/sandboxes/{name}"

    def call(self, method, route="", status=200, **options):
        return self.server.call(method, self.path + route, status, **options)

    def model(self):
        return self.call("GET").json()

    def execute(self, code, **fields):
        return self.call("POST", "/execute", json={"code": code, **fields}).json()

    def value(self, code, **fields):
        """Return the text of a cell's value."""
        result = self.execute(code, **fields)
        assert result["success"], result
        return result["results"][-1]["text/plain"]

    def put(self, name, content=b""):
        self.call("PUT", f"/files/{name}", 204, data=content)

    def get(self, name):
        return self.call("GET", f"/files/{name}").content

    def files(self):
        return [file["path"] for file in self.call("GET", "/files").json()]

    def fork(self, count=1, **fields):
        made = self.call("POST", "/fork", 201, json={"count": count, **fields}).json()
        return [Sandbox(self.server, fork["name"]) for fork in made["sandboxes"]]

    def command(self, command=None, **fields):
        request = {"command": command, **fields} if command else fields
        return self.call("POST", "/commands", json=request).json()

    def follow(self, command):
        """Return an iterator over the events of a background command."""
        stream = self.call("GET", f"/commands/{command}?stream", stream=True)
        return map(json.loads, stream.iter_lines(1))

    def serve(self, port, **fields):
        """Start dev_server.py in the background, and return its addresses once it listens."""
        source = DEV_SERVER.read_text()
        job = self.command(
            argv=["python3", "-S", "-c", source, str(port)], background=True, **fields
        )
        assert next(self.follow(job["id"]))["text"].startswith("listening")
        return self.call("POST", "/ports", json={"port": port}).json()

    def connect(self):
        return Channels(self.server, self.name, uuid.uuid4().hex, under="sandboxes")


def wait_for_file(name):
    """Python code that holds a cell until the test uploads a file."""
    return f"import os, time\nwhile not os.path.exists({name!r}): time.sleep(0.005)\n"


class Channels:
    """A kernel's WebSocket. It reads one message at a time, and nothing unless asked."""

    def __init__(self, server, kernel, session, v1=False, under="kernels", **options):
        self.session, self.v1 = session, v1
        url = f"ws{server.url[4:]}/api/{under}/{kernel}/channels?session_id={session}"
        self.ws = websocket.create_connection(
            url,
            timeout=120,
            header=[f"Authorization: token {server.token}", *options.pop("header", [])],
            subprotocols=[V1] if v1 else None,
            skip_utf8_validation=True,
            http_no_proxy=["*"],
            **options,
        )

    def send(self, kind, content, channel="shell", parent=None, metadata=None):
        """Send a message, and return its id."""
        header = {"msg_id": uuid.uuid4().hex, "msg_type": kind, "session": self.session}
        values = [
            {**header, "username": "", "version": "5.3"},
            parent or {},
            metadata or {},
            content,
        ]
        if self.v1:
            parts = [channel.encode(), *(json.dumps(value).encode() for value in values)]
            offsets = [56 + sum(map(len, parts[:i])) for i in range(6)]
            self.ws.send_binary(struct.pack("<7Q", 6, *offsets) + b"".join(parts))
        else:
            self.ws.send(json.dumps({"channel": channel, **dict(zip(PARTS, values, strict=False))}))
        return header["msg_id"]

    def execute(self, code, **content):
        return self.send("execute_request", {"code": code, **content})

    def receive(self):
        """Return the next message with its `type` and `buffers`, or None if the server closed."""
        opcode, frame = self.ws.recv_data()
        if opcode == websocket.ABNF.OPCODE_CLOSE:
            return None
        if self.v1:
            offsets = struct.unpack_from(f"<{struct.unpack_from('<Q', frame)[0]}Q", frame, 8)
            parts = [frame[a:b] for a, b in zip(offsets, offsets[1:], strict=False)]
            message = dict(zip(PARTS, map(json.loads, parts[1:5]), strict=False))
            message.update(channel=parts[0].decode(), buffers=parts[5:])
        elif opcode == websocket.ABNF.OPCODE_BINARY:
            offsets = struct.unpack_from(f">{struct.unpack_from('>I', frame)[0]}I", frame, 4)
            parts = [frame[a:b] for a, b in zip(offsets, [*offsets[1:], None], strict=False)]
            message = {**json.loads(parts[0]), "buffers": parts[1:]}
        else:
            message = json.loads(frame)
        return {**message, "type": message["header"]["msg_type"]}

    def until(self, wanted):
        """Return the messages up to and with the first that is wanted."""
        messages = [self.receive()]
        while not wanted(messages[-1]):
            messages.append(self.receive())
        return messages

    def collect(self, request):
        """Return the messages that a request caused, up to its idle, which follows its reply."""
        messages = self.until(lambda m: caused_by(m, request) and state_of(m) == "idle")
        return [m for m in messages if caused_by(m, request)]

    def unsent(self):
        """Return how many bytes, pongs among them, have yet to leave this end."""
        return struct.unpack("i", fcntl.ioctl(self.ws.sock, SIOCOUTQNSD, bytes(4)))[0]

    def drop(self):
        """Vanish with a TCP reset, losing whatever had arrived unread."""
        self.ws.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.ws.shutdown()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.ws.shutdown()


def caused_by(message, request):
    return message["parent_header"].get("msg_id") == request


def state_of(message):
    return message["content"].get("execution_state")


def text_of(messages, name="stdout"):
    streams = [m["content"] for m in messages if m["type"] == "stream"]
    return "".join(stream["text"] for stream in streams if stream["name"] == name)
