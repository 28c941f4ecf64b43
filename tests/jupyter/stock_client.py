"""A thin layer over jupyter_client, which it uses just as any front end does."""

import contextlib
import socket
import tempfile
from dataclasses import dataclass

import psutil
from jupyter_client import BlockingKernelClient, KernelManager

from support import descendants, kernel_ports

PATIENCE = 60


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Outcome:
    """The reply to a request, and what came on iopub between its busy and its idle."""

    reply: dict
    outputs: list

    def contents(self, msg_type):
        return [m["content"] for m in self.outputs if m["msg_type"] == msg_type]

    def text(self, stream="stdout"):
        return "".join(c["text"] for c in self.contents("stream") if c["name"] == stream)

    @property
    def result(self):
        assert self.reply["status"] == "ok", self.reply
        return next((c["data"]["text/plain"] for c in self.contents("execute_result")), None)

    @property
    def error(self):
        """The name of the error, which both the reply and the cell's output must give."""
        assert [c["ename"] for c in self.contents("error")] == [self.reply["ename"]]
        return self.reply["ename"]


class FrontEnd:
    def __init__(self, client, manager=None, log=None):
        self.client, self.manager, self._log = client, manager, log
        self._published = []

    def send(self, code, metadata=None, **fields):
        content = {"code": code, "silent": False, "allow_stdin": False, **fields}
        message = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(message)
        return message["msg_id"]

    def wait(self, request, matches):
        """Return the first message on iopub that request caused and that matches."""
        seen = 0
        while True:
            if seen == len(self._published):
                self._published.append(self.client.get_iopub_msg(timeout=PATIENCE))
            message = self._published[seen]
            if message["parent_header"].get("msg_id") == request and matches(message):
                return message
            seen += 1

    def finish(self, request, channel="shell"):
        self.wait(request, lambda m: m["content"].get("execution_state") == "idle")
        outputs = [m for m in self._published if m["parent_header"].get("msg_id") == request]
        while True:
            reply = getattr(self.client, f"get_{channel}_msg")(timeout=PATIENCE)
            if reply["parent_header"]["msg_id"] == request:
                return Outcome(reply["content"], outputs[1:-1])

    def run(self, code, metadata=None, **fields):
        return self.finish(self.send(code, metadata, **fields))

    def begin(self, code):
        """Send a cell, and return once it has printed something."""
        request = self.send(code)
        self.wait(request, lambda m: m["msg_type"] == "stream")
        return request

    @property
    def process(self):
        return self.manager.provisioner.process

    def processes(self):
        """kern-kernel and all that it has started."""
        return [psutil.Process(self.process.pid), *descendants(self.process.pid)]

    def log(self):
        with open(self._log.name) as log:
            return log.read()


@contextlib.contextmanager
def attached(connection_file):
    """Connect to a kernel that something else has started, or is about to."""
    client = BlockingKernelClient(connection_file=str(connection_file))
    client.load_connection_file()
    client.start_channels(hb=False)
    try:
        yield FrontEnd(client)
    finally:
        client.stop_channels()


@contextlib.contextmanager
def launched(name, extra_arguments=(), cwd=None, **settings):
    """Start a kernelspec as Jupyter does. settings are KernelManager's."""
    manager = KernelManager(kernel_name=name, cache_ports=False, **kernel_ports(), **settings)
    with tempfile.NamedTemporaryFile() as log:
        manager.start_kernel(extra_arguments=list(extra_arguments), cwd=cwd, stderr=log)
        client = manager.client()
        client.start_channels()
        try:
            client.wait_for_ready(timeout=PATIENCE)
            yield FrontEnd(client, manager, log)
        finally:
            client.stop_channels()
            if manager.has_kernel:
                manager.shutdown_kernel(now=True)
