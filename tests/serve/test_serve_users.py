"""Several users on one server: what each can reach, their quotas, and the audit log."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import websocket
import yaml

from support import wait_for
from support.serve import Sandbox, Server, wait_for_file

pytestmark = pytest.mark.xdist_group("serve-users")

TOKENS = "# who may come\nada token-of-ada\r\n\nbob token-of-bob\ncy token-of-cy\n"


@pytest.fixture(scope="module")
def server(module_user):
    """The operator's client."""
    home = module_user.home
    (home / "tokens").write_text(TOKENS)
    return Server(
        module_user,
        *("--shell", "plain", "--tokens", home / "tokens", "--audit-log", home / "audit"),
        *("--workspace", module_user.work, "--env", "SHARED=the-servers-value"),
        *("--user-sandboxes", "2", "--user-kernels", "2", "--user-runs", "1"),
    )


def client_of(server, token):
    client = server.as_user(token)
    yield client
    client.stop_kernels()
    for name in client.sandboxes():
        Sandbox(client, name).call("DELETE", status=204)


@pytest.fixture
def ada(server):
    yield from client_of(server, "token-of-ada")


@pytest.fixture
def bob(server):
    yield from client_of(server, "token-of-bob")


def test_a_second_user_gets_nothing_of_the_firsts_on_any_route(server, ada, bob, module_user):
    metrics_before = bob.call("GET", "/metrics").text
    box = ada.sandbox("adas-box", labels={"adas-label": ""}, env={"KEY": "adas-value"})
    session = ada.call("POST", "/api/sessions", 201, json={"path": "adas.ipynb"}).json()
    kernel = session["kernel"]["id"]
    box.put("adas-file", b"adas-text")
    ada.put(kernel, "adas-file", b"adas-text")
    box.execute("x = 'adas-variable'")
    ada.execute(kernel, "x = 'adas-variable'")
    assert bob.call("GET", "/metrics").text == metrics_before
    assert bob.call("GET", "/api/status").json()["kernels"] == 0
    assert server.metric("kern_kernel_kernels") == ada.metric("kern_kernel_kernels") == 2
    assert server.kernels() == [] and server.sandboxes() == {}

    def answer(method, route, sandbox, kernel, session):
        known = {
            "sandbox": sandbox,
            "path": "adas-file",
            "id": session if "sessions" in route else kernel,
        }
        path = re.sub(r"{(\w+)}", lambda found: known.get(found[1], "x"), route)
        body = {"code": f"import glob; glob.glob('{module_user.work}/**', recursive=True)"}
        if "sessions" in route:
            body = {"path": "adas.ipynb", "kernel": {"id": kernel}}
        elif route.endswith("{sandbox}"):
            body = {}
        response = bob.http.request(method, bob.url + path, json=None if method == "GET" else body)
        text = response.text
        sent = {sandbox: "NAME", kernel: "KERNEL", session: "SESSION", "adas-file": "FILE"}
        for word, stand_in in sent.items():
            text = text.replace(word, stand_in) if word in path + json.dumps(body) else text
        return response.status_code, text

    # A Go test holds this document to the route table.
    paths = yaml.load(bob.call("GET", "/api/openapi.yaml").text, yaml.CSafeLoader)["paths"]
    routes = [(m.upper(), route) for route in paths for m in paths[route] if m != "parameters"]
    assert len(routes) > 40
    for method, route in routes:
        status, text = answer(method, route, box.name, kernel, session["id"])
        assert not re.search(f"adas|{kernel}|{session['id']}", text), (method, route)
        if "adas-box" in bob.sandboxes():  # the route has made him one of his own
            assert Sandbox(bob, box.name).files() == []
            Sandbox(bob, box.name).call("DELETE", status=204)
        elif "{sandbox}" in route or "{id}" in route:
            assert status >= 400, (method, route)
            assert (status, text) == answer(method, route, "nobodys", "no-kernel", "no-session")
    for connect in (Sandbox(bob, box.name).connect, lambda: bob.connect(kernel)):
        with pytest.raises(websocket.WebSocketBadStatusException, match="404"):
            connect()

    assert (
        box.value("x") == ada.execute(kernel, "x")["results"][0]["text/plain"] == "'adas-variable'"
    )
    assert box.get("adas-file") == (module_user.work / "ada/adas-file").read_bytes() == b"adas-text"
    assert [s["id"] for s in ada.call("GET", "/api/sessions").json()] == [session["id"]]
    assert ada.run("print(open('adas-file').read())")["stdout"] == "adas-text\n"


