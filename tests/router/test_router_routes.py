"""Two routers over two workers serve what one server does."""

import io
import json
import re
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
import yaml

import kern_kernel
from support import ROOT
from support.router import Router, Worker
from support.serve import Sandbox, talk_while_uploading, text_of, wait_for_file


@pytest.fixture(scope="module")
def workers(module_user):
    flags = ["--max-kernels=4", "--allow-host=front.example", "--allow-origin=https://app.example"]
    return [Worker(module_user, *flags, "--ports-domain=ports.example") for _ in range(2)]


@pytest.fixture(scope="module")
def routers(module_user, router_binary, workers):
    return [Router(module_user, router_binary, workers) for _ in range(2)]


@pytest.fixture
def router(routers):
    yield routers[0]
    routers[0].stop_kernels()
    for name in routers[0].sandboxes():
        routers[0].call("DELETE", f"/api/sandboxes/{name}", 204)


@pytest.fixture
def other(routers):
    return routers[1]


def test_every_route_answers_as_it_does_at_the_worker(router, other, workers):
    """openapi.yaml is held to serve's route table, so a new route is tried here too."""
    paths = yaml.safe_load((ROOT / "web/openapi.yaml").read_text())["paths"]
    for refused in ("/api/cluster/{call}", "/api/files", "/api/files/{path}"):
        del paths[refused]  # each has a test below
    routes = [(m.upper(), p) for p, item in paths.items() for m in item if m != "parameters"]
    assert len(routes) > 45
    # A request that is sent to just any worker fails for one of the two, all but surely.
    for worker in workers:
        box = router.sandbox_on(worker)
        session = worker.call("POST", "/api/sessions", 201, json={"path": box.name}).json()
        fill = {"sandbox": box.name, "name": "kern-python", "path": "none", "command": "none"}
        for method, path in routes:
            fill["id"] = session["id"] if "sessions" in path else session["kernel"]["id"]
            fill["file"] = "index.html" if path.startswith("/ui") else "logo-32x32.png"
            url = re.sub(r"{(\w+)}", lambda found, fill=fill: fill[found[1]], path)
            if method == "DELETE" and path.endswith(("{id}", "{sandbox}")):
                continue  # below
            body = None if method == "GET" or "/files" in path else b"[" * 2
            if method == "DELETE":
                url += "-other"
            direct = worker.http.request(method, worker.url + url, data=body)
            for front in [router, other] * (1 if path.endswith(("restart", "stop")) else 3):
                routed = front.http.request(method, front.url + url, data=body)
                assert routed.status_code == direct.status_code, (method, path, routed.text)
                assert routed.headers.get("Content-Type") == direct.headers.get("Content-Type")
                if not direct.ok:
                    assert routed.text == direct.text, (method, path)
        other.call("DELETE", f"/api/sessions/{session['id']}", 204)
        other.call("DELETE", f"/api/kernels/{worker.start_kernel()}", 204)
        other.call("DELETE", box.path, 204)
        assert not worker.kernels() and not worker.names()


@pytest.mark.parametrize(
    ("method", "path", "headers", "status", "reason"),
    [
        ("GET", "/api/sandboxes", {"Authorization": "token wrong"}, 403, "bad_token"),
        ("POST", "/api/markdown", {"Authorization": ""}, 403, "bad_token"),
        ("GET", "/api/kernels", {"Host": "stranger.example"}, 403, "bad_host"),
        ("PUT", "/api/sandboxes/a", {"Origin": "https://stranger.example"}, 403, "bad_origin"),
        ("GET", "/api/sandboxes?limit=-1", {}, 400, "bad_request"),
        ("PUT", "/api/sandboxes/-a", {}, 400, "bad_request"),
        ("PUT", "/api/sandboxes/a.fork-" + "0" * 20, {}, 400, "bad_request"),
        ("DELETE", "/api/sandboxes/a/files/%2E%2E", {}, 400, "bad_path"),
        ("POST", "/api/sandboxes/absent/execute", {"Kern-Ticket": "x"}, 404, "no_sandbox"),
        ("GET", "/api/kernels/c3654f79-15d7-4ce1-b6c8-c05d14226544", {}, 404, "no_kernel"),
        ("GET", "/api/sessions/x", {}, 404, "no_session"),
        ("GET", f"/ports/80-{'a' * 20}-{'a' * 26}/", {}, 404, "no_port"),
        ("GET", "/ports/x/", {}, 404, "no_port"),
        ("GET", "/mcp/absent", {}, 405, "bad_method"),
        ("POST", "/api/cluster/list", {}, 404, "not_found"),
    ],
)
def test_refusals(router, method, path, headers, status, reason):
    request = router.http.prepare_request(requests.Request(method, router.url, headers))
    request.url = router.url + path
    response = router.http.send(request)
    assert (response.status_code, response.json()["reason"]) == (status, reason)
    assert not router.sandboxes()


