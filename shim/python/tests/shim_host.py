"""The host's side of shim/PROTOCOL.md, for tests that speak to a shim with no box."""

import json
import os
import re
import select
import signal
import socket
import struct
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

SHIM = Path(__file__).resolve().parents[1]
BOOT = f"import sys; sys.path[0] = {str(SHIM)!r}; import _kern_shim; _kern_shim.main()"
TO_SHIM = (
    "start execute interrupt input_reply complete inspect is_complete history comm "
    "checkpoint resume shutdown"
)
FROM_SHIM = "hello done fence result display clear error input comm frozen"
MARK = re.compile(rb"\xffkf\xfeenc\xfd(....)", re.DOTALL)
PATIENCE = 60


@dataclass
class Frame:
    kind: str
    request: int
    fence: int
    fields: dict
    parts: list


@dataclass
class Answer:
    """All that came back for one request."""

    frames: list = field(default_factory=list)
    stdout: str = ""
    stderr: str = ""

    @property
    def done(self):
        return self.frames[-1].fields

    @property
    def error(self):
        return self.done.get("error", {}).get("ename")

    @property
    def result(self):
        return next((bundle["text/plain"] for bundle in self.bundles("result")), None)

    def bundles(self, kind):
        return [whole_bundle(*frame.parts) for frame in self.frames if frame.kind == kind]


def strict_json(data):
    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    return json.loads(data.decode(), parse_constant=refuse)


def whole_bundle(bundle, *long_forms):
    texts = [part.decode() for part in long_forms]
    return strict_json(bundle) | {texts[i]: texts[i + 1][1:-1] for i in range(0, len(texts), 2)}


def pack(kind, request, fields, *parts):
    parts = [json.dumps(fields).encode(), *parts]
    body = struct.pack(f"<{len(parts)}I", *map(len, parts)) + b"".join(parts)
    return (
        struct.pack("<IIIHH", len(body), request, 0, TO_SHIM.split().index(kind) + 1, len(parts))
        + body
    )


class Host:
    def __init__(self, python, folder, shell="plain", network=False):
        self.socket, theirs = socket.socketpair()
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder / ".home"), "LANG": "C.UTF-8"}
        (folder / ".home").mkdir(exist_ok=True)
        with theirs:
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0', "sh", str(python), "-u", "-c", BOOT],
                stdin=theirs,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=folder,
                env=environment,
                start_new_session=True,
            )
        self.pid = self.process.pid
        self.request = self.fence = 0
        self.text = {self.process.stdout: b"", self.process.stderr: b""}
        self.sockets = [self.socket]
        self.socket.sendall(
            pack("start", 0, {"shell": shell, "network": network, "deps": str(folder / ".deps")})
        )
        self.hello = self.receive().fields

    def close(self):
        for connection in self.sockets:
            connection.close()
        self.process.kill()
        self.process.wait()
        for pipe in self.text:
            pipe.close()

    def _drain(self, timeout, *others):
        ready = select.select([*self.text, *others], [], [], timeout)[0]
        chunks = {pipe: os.read(pipe.fileno(), 1 << 20) for pipe in ready if pipe in self.text}
        for pipe, chunk in chunks.items():
            self.text[pipe] += chunk
        return ready, any(chunks.values())

    def _read(self, size, connection):
        data = bytearray()
        while len(data) < size:
            ready, _ = self._drain(PATIENCE, connection)
            assert ready, f"the shim is silent: {list(self.text.values())}"
            if connection in ready:
                chunk = connection.recv(min(size - len(data), 1 << 20))
                assert chunk, f"the shim is gone: {list(self.text.values())}"
                data += chunk
        return bytes(data)

    def receive(self, connection=None):
        connection = connection or self.socket
        length, request, fence, kind, count = struct.unpack("<IIIHH", self._read(16, connection))
        body, at, parts = self._read(length, connection), 4 * count, []
        for size in struct.unpack_from(f"<{count}I", body):
            parts.append(body[at : at + size])
            at += size
        assert at == length
        if fence:
            self.fence += 1
            assert fence == self.fence
        return Frame(FROM_SHIM.split()[kind - 32], request, fence, strict_json(parts[0]), parts[1:])

    def send(self, kind, fields, *parts):
        self.request += 1
        self.socket.sendall(pack(kind, self.request, fields, *parts))

    def start(self, code, **fields):
        self.send(
            "execute",
            {"count": self.request + 1, "store_history": True, **fields},
            code.encode(),
            b"",
        )

    def finish(self):
        answer = Answer([self.receive()])
        while answer.frames[-1].kind != "done":
            answer.frames.append(self.receive())
        while self._drain(0)[1]:
            pass
        answer.stdout, answer.stderr = (MARK.sub(b"", text).decode() for text in self.text.values())
        self.text = dict.fromkeys(self.text, b"")
        return answer

    def run(self, code, **fields):
        self.start(code, **fields)
        return self.finish()

    def ask(self, kind, **fields):
        self.send(kind, fields)
        return self.finish().done

    def wait_for(self, text):
        while text.encode() not in self.text[self.process.stdout]:
            assert self._drain(PATIENCE)[1], f"no {text!r} in {list(self.text.values())}"

    def interrupt(self):
        self.socket.sendall(pack("interrupt", self.request, {}))
        os.killpg(self.pid, signal.SIGINT)

    def checkpoint(self):
        """Return the copy, for `resume`, and the fields of `done`."""
        ours, theirs = socket.socketpair()
        self.sockets.append(ours)
        self.request += 1
        with theirs:
            socket.send_fds(self.socket, [pack("checkpoint", self.request, {})], [theirs.fileno()])
        answer = self.finish()
        assert (answer.stdout, answer.stderr, answer.error) == ("", "", None)
        return (ours, self.receive(ours).fields["pid"]), answer.done

    def resume(self, copy):
        """Return the fields of `done`."""
        original = os.pidfd_open(self.pid)
        os.killpg(self.pid, signal.SIGKILL)
        select.select([original], [], [], PATIENCE)
        os.close(original)
        (self.socket, self.pid), self.fence = copy, 0
        done = self.ask("resume")
        assert "error" not in done, done
        return done