def test_a_full_quota_stops_only_its_user(server, ada, bob):
    def refused(reason, *request, **options):
        response = ada.call(*request, 429, **options)
        assert response.json()["reason"] == reason and int(response.headers["Retry-After"]) > 0

    one, two = ada.sandbox("one"), ada.sandbox("two")
    refused("max_sandboxes", "PUT", "/api/sandboxes/three")
    ada.sandbox("one", 200)
    one.execute("1")
    ada.start_kernel()
    refused("max_kernels", "POST", "/api/kernels")
    refused("max_kernels", "POST", two.path + "/execute", json={"code": "1"})
    assert bob.sandbox("three").value("3") == "3"
    one.call("POST", "/stop")
    assert two.value("2") == "2"

    cell = f"import os; os.mkdir('lock')\n{wait_for_file('go')}os.rmdir('lock')"
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda _: one.execute(cell, ephemeral=True), range(2))
        wait_for(lambda: server.metric("kern_kernel_runs") == 1)
        assert bob.run("1")["success"]
        one.put("go")
        assert [result["error"] for result in results] == [None, None]


def test_sighup_reads_the_tokens_again(server, module_user):
    tokens = module_user.home / "tokens"

    def reload(text, said):
        before = server.log().count(said)
        tokens.write_text(text)
        server.process.send_signal(signal.SIGHUP)
        wait_for(lambda: server.log().count(said) > before, said)

    cy = server.as_user("token-of-cy")
    box = cy.sandbox("cys")
    with box.connect() as client:
        for bad in ("cy", "cy a-secret-word extra", "../cy a-secret-word", "a same\nb same"):
            reload(bad, "line ")
            cy.call("GET", "/api/kernels")
        reload(TOKENS + "dee token-of-dee\n", "msg=reloaded")
        server.as_user("token-of-dee").call("GET", "/api/kernels")
        client.collect(client.execute("x = 1"))

        cell = {"code": "print('begun'); import time; time.sleep(300)"}
        stream = box.call("POST", "/execute?stream", json=cell, stream=True)
        reload(TOKENS.replace("token-of-cy", "new-token-of-cy"), "msg=reloaded")
        assert json.loads(stream.text.splitlines()[-1])["event"] == "failed"
        with pytest.raises((websocket.WebSocketException, ConnectionError)):
            client.until(lambda _: False)
    cy.call("GET", "/api/kernels", 403)
    renewed = Sandbox(server.as_user("new-token-of-cy"), "cys")
    assert renewed.value("x") == "1"

    # A user with no token left has nothing running, and an upload under way is dropped.
    renewed.command("sleep 300", background=True)
    running = server.metric("kern_kernel_kernels")

    def body():
        yield b"begun"
        wait_for(lambda: list(module_user.tmp.rglob(".kern-kernel-draft-*")), "the upload")
        reload(TOKENS.replace("cy token-of-cy", ""), "msg=reloaded")

    renewed.call("PUT", "/files/late", 403, data=body())
    assert server.metric("kern_kernel_kernels") == running - 1
    reload(TOKENS, "msg=reloaded")
    assert (box.model()["state"], box.files()) == ("stopped", [])
    box.call("DELETE", status=204)
    assert "a-secret-word" not in server.log() and "token-of" not in server.log()


