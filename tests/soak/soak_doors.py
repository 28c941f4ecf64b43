"""The two ways into a kernel, behind one small interface for the soak."""

import json
import uuid

import zmq
from jupyter_client.connect import write_connection_file
from jupyter_client.session import Session

from support import kernel_ports, wait_for
from support.serve import Server

PATIENCE_MS = 120_000


def execute_content(code):
    return {"code": code, "stop_on_error": False, "allow_stdin": True}


class ZeroMQDoor:
    """`kern-kernel kernel`. A dropped client is one that sends a cell and never reads its reply."""

    can_grant = True

    def __init__(self, user, flags):
        path, self.info = write_connection_file(
            str(user.tmp / "kernel.json"), key=b"soak", **kernel_ports()
        )
        self.process = user.popen(user.binary, "kernel", "-f", path, *flags)
        self.session = Session(key=b"soak")
        self.context = zmq.Context()
        self.shell, self.stdin = self.dial("shell", name=b"soak"), self.dial("stdin", name=b"soak")
        self.control = self.dial("control")
        self.iopub = self.dial("iopub", zmq.SUB)
        self.iopub.subscribe(b"")
        self.poller = zmq.Poller()
        self.poller.register(self.iopub, zmq.POLLIN)
        assert self.receive()["type"] == "iopub_welcome"
        for socket in (self.shell, self.stdin, self.control):
            self.poller.register(socket, zmq.POLLIN)

    def dial(self, channel, kind=zmq.DEALER, name=None):
        socket = self.context.socket(kind)
        if name:
            socket.identity = name
        socket.connect(f"tcp://127.0.0.1:{self.info[channel + '_port']}")
        return socket

    def send(self, socket, kind, content):
        return self.session.send(socket, kind, content)["header"]["msg_id"]

    def execute(self, code):
        return self.send(self.shell, "execute_request", execute_content(code))

    def receive(self):
        ready = self.poller.poll(PATIENCE_MS)
        assert ready, "the kernel fell silent"
        frames = ready[0][0].recv_multipart()
        header, parent, _, content = map(json.loads, frames[frames.index(b"<IDS|MSG>") + 2 :])
        return {"type": header["msg_type"], "parent_header": parent, "content": content}

    def answer(self, text):
        self.send(self.stdin, "input_reply", {"value": text})

    def interrupt(self):
        return self.send(self.control, "interrupt_request", {})

    def restart(self):
        return self.execute("%kern restart")

    def drop_a_client(self):
        with self.dial("shell") as socket:
            return self.send(socket, "execute_request", execute_content("print('unheard')"))

    def close(self):
        self.context.destroy(linger=0)


class WebSocketDoor:
    """`kern-kernel serve`. The client itself drops, with replies on their way, and comes back."""

    can_grant = False

    def __init__(self, user, flags):
        self.server = Server(user, "--prewarm", "0", *flags)
        self.process, self.kernel = self.server.process, self.server.start_kernel()
        self.session = uuid.uuid4().hex
        self.channels = self.server.connect(self.kernel, self.session, v1=True)

    def execute(self, code):
        return self.channels.send("execute_request", execute_content(code))

    def receive(self):
        return self.channels.receive()

    def interrupt(self):
        self.server.call("POST", f"/api/kernels/{self.kernel}/interrupt", 204)

    def restart(self):
        self.server.call("POST", f"/api/kernels/{self.kernel}/restart")

    def drop_a_client(self):
        wait_for(lambda: self.channels.unsent() == 0, "its requests to leave")
        self.channels.drop()
        self.channels = self.server.connect(self.kernel, self.session, v1=True)

    def close(self):
        self.channels.ws.shutdown()