def test_an_allowed_site_can_read_the_answers(router):
    site = {"Origin": "https://app.example", "Host": "front.example"}
    for method, path, status in [("OPTIONS", "/a", 204), ("GET", "", 200), ("GET", "/a", 404)]:
        response = router.call(method, f"/api/sandboxes{path}", status, headers=site)
        assert response.headers["Access-Control-Allow-Origin"] == site["Origin"]


def test_listings_span_the_workers(router, other, workers):
    names = [f"n{i:02}" for i in range(30)]
    for i, name in enumerate(names):
        router.sandbox(name, labels={"half": str(i % 2)})
    assert all(worker.names() for worker in workers)
    assert list(other.sandboxes()) == names
    found = other.call("GET", "/api/sandboxes?label=half=1&search=N1&limit=3").json()
    assert [box["name"] for box in found["sandboxes"]] == ["n11", "n13", "n15"]
    assert found["total"] == 5 and "missing" not in found
    assert other.metric("kern_kernel_sandboxes") == 30
    routed, direct = (server.call("GET", "/api/status").json() for server in (other, workers[0]))
    assert routed.keys() == direct.keys() and routed["keeps_sandboxes"] is True


def test_routers_that_race_create_each_name_once(router, other, workers):
    def put(turn):
        front = (router, other)[turn % 2].as_user(router.token)
        return front.http.put(f"{front.url}/api/sandboxes/race-{turn // 6}").status_code

    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(put, range(60)))
    assert statuses.count(201) == 10 and set(statuses) <= {200, 201, 503}
    assert sorted(n for w in workers for n in w.names()) == [f"race-{i}" for i in range(10)]


def test_forks_stay_with_their_parent_and_take_no_name_in_use(router, other, workers):
    parent, taken = (router.sandbox_on(worker) for worker in workers)
    parent.execute("x = 42")
    parent.call("POST", "/fork", 409, json={"names": ["free", taken.name]})
    answers = [parent.call("POST", "/fork", 201, json=body) for body in ({}, {"names": ["free"]})]
    forks = [answer.json()["sandboxes"][0]["name"] for answer in answers]
    assert workers[0].names() == {parent.name, *forks}
    for name in forks:
        assert other.sandbox(name, 200).value("x") == "42"


def test_kernels_go_where_there_is_room(router, other, workers):
    kernels = [router.start_kernel() for _ in range(8)]
    assert [len(worker.kernels()) for worker in workers] == [4, 4]
    assert sorted(other.kernels()) == sorted(kernels)
    assert other.call("GET", "/api/status").json()["kernels"] == 8
    assert router.call("POST", "/api/kernels", 429).headers["Retry-After"]
    with other.connect(kernels[0]) as channels:
        assert text_of(channels.collect(channels.execute("x = 6 * 7; print(x)"))) == "42\n"
    assert router.execute(kernels[0], "print(x)")["stdout"] == "42\n"
    assert router.run("print(1)")["stdout"] == "1\n"


