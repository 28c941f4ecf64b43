"""What the scripts that run in the guest share. They change cgroups, so they run nowhere else."""

import hashlib
import hmac
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import traceback
import uuid
from pathlib import Path

import zmq

if "guest_init=" not in Path("/proc/cmdline").read_text():
    sys.exit("This changes cgroups. Run it in a guest, with `make test-guest`.")

CGROUPS = Path("/sys/fs/cgroup")
ROOT, NOBODY = 0, 65534
PATIENCE = 300
ADDRESS = "127.0.0.1", 8888
# In a shell, this takes memory and starts no Python, which is slow here.
HOG = "dd if=/dev/zero of=/dev/null bs=200M count=1"


def run_tests(scope):
    """Run the functions of a module whose names begin with test_, and exit."""
    failed = False
    for name, test in list(scope.items()):
        if name.startswith("test_"):
            start = time.monotonic()
            try:
                test()
                print(f"ok     {name} ({time.monotonic() - start:.0f} s)")
            except Exception:
                failed = True
                print(f"FAILED {name}\n{traceback.format_exc()}")
    sys.exit(failed)


def eventually(what, holds):
    deadline = time.monotonic() + PATIENCE
    while not holds():
        assert time.monotonic() < deadline, f"never saw that {what}"
        time.sleep(0.1)


def read(path):
    return path.read_text().strip()


def count(path, key):
    return int(dict(line.split() for line in read(path).splitlines())[key])


def groups(top=CGROUPS):
    """List the groups, but for the empty slice that kern keeps for root."""
    found = sorted(Path(folder) for folder, _, _ in os.walk(top))
    return [group for group in found if group.name != "kern.slice"]


def boxes(top):
    return [group for group in groups(top) if group.name.startswith("box-")]


class User:
    """Runs kern-kernel as uid, in a cgroup, with a new home."""

    def __init__(self, uid, group, prefix=()):
        self.uid, self.group, self.prefix = uid, group, list(prefix)
        self.home = Path(tempfile.mkdtemp())
        self.work = self.home / "work"
        self.work.mkdir()
        for folder in (self.home, self.work):
            os.chown(folder, uid, uid)

    def _enter(self):
        if self.group:
            (self.group / "cgroup.procs").write_text("0")
        os.setgroups([])
        os.setgid(self.uid)
        os.setuid(self.uid)

    def popen(self, *argv, **options):
        env = {"HOME": str(self.home), "PATH": "/run/kit:/usr/bin:/bin"}
        # One cache for each uid, so that the shim is compiled once.
        env["XDG_CACHE_HOME"] = f"/tmp/cache-{self.uid}"
        env["KERN_KERNEL_NODE"] = "/absent"  # Node would take seconds to give its version
        argv = [*self.prefix, *map(str, argv)]
        return subprocess.Popen(argv, env=env, cwd=self.work, preexec_fn=self._enter, **options)

    def bash(self, code, *flags):
        """Run one cell, and return its result, or else the command's complaint."""
        argv = ["kern-kernel", "exec", "--json", "--language", "bash", "--timeout", "5m", *flags]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        out, err = self.popen(*argv, "-c", code, **pipes).communicate(timeout=PATIENCE)
        return {**json.loads(out or "{}"), "complaint": err}


def fault(result):
    return (result.get("fault") or {}).get("type")


class Server:
    """`kern-kernel serve`, for its sandboxes."""

    def __init__(self, user, *flags):
        argv = [
            "env",
            "-u",
            "KERN_KERNEL_NODE",
            "kern-kernel",
            "serve",
            "--token",
            "t" * 32,
            "--listen",
            "127.0.0.1:8888",
            *flags,
        ]
        self.process = user.popen(*argv, "--shell", "plain", "--timeout", "5m")
        eventually("the server listens", lambda: socket.socket().connect_ex(ADDRESS) == 0)

    def call(self, method, path, **fields):
        body = json.dumps(fields)
        head = f"{method} /api/sandboxes/{path} HTTP/1.0\r\nHost: 127.0.0.1:8888\r\n"
        head += f"Authorization: token {'t' * 32}\r\nContent-Type: application/json\r\n"
        with socket.create_connection(ADDRESS, PATIENCE) as connection:
            connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
            answer = connection.makefile().read()
        assert answer[9] == "2", answer
        return json.loads(answer.partition("\n\n")[2] or "{}")

    def run(self, name, code):
        return self.call("POST", f"{name}/execute", code=code)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(PATIENCE)


class Kernel:
    """A Jupyter kernel, and the least of a client: jupyter_client takes long to import here."""

    def __init__(self, user, *flags):
        names = ["shell", "iopub", "stdin", "control", "hb"]
        ports = {f"{name}_port": number for number, name in enumerate(names, 1)}
        address = f"{user.home}/socket"
        signing = {"key": "key", "signature_scheme": "hmac-sha256"}
        file = user.home / "connection.json"
        file.write_text(json.dumps({"transport": "ipc", "ip": address, **signing, **ports}))
        self.process = user.popen("kern-kernel", "kernel", "-f", file, "--shell", "plain", *flags)
        self.sockets = {}
        for name, kind in [("iopub", zmq.SUB), ("stdin", zmq.DEALER), ("shell", zmq.DEALER)]:
            channel = self.sockets[name] = zmq.Context.instance().socket(kind)
            channel.rcvtimeo, channel.linger, channel.identity = PATIENCE * 1000, 0, b"client"
            channel.connect(f"ipc://{address}-{ports[name + '_port']}")
        self.sockets["iopub"].subscribe(b"")
        while not self.sockets["iopub"].poll(500):
            assert self.process.poll() is None
            self._send("shell", "kernel_info_request", {})

    def _send(self, name, kind, content, parent=None):
        header = {"msg_id": uuid.uuid4().hex, "msg_type": kind, "session": "s", "version": "5.3"}
        parts = [json.dumps(part).encode() for part in (header, parent or {}, {}, content)]
        signature = hmac.new(b"key", b"".join(parts), hashlib.sha256).hexdigest().encode()
        self.sockets[name].send_multipart([b"<IDS|MSG>", signature, *parts])
        return header["msg_id"]

    def _receive(self, name):
        parts = self.sockets[name].recv_multipart()
        return [json.loads(part) for part in parts[parts.index(b"<IDS|MSG>") + 2 :][:4]]

    def run(self, code, answer=None):
        """Return what a cell printed, and then its error."""
        sent = self._send("shell", "execute_request", {"code": code, "allow_stdin": True})
        if answer:
            self._send("stdin", "input_reply", {"value": answer}, self._receive("stdin")[0])
        said = ""
        while True:
            _, parent, _, content = self._receive("iopub")
            if parent.get("msg_id") != sent:
                continue
            if content.get("execution_state") == "idle":
                return said.strip()
            said += content.get("text", "") + "\n".join(content.get("traceback", []))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(PATIENCE)
        for channel in self.sockets.values():
            channel.close()
