"""What a port's URL passes on, and what it keeps back. tests/page opens one in a browser."""

import signal
from urllib.parse import urlsplit

import httpx
import pytest
import websocket

from support import NODE, program, wait_for
from support.serve import DEV_SERVER, Server, talk_while_uploading

BROWSER = {"User-Agent": "Mozilla/5.0"}
NAVIGATION = {**BROWSER, "Sec-Fetch-Mode": "navigate"}


@pytest.fixture
def client():
    with httpx.Client(trust_env=False, timeout=120) as client:
        yield client


@pytest.fixture(scope="module")
def site(shared_server):
    box = shared_server.sandbox("site", language="bash")
    box.put("version", b"1")
    box.put("sub/index.html", b"below")
    return box


@pytest.fixture(scope="module")
def port(site):
    return site.serve(3000)


def own_host(port):
    return {"Host": urlsplit(port["browser_url"]).netloc}


def test_an_answer_can_begin_before_the_body_has_ended(port):
    talk_while_uploading(port["url"])


def test_plain_clients_use_the_url_as_given(module_user, site, port, client):
    url = port["url"]
    assert module_user.run(program("curl"), "-sL", url + "sub").stdout == "below"
    fetch = f"fetch('{url}sub/').then(r => r.text()).then(console.log)"
    assert module_user.run(NODE, "-e", fetch).stdout == "below\n"
    for rest in ("echo/a%2Fb//c?x=%zz;y&token=mine", "/echo"):
        seen = client.post(url + rest, content="é" * 50_000, auth=("app", "login")).json()
        assert (seen["path"].replace("%25", "%"), seen["body"]) == (
            "/" + rest.lstrip("/"),
            "é" * 50_000,
        )
        assert seen["headers"]["Host"] == "localhost:3000"
        assert seen["headers"]["Authorization"].startswith("Basic ")
    assert "version" in client.get(url.rstrip("/")).text
    client.get(url + "echo", params={"set": "Set-Cookie:session=1"})
    assert client.get(url + "echo").json()["headers"]["Cookie"] == "session=1"

    socket = websocket.create_connection("ws" + url[4:], timeout=120, http_no_proxy=["*"])
    assert socket.recv() == "1"
    site.put("version", b"2")
    assert socket.recv() == "2"
    socket.shutdown()


def test_a_server_left_by_the_shell_lasts_while_its_port_is_used(server, client):
    box = server.sandbox("left", language="bash")
    box.put("dev_server.py", DEV_SERVER.read_bytes())
    box.put("version", b"1")
    box.execute("python3 -S dev_server.py 3000 &")
    url = box.call("POST", "/ports", json={"port": 3000}).json()["url"]
    wait_for(lambda: client.get(url).status_code == 200, "the server to listen")
    assert box.execute("sleep 100", timeout_s=0.05)["exit_code"] == 124
    socket = websocket.create_connection("ws" + url[4:], timeout=120, http_no_proxy=["*"])
    box.call("PATCH", json={"idle_s": 0.01})
    witness = server.sandbox("witness", language="bash", idle_s=0.1)
    witness.command("true")
    wait_for(lambda: witness.model()["state"] == "stopped", "another sandbox to idle")
    assert client.get(url + "version").text == socket.recv() == "1"
    socket.shutdown()
    wait_for(lambda: box.model()["state"] == "stopped", "the sandbox to idle")


def test_a_url_reaches_one_port_of_one_sandbox(server, site, port, client):
    label = port["url"].split("/")[-2]
    other = server.sandbox("gone")
    others = other.call("POST", "/ports", json={"port": 3000}).json()["url"]
    assert client.get(others).status_code == 502 and other.model()["state"] == "stopped"
    mixed = others.split("/")[-2][:-26] + label[-26:]
    for wrong in ("3001" + label[4:], "0" + label, label[:-1], label[:-26] + "a" * 26, mixed, ""):
        assert client.get(f"{server.url}/ports/{wrong}/").json()["reason"] == "no_port"
    other.call("DELETE", status=204)
    other = server.sandbox("gone")
    assert other.call("POST", "/ports", json={"port": 3000}).json()["url"] != others
    assert client.get(others).status_code == 404
    # At a port's own origin, every path is the box's.
    for path in ("/api/sandboxes", "/ui/", urlsplit(port["url"]).path):
        answer = server.call("GET", path, 404, headers=own_host(port))
        assert answer.headers["Server"].startswith("SimpleHTTP")


