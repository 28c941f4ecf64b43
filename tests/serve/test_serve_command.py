"""The `serve` command as an operator meets it: flags, the token, limits, culling and shutdown."""

import json
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

from support import assert_gone, descendants, program, wait_for
from support.serve import Server, text_of, wait_for_file

PLAIN = ("--shell", "plain")


def test_the_token_is_shown_once_and_never_logged(user):
    server = Server(user, *PLAIN, "--log-format", "json", "--log-level", "debug", token=None)
    assert len(server.token) >= 26
    kernel = server.start_kernel()
    server.call("GET", f"/api/kernels?token={server.token}", headers={"Authorization": None})
    server.call("GET", f"/api/kernels/{server.token}", 404)
    server.call("GET", f"/{server.token}", 404)
    with server.connect(kernel, f"{server.token}&token={server.token}") as client:
        client.ws.send(json.dumps({"channel": server.token}))
        client.send(server.token, {})
        client.send(server.token, {}, channel="stdin")
        client.collect(
            client.send("execute_request", {"code": "1"}, metadata={"kern": {server.token: 1}})
        )
    server.process.terminate()
    assert server.process.wait() == 0

    assert server.token not in server.log() + server.process.stdout.read()
    records = [json.loads(line) for line in server.log().splitlines()]
    assert [r["msg"] for r in records if r.get("kernel") == kernel and r["level"] == "INFO"] == [
        "kernel started",
        "kernel stopped",
    ]
    assert Server(user, *PLAIN, token=None).token != server.token


def test_it_listens_on_loopback_unless_told_otherwise(user):
    assert "127.0.0.1:8888" in user.kern_kernel("serve", "--help").stdout
    server = Server(user, *PLAIN, "--listen", "0")
    listening = psutil.Process(server.process.pid).net_connections()
    assert [c.laddr.ip for c in listening if c.status == "LISTEN"] == ["127.0.0.1"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--listen", "http://localhost:1"], "127.0.0.1:8888"),
        (["--token", ""], "empty"),
        (["--token", "two words"], "space"),
        (["--tls-cert", "cert.pem"], "--tls-key"),
        (["--tls-cert", "cert.pem", "--tls-key", "key.pem"], "cert.pem"),
        (["--allow-origin", "example.org"], "https://"),
        (["--allow-host", "https://example.org"], "host name"),
        (["--max-kernels", "0"], "from 1 up"),
        (["--ports-domain", "https://ports.example.net"], "is not a domain"),
        (["--workspace", "~"], "home"),
    ],
)
def test_bad_flags_are_refused_by_name(user, flags, words):
    assert words in user.kern_kernel("serve", "--listen", "0", *flags, status=2).stderr


def test_a_taken_port_and_a_missing_interpreter_are_named(user):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = user.kern_kernel("serve", "--listen", taken.getsockname()[1], status=2)
    assert "already in use" in done.stderr and "--listen" in done.stderr
    done = user.kern_kernel("serve", "--listen", "0", "--node", "./missing", status=125)
    assert "missing" in done.stderr


def test_tls(user):
    user.run(
        *(program("openssl"), "req", "-x509", "-newkey", "ec", "-nodes", "-days", "1"),
        *("-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=test"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"),
    )
    server = Server(user, *PLAIN, "--tls-cert", "cert.pem", "--tls-key", "key.pem")
    assert server.url.startswith("https://")
    server.http.verify = str(user.work / "cert.pem")
    context = ssl.create_default_context(cafile=server.http.verify)
    with server.connect(server.start_kernel(), sslopt={"context": context}) as client:
        assert text_of(client.collect(client.execute("print('private')"))) == "private\n"


def test_limits_on_kernels_and_bodies(user):
    server = Server(user, *PLAIN, "--max-upload", "1k", env={"KERN_KERNEL_MAX_KERNELS": "2"})
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(server.http.post, [server.url + "/api/kernels"] * 6))
    assert sorted(answer.status_code for answer in answers) == [201] * 2 + [429] * 4
    refusal = server.call("POST", "/api/sessions", 429, json={"path": "a"}).json()
    assert "limit of 2" in refusal["message"] and "--max-kernels" in refusal["message"]
    server.call("DELETE", f"/api/kernels/{server.kernels()[0]}", 204)

    kernel = server.start_kernel()
    path = f"/api/kernels/{kernel}/files/a"
    server.put(kernel, "a", b"x" * 1024)
    for body in (b"y" * 1025, iter([b"y" * 1000] * 2)):
        assert "--max-upload" in server.call("PUT", path, 413, data=body).json()["message"]
    assert server.call("GET", path).content == b"x" * 1024


def test_runs_beyond_the_limit_wait(user):
    server = Server(user, *PLAIN, "--max-runs", "1", "--workspace", user.work)
    code = f"import os; os.mkdir('lock')\n{wait_for_file('go')}os.rmdir('lock')"
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(server.run, [code] * 3)
        wait_for(lambda: server.metric("kern_kernel_runs") == 3 and (user.work / "lock").exists())
        (user.work / "go").touch()
        assert [result["error"] for result in results] == [None] * 3


def test_only_abandoned_kernels_are_culled(user):
    server = Server(user, *PLAIN, "--cull-idle", "3s", "--prewarm", "0")
    watched = server.start_kernel()
    with server.connect(watched):
        busy = server.start_kernel()
        with server.connect(busy) as client:
            client.execute(wait_for_file("never"))
            client.until(lambda m: m["type"] == "execute_input")
        idle = server.start_kernel()
        wait_for(lambda: idle not in server.kernels(), "the idle kernel to be culled")
        assert server.kernels() == [watched, busy]
    wait_for(lambda: server.metric('kern_kernel_kernels_stopped_total{cause="idle"}') == 1)


def test_a_spare_is_started_before_it_is_asked_for(user):
    server = Server(user, *PLAIN)
    wait_for(lambda: server.metric("kern_kernel_kernels_spare"), "a spare")
    assert server.metric("kern_kernel_kernels_started_total") == 0
    model = server.call("POST", "/api/kernels", 201).json()
    assert model["execution_state"] == "idle" and "spare=true" in server.log()
    assert server.execute(server.kernels()[0], "6 * 7")["results"] == [{"text/plain": "42"}]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_no_box_outlives_the_server(ordinary_user, engine, ending):
    server = Server(ordinary_user, *PLAIN, "--engine", engine)
    idle, busy = server.start_kernel(), server.start_kernel()
    assert server.execute(idle, "import subprocess; subprocess.Popen(['sleep', '300'])")["success"]
    endless = {"code": "print('begun')\nimport time; time.sleep(300)"}
    streams = [
        server.call("POST", f"{path}?stream", json=endless, stream=True)
        for path in ("/api/run", f"/api/kernels/{busy}/execute")
    ]
    with server.connect(idle):
        boxes = descendants(server.process.pid)
        server.process.send_signal(ending)
        status = server.process.wait(60)
    assert_gone(boxes)
    if ending == signal.SIGTERM:
        assert status == 0
        assert [json.loads(s.text.splitlines()[-1])["event"] for s in streams] == ["failed"] * 2
        assert [path for path in ordinary_user.tmp.rglob("*") if "workspace" in path.name] == []
    with pytest.raises(requests.ConnectionError):
        server.call("GET", "/healthz")