def test_the_audit_log_has_each_action_and_no_secret(server, ada, module_user):
    log = module_user.home / "audit"
    log.rename(log.with_suffix(".1"))
    before = server.log().count("msg=reloaded")
    server.process.send_signal(signal.SIGHUP)
    wait_for(lambda: server.log().count("msg=reloaded") > before)

    secrets = ["the-sandboxs-value", "the-servers-value", "token-of-ada", "token-of-bob"]
    box = ada.sandbox("audited", env={"KEY": secrets[0]})
    box.put("in")
    box.execute(f"open('out', 'w'); {secrets}")
    with box.connect() as client:
        client.collect(client.execute("import os; os.rename('out', os.environ['KEY']); 1 / 0"))
    box.execute("pass", ephemeral=True)
    ada.run("pass")
    box.call("DELETE", "/files/in", 204)
    ada.call("GET", "/api/sandboxes/token-of-ada", 404)
    ada.as_user("token-of-nobody").call("GET", box.path, 403)

    text = log.read_text()
    assert not any(secret in text for secret in [*secrets, "token-of-nobody"])
    lines = [json.loads(line) for line in text.splitlines()]
    keys = ("user", "sandbox", "event", "action", "path", "outcome")
    assert [" ".join(line[key] for key in keys if key in line) for line in lines] == [
        "ada audited sandbox created",
        "ada audited file uploaded in",
        "ada audited cell ok",
        "ada audited file created out",
        "ada audited cell error",
        "ada audited file deleted out",
        "ada audited file created [hidden]",
        "ada audited cell ok",
        "ada cell ok",
        "ada audited file deleted in",
        "ada [hidden] refusal no_sandbox",
        "refusal bad_token",
    ]
    assert lines[2]["code"] == f"open('out', 'w'); {['[hidden]'] * 4}"
    assert log.stat().st_mode & 0o777 == 0o600


def test_the_audit_log_has_every_kind_of_change_and_of_value(ada, module_user):
    box = ada.sandbox("chat-7", language="bash", env={"PIN": "7", "ID": "q9"})
    box.put("kept")
    archive = box.call("GET", "/snapshot").content
    write = 'echo "$0" 7 q9 q99 77 >one'
    job = box.command(
        argv=["sh", "-c", write, "it's-once"], env={"K": "it's-once"}, background=True
    )
    list(box.follow(job["id"]))
    box.execute(": # it's-once")
    box.call("PUT", "/snapshot", data=archive)
    call = {"name": "write_file", "arguments": {"path": "three", "content": ""}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    accept = {"Accept": "application/json, text/event-stream"}
    ada.call("POST", "/mcp/chat-7", json=message, headers=accept)
    box.execute("(until [ -e four ]; do sleep 0.01; done; : >five) &")
    box.put("four")
    wait_for(lambda: "five" in box.files())
    box.call("POST", "/stop")

    lines = map(json.loads, (module_user.home / "audit").read_text().splitlines())
    lines = [line for line in lines if line.get("sandbox") == "chat-7"]
    assert {(x["action"], x["path"]) for x in lines if x["event"] == "file"} >= {
        ("created", "one"),
        ("restored", "kept"),
        ("uploaded", "three"),
        ("created", "five"),
    }
    assert "[hidden] [hidden] q99 77" in lines[2]["code"] and "once" not in json.dumps(lines)


def test_tokens_alone_make_no_other_token(user):
    (user.home / "tokens").write_text("# nobody\n")
    flags = ("--shell", "plain", "--prewarm", "0", "--tokens", user.home / "tokens")
    assert "names no user" in user.kern_kernel("serve", "--listen", "0", *flags, status=2).stderr
    (user.home / "tokens").write_text(TOKENS)
    server = Server(user, *flags, token=None)
    assert server.token == ""
    server.call("GET", "/api/kernels?token=", 403, headers={"Authorization": "token"})
