"""The library on a server: names, limits, and the network in between."""

import base64
import contextlib
import json
import os
import select
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import websocket

import kern_kernel._links
from kern_kernel import Sandbox, SandboxError
from support import NODE, ROOT, program, wait_for
from support.serve import Server

pytestmark = pytest.mark.xdist_group("library-remote")

BUSY = b"HTTP/1.1 503 Busy\r\nRetry-After: 0\r\nContent-Length: 0\r\n\r\n"


class Relay:
    """Stands in front of a server, which it serves under /base. It also plays a proxy to itself."""

    def __init__(self, server, tls=None):
        self.server, self.tls, self.refusals, self.tunnels, self.open = server, tls, 0, [], []
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.spawn(self.accept)

    def spawn(self, work, *arguments):
        def run():
            with contextlib.suppress(OSError):
                work(*arguments)

        threading.Thread(target=run, daemon=True).start()

    def accept(self):
        while True:
            self.spawn(self.serve, self.listener.accept()[0])

    def serve(self, client):
        head = client.recv(1 << 16)
        if head.startswith(b"CONNECT"):
            while not head.endswith(b"\r\n\r\n"):
                head += client.recv(1 << 16)
            self.tunnels.append(head.decode())
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            client = self.tls.wrap_socket(client, server_side=True)
            head = client.recv(1 << 16)
        with client, socket.create_connection(("127.0.0.1", self.server.port)) as upstream:
            if self.refusals:
                self.refusals -= 1
                return client.sendall(BUSY)
            self.open.append(upstream)
            upstream.sendall(head.replace(b" /base/", b" /", 1))
            other = {client: upstream, upstream: client}
            while True:
                for source in select.select(other, [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    other[source].sendall(data)

    def cut(self):
        for connection in self.open:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


@pytest.fixture(scope="module")
def server(module_user):
    flags = "--engine builtin --max-kernels 2 --memory 1g --allow-host box.test --network"
    return Server(module_user, *flags.split(), "--audit-log", str(module_user.tmp / "audit"))


@pytest.fixture
def there(server):
    return {"url": server.url, "token": server.token}


def test_a_named_sandbox_lasts_and_another_does_not(server, there, monkeypatch):
    with Sandbox(name="chat-1", memory_mb=300, **there) as box, box.kernel() as own:
        box.write_file("kept", "file")
        own.run_code("x = 6")
        with box.kernel() as second:
            assert second.run_code("x").error.name == "NameError"
        with Sandbox(**there):
            assert len(server.sandboxes()) == 2
    assert list(server.sandboxes()) == ["chat-1"]

    monkeypatch.setenv("KERN_KERNEL_TOKEN", server.token)
    with Sandbox(name="chat-1", url=server.url + "/") as box, box.kernel() as own:
        assert own.run_code("x * 7, open('kept').read()").for_model() == "(42, 'file')"
        with box.kernel() as second:
            server.call("POST", "/api/sandboxes/chat-1/stop")
            with pytest.raises(SandboxError, match="kernel is gone"):
                second.run_code("1")
        assert own.run_code("1").state_lost and not own.ended and second.ended
    for option, message in (({"memory_mb": 400}, "memory"), ({"network": True}, "^network")):
        with pytest.raises(SandboxError, match=message):
            Sandbox(name="chat-1", **option, **there).__enter__()
    box.destroy()
    box.destroy()
    assert not server.sandboxes()


def test_a_sandbox_has_the_servers_network_only_if_it_asks(server, there):
    code = f"import socket; socket.create_connection(('127.0.0.1', {server.port}))"
    assert not kern_kernel.run_code(code, **there)
    assert kern_kernel.run_code(code, network=True, **there)


@pytest.mark.parametrize(
    "option",
    [
        {"image": "python:3"},
        {"memory_mb": 2000},
        {"pids": 256},
        {"cpus": 1},
        {"timeout_s": 3600},
        {"max_output_bytes": 1 << 30},
        {"prewarm": 2},
        {"prewarm": 0},
        {"allow": ["install"]},
        {"require_limits": True},
        {"rollback": True},
        {"token": "wrong"},
        {"url": "ftp://127.0.0.1"},
    ],
    ids=str,
)
def test_what_the_server_cannot_honour_is_refused_by_name(server, there, option):
    with pytest.raises(SandboxError, match=rf"\b{next(iter(option))}\b"):
        Sandbox(**{**there, **option}).__enter__()
    assert not server.sandboxes()


def test_a_link_refuses_what_is_out_of_order_or_malformed(server):
    url = server.url.replace("http", "ws") + "/api/sandboxes/raw/link"
    link = websocket.create_connection(url, header=[f"Authorization: token {server.token}"])

    def answer(message):
        link.send(message)
        return json.loads(link.recv()).get("error", {}).get("message", "taken")

    with contextlib.closing(link):
        for message, said in (
            ('{"op": "run", "code": "1"}', 'begins with one "open"'),
            ('{"op": "open"}', "no sandbox"),
            ('{"op": "open", "create": true, "options": {"later": 1}}', "not an option"),
            ('{"op": "open", "create": true}', "taken"),
            ("[", "not JSON"),
            ('{"op": "run", "timeout": 1}', '"timeout" is unknown'),
            ('{"op": "run"}', "nothing to run"),
            ('{"op": "run", "code": "1", "kernel": "x"}', "kernel is gone"),
            ('{"op": "later"}', "no op"),
        ):
            assert said in answer(message)
        link.send('{"op": "run", "code": "sleep 60", "language": "sh"}')
        link.send('{"op": "ping"}')
        assert link.recv() == ""
    server.call("DELETE", "/api/sandboxes/raw", 204)


def test_cells_and_their_tools_are_in_the_audit_log(there, module_user):
    with Sandbox(name="audited", tools={"half": lambda n: 1 / n}, **there) as box:
        box.run_code("half(2)")
        with box.kernel() as own, box.kernel() as other:
            own.run_code("half(0)")
            other.run_code("half(4)")
        box.destroy()
    lines = map(json.loads, (module_user.tmp / "audit").read_text().splitlines())
    ours = [line for line in lines if line.get("sandbox") == "audited" and "outcome" in line]
    assert [f"{line.get('tool') or line['code']} {line['outcome']}" for line in ours] == [
        *("half ok", "half(2) ok", "half error", "half(0) error", "half ok", "half(4) ok")
    ]


def test_a_call_waits_for_room(server, there, monkeypatch):
    asked_to_wait, room = [], threading.Event()
    monkeypatch.setattr(
        kern_kernel._links, "pause", lambda seconds: (asked_to_wait.append(seconds), room.wait(60))
    )
    with Sandbox(**there) as box, box.kernel(), ThreadPoolExecutor() as pool:
        with box.kernel():
            third = pool.submit(box.kernel().__enter__)
            wait_for(lambda: asked_to_wait, "the refusal")
        room.set()
        assert third.result().run_code("1") and asked_to_wait == [5]


def test_a_lost_connection_never_runs_a_cell_twice(server):
    with contextlib.closing(Relay(server)) as relay:
        relay.refusals = 2
        url = f"http://127.0.0.1:{relay.port}/base"
        with Sandbox(url=url, token=server.token) as box, box.kernel() as kernel:
            assert relay.refusals == 0 and kernel.run_code("import time; runs = 0")
            with pytest.raises(SandboxError, match="may have run"):
                code = "runs += 1; print('.'); time.sleep(60)"
                kernel.run_code(code, on_stdout=lambda _: relay.cut())
            assert kernel.run_code("runs").for_model() == "1"
            relay.cut()  # while it rests
            wait_for(lambda: all(each.fileno() < 0 for each in relay.open), "the cut")
            assert kernel.run_code("runs").for_model() == "1"


@pytest.fixture
def proxied(server, module_user, monkeypatch):
    """The server as https://box.test/base, which only a proxy reaches. Gives its certificate."""
    key, certificate = module_user.tmp / "key.pem", module_user.tmp / "certificate.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=box.test"
    module_user.run(
        *(program("openssl"), *request.split(), "-addext", "subjectAltName=DNS:box.test"),
        *("-keyout", key, "-out", certificate),
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with contextlib.closing(Relay(server, tls)) as relay:
        monkeypatch.setenv("https_proxy", f"http://ada:p%40ss@127.0.0.1:{relay.port}")
        monkeypatch.setenv("no_proxy", "other.test")
        yield str(certificate)
    assert relay.tunnels[0].startswith("CONNECT box.test:443 ")
    assert base64.b64encode(b"ada:p@ss").decode() in relay.tunnels[0]


def test_https_through_a_proxy(server, proxied, monkeypatch):
    options = {"url": "https://box.test/base", "token": server.token, "tools": {"echo": str}}
    with pytest.raises(SandboxError, match="CERTIFICATE_VERIFY_FAILED"):
        Sandbox(**options).__enter__()
    monkeypatch.setenv("SSL_CERT_FILE", proxied)
    with Sandbox(**options) as box:
        box.write_file("big", "x" * 300_000)
        code = "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        code += "print(*Pool(4).map(echo, [open('big').read()] * 8), sep='', end='')"
        assert box.run_code(code).stdout == "x" * 2_400_000


def test_node_too_goes_through_a_proxy(server, proxied, module_user):
    script = """const { withSandbox } = require(process.argv[1]);
    withSandbox({ url: "https://box.test/base" }, async (box) => {
      await box.writeFile("a", "42");
      console.log((await box.run(["cat", "a"])).stdout);
    }).catch((error) => console.log(error.message))"""
    env = {"HTTPS_PROXY": os.environ["https_proxy"], "https_proxy": "", "no_proxy": "other.test"}
    env["KERN_KERNEL_TOKEN"] = server.token
    command = NODE, "-e", script, ROOT / "clients/node"
    assert "certificate" in module_user.run(*command, env=env).stdout
    assert module_user.run(*command, env={**env, "NODE_EXTRA_CA_CERTS": proxied}).stdout == "42\n"


def test_the_server_deletes_a_nameless_sandbox_whose_caller_has_gone(user):
    server = Server(user, "--engine", "builtin", "--cull-idle", "1s", "--prewarm", "0")
    script = "import os, sys, kern_kernel\n"
    script += "with kern_kernel.Sandbox(url=sys.argv[1], name='named'): pass\n"
    script += "with kern_kernel.Sandbox(url=sys.argv[1]) as box, box.kernel(): os._exit(0)"
    env = {"PYTHONPATH": kern_kernel.__path__[0] + "/..", "KERN_KERNEL_TOKEN": server.token}
    user.run(user.python, "-c", script, server.url, env=env)
    wait_for(lambda: list(server.sandboxes()) == ["named"], "the deletion")