def test_the_token_never_enters_the_box(server, port, client):
    token = server.token
    for address, host in ((port["url"], {}), (server.url + "/", own_host(port))):
        for sent in ({"Authorization": f"token {token}"}, {"Authorization": f"Bearer {token}"}):
            more = {"Referer": f"{server.url}/ui/?token={token}", "Cookie": f"a=b; t={token}"}
            seen = client.get(f"{address}echo?a=1&token={token}", headers={**sent, **more, **host})
            assert seen.json()["path"] == "/echo?a=1" and token not in seen.text
        assert (
            "Authorization" not in client.get(address + "echo", headers=host, auth=("", token)).text
        )
    moved = client.get(f"{port['url']}a?token={token}&b", headers=NAVIGATION)
    assert moved.headers["Location"] == port["browser_url"] + "a?b"


def test_an_answer_cannot_act_on_the_servers_origin(port, client):
    tried = [
        "Content-Security-Policy:sandbox allow-same-origin",
        'Clear-Site-Data:"*"',
        "Service-Worker-Allowed:/",
        "X-Accel-Redirect:/private",
        "Set-Cookie:login=x; Path=/; Domain=example.org",
        "Location:http://localhost:3000//example.org/",
    ]
    sent = {**BROWSER, "Cookie": "login=real", "Authorization": "Basic YTpi"}
    answer = client.get(port["url"] + "echo", params={"set": tried}, headers=sent)
    assert not {"Cookie", "Authorization"} & set(answer.json()["headers"])
    headers, path = answer.headers, urlsplit(port["url"]).path
    policy = headers.get_list("Content-Security-Policy")[-1]
    assert policy.startswith("sandbox ") and "same-origin" not in policy
    assert not {"clear-site-data", "service-worker-allowed", "x-accel-redirect"} & set(headers)
    assert headers["Set-Cookie"] == f"kern-port-login=x; Path={path}"
    assert headers["Location"] == path + "example.org/"
    assert client.get(port["url"], headers={"Sec-Fetch-Site": "same-origin"}).status_code == 403


def test_urls_follow_a_reverse_proxy_and_end_with_their_user(user, site, client):
    proxy = {"X-Forwarded-Host": "api.example.org", "X-Forwarded-Proto": "https"}
    given = site.call(
        "POST", "/ports", json={"port": 1}, headers={**proxy, "X-Forwarded-Prefix": "/k"}
    ).json()
    assert given["url"].startswith("https://api.example.org/k/ports/1-")
    assert "browser_url" not in given and "--ports-domain" in given["warning"]

    tokens = user.base / "tokens"
    tokens.write_text("ann a-token-that-is-anns\nbob a-token-that-is-bobs\n")
    tokens.chmod(0o600)
    server = Server(
        user, "--prewarm", "0", "--tokens", tokens, "--ports-domain", "ports.example.net"
    )
    box = server.as_user("a-token-that-is-anns").sandbox("a", language="bash")
    port = box.serve(8080)
    label = port["url"].split("/")[-2]
    moved = client.get(port["url"] + "a", headers={**proxy, **NAVIGATION})
    assert moved.headers["Location"] == f"https://{label}.ports.example.net/a"
    host = f"{label}.ports.example.net"
    answer = client.get(server.url + "/echo", headers={"Host": host, "Origin": f"https://{host}"})
    assert "Content-Security-Policy" not in answer.headers
    assert answer.json()["headers"]["Origin"] == "http://localhost:8080"

    tokens.write_text("bob a-token-that-is-bobs\n")
    server.process.send_signal(signal.SIGHUP)
    wait_for(lambda: client.get(port["url"]).status_code == 404, "the URL to end")
