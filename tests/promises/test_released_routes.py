"""Each route that a release describes answers as that release does."""

import re

import pytest
import yaml
from promise_checks import assert_kept, json_lines

from support.serve import Server

CELL = "print('out'); open('made.txt', 'w').write('abc'); 6 * 7"
# By the last part of the route.
BODIES = {
    "kernels": {"name": "python3"},
    "sessions": {"path": "b.ipynb", "name": "b", "type": "notebook", "kernel": {"name": "python3"}},
    "{id}": {"path": "renamed.ipynb"},
    "run": {"code": CELL, "id": 1, "timeout_s": 20, "language": "python"},
    "execute": {"code": CELL, "id": 1, "ephemeral": False},
}


@pytest.fixture
def servers(user, old, new):
    # The answers name the engine, and for a box from a template `auto` now takes the built-in one.
    flags = "--shell", "plain", "--engine", "builtin"
    return [Server(user, *flags, binary=binary) for binary in (old, new)]


def answer(response):
    kind = response.headers.get("Content-Type", "")
    return {
        "status": response.status_code,
        "type": kind,
        "location": "Location" in response.headers,
        "body": response.json() if kind == "application/json" else bool(response.content),
    }


def test_every_route(servers):
    paths = yaml.safe_load(servers[0].call("GET", "/api/openapi.yaml").text)["paths"]
    routes = [(m.upper(), path) for path in paths for m in paths[path] if m != "parameters"]
    # What is deleted is needed until then, and a file goes before its kernel.
    routes.sort(key=lambda route: (route[0] == "DELETE", -len(route[1])))

    def answers(server):
        kernel = server.start_kernel()
        server.execute(kernel, "open('a.txt', 'w').write('abc')")
        session = server.call("POST", "/api/sessions", 201, json={"path": "a.ipynb"}).json()["id"]
        seen = {}
        for method, path in routes:
            target = server.url + path.format(
                id=session if "sessions" in path else kernel,
                name="kern-python",
                file="logo-32x32.png" if "kernelspecs" in path else "index.html",
                path="a.txt",
            )
            body = None if method in ("GET", "DELETE") else BODIES.get(path.split("/")[-1], "text")
            seen[f"{method} {path}"] = {
                "refused": answer(
                    server.http.request(method, target, headers={"Authorization": "token wrong"})
                ),
                "served": answer(server.http.request(method, target, json=body)),
            }
            assert seen[f"{method} {path}"]["served"]["status"] < 300 or "channels" in path, path
        seen["gone"] = answer(server.http.get(f"{server.url}/api/kernels/{kernel}"))
        return seen

    assert_kept(answers, *servers)


def test_the_lines_of_a_stream(servers):
    def lines(server):
        cell = {"code": "display(1); raise KeyError('k')"}
        return json_lines(server.call("POST", "/api/run?stream=1", json=cell).text)

    assert_kept(lines, *servers)


@pytest.mark.parametrize("v1", [False, True])
def test_the_messages_on_a_websocket(servers, v1):
    def messages(server):
        with server.connect(server.start_kernel(), v1=v1) as client:
            seen = client.collect(client.execute(CELL))
            seen += client.collect(client.send("kernel_info_request", {}))
        return {message["type"]: message for message in seen}

    assert_kept(messages, *servers)


def test_every_metric(servers):
    def series(server):
        server.run("1")
        server.call("DELETE", f"/api/kernels/{server.start_kernel()}", 204)
        text = server.call("GET", "/metrics").text
        # The labels of go_info describe the compiler.
        names = re.findall(r"^(go_info\w*|[^#].*(?= ))", text, re.M)
        return dict.fromkeys(names, True)

    assert_kept(series, *servers)