def test_only_sandboxes_keep_files(router: Router) -> None:
    status = router.call("GET", "/api/status").json()
    assert (status["keeps_files"], status["keeps_sandboxes"]) == (False, True)
    for method, path in [("GET", "/api/files"), ("PUT", "/api/files/a.txt")]:
        refusal = router.call(method, path, 404).json()
        assert refusal["reason"] == "no_workspace" and "router" in refusal["message"]


def test_a_path_has_one_session(router, other, workers):
    def create(front, path, **more):
        return front.call("POST", "/api/sessions", 201, json={"path": path, **more}).json()

    sessions = [create(worker, f"{i}.ipynb") for i, worker in enumerate(workers)]
    for session in sessions:
        assert create(other, session["path"])["id"] == session["id"]
        kernel = {"id": session["kernel"]["id"]}
        assert create(router, session["id"], kernel=kernel)["kernel"]["id"] == kernel["id"]
    assert len(router.call("GET", "/api/sessions").json()) == 4
    change = {"kernel": {"id": sessions[1]["kernel"]["id"]}}
    refused = router.call("PATCH", f"/api/sessions/{sessions[0]['id']}", 409, json=change)
    assert "another worker" in refused.json()["message"]


def test_streams_and_long_bodies(router, other):
    box = Sandbox(other, router.sandbox("streams").name)
    cell = {"code": "print('first', end='')\n" + wait_for_file("go")}
    lines = box.call("POST", "/execute?stream", json=cell, stream=True).iter_lines(1)
    assert json.loads(next(lines))["text"] == "first"  # while the cell still runs
    content = bytes(range(256)) * 8192
    box.put("go", iter([content]))
    assert json.loads(next(lines))["event"] == "done"
    Sandbox(router, box.name).put("long", content)
    with tarfile.open(fileobj=io.BytesIO(box.call("GET", "/snapshot").content)) as archive:
        assert archive.extractfile("go").read() == archive.extractfile("long").read() == content


def test_ports_are_found_from_their_labels(router, other, workers):
    addresses = router.sandbox_on(workers[1]).serve(3000)
    label = addresses["url"].removeprefix(f"{router.url}/ports/").strip("/")
    assert addresses["browser_url"] == f"http://{label}.ports.example:{router.port}/"
    stranger = other.as_user("")
    by_path = stranger.call("GET", f"/ports/{label}/").text
    for domain in ["localhost", "ports.example"]:
        assert stranger.call("GET", "/", headers={"Host": f"{label}.{domain}"}).text == by_path
    assert "kern-" not in stranger.call("GET", f"/ports/{label}/echo").text.lower()
    talk_while_uploading(addresses["url"])


def test_mcp_and_a_library_create_their_sandboxes(router, other):
    call = {"name": "run_code", "arguments": {"code": "x = 6 * 7; print(x)"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    accept = {"Accept": "application/json, text/event-stream"}
    assert "42" in router.call("POST", "/mcp/by-mcp", json=message, headers=accept).text
    assert Sandbox(other, "by-mcp").value("x") == "42"
    with kern_kernel.Sandbox(name="by-link", url=router.url, token=router.token) as box:
        assert box.run_code("open('a', 'w').write('b')").success
    assert Sandbox(other, "by-link").get("a") == b"b"


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ([], "either --kubernetes-service"),
        (["--worker=127.0.0.1:1"], "a URL like"),
        (["--worker=http://127.0.0.1:1/?token=secret"], "no token"),
        (["--worker=http://127.0.0.1:1"], "KERN_KERNEL_TOKEN"),
    ],
)
def test_bad_flags_are_named(module_user, router_binary, flags, says):
    env = {} if says == "KERN_KERNEL_TOKEN" else {"KERN_ROUTER_TOKEN": "t"}
    stderr = module_user.run(router_binary, *flags, env=env, status=2).stderr
    assert says in stderr and "secret" not in stderr


def test_the_router_has_the_version_of_kern_kernel(module_user, router_binary):
    version = module_user.kern_kernel("version").stdout.split()[-1]
    assert module_user.run(router_binary, "--version").stdout.split()[-1] == version
