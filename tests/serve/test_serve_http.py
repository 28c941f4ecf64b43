"""Cells, files, kernels and sessions over plain HTTP. Answers are checked against openapi.yaml."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import jsonschema
import pytest
import yaml

from support import ROOT, wait_for
from support.serve import Server, wait_for_file

pytestmark = pytest.mark.xdist_group("serve_http")

OPENAPI = yaml.safe_load((ROOT / "web/openapi.yaml").read_text())


def conforms(value, schema):
    """Check a value, and that the document names each of its fields."""
    whole = {"$ref": f"#/components/schemas/{schema}", "components": OPENAPI["components"]}
    jsonschema.Draft202012Validator({**whole, "unevaluatedProperties": False}).validate(value)
    return value


def values(result):
    return [bundle["text/plain"] for bundle in result["results"]]


def test_runs_share_nothing(server):
    made = server.run("x = 1; open('mine.txt', 'w').write('abc')", id=[2**70])
    assert made["id"] == [2**70]
    assert made["files"] == [{"path": "mine.txt", "size": 3, "change": "created"}]
    code = "import os; open(f'{os.urandom(4).hex()}', 'w'); len(os.listdir()), 'x' in dir()"
    with ThreadPoolExecutor(20) as pool:
        results = list(pool.map(server.run, [code] * 20))
    assert [values(result) for result in results] == [["(1, False)"]] * 20


def test_a_workspace_is_shared_and_kept(user):
    server = Server(user, "--shell", "plain", "--workspace", user.work)
    server.run("open('a.txt', 'w').write('from a run')")
    kernel = server.start_kernel()
    assert values(server.execute(kernel, "open('a.txt').read()")) == ["'from a run'"]
    server.stop_kernels()
    assert (user.work / "a.txt").read_text() == "from a run"


@pytest.mark.parametrize(
    ("language", "code"), [("node", "console.log(6 * 7)"), ("bash", "echo 42")]
)
def test_runs_in_other_languages(server, language, code):
    assert server.run(code, language=language)["stdout"] == "42\n"


def test_failures_and_faults_are_results(server, kernel):
    failed = conforms(server.execute(kernel, "kept = 1; 1 / 0"), "Result")
    assert (failed["success"], failed["error"]["ename"]) == (False, "ZeroDivisionError")
    assert values(server.execute(kernel, "kept")) == ["1"]
    assert server.execute(kernel, "kept", ephemeral=True)["error"]["ename"] == "NameError"

    late = conforms(server.execute(kernel, "while True: pass", timeout_s=0.2), "Result")
    assert (late["fault"]["type"], late["state_lost"]) == ("timeout", True)
    assert server.execute(kernel, "kept")["error"]["ename"] == "NameError"
    assert server.metric('kern_kernel_http_cells_total{outcome="timeout"}') >= 1


def test_checkpoints_are_listed_and_returned_to(server, kernel):
    execute = f"/api/kernels/{kernel}/execute"
    server.execute(kernel, "items = [1]")
    assert server.call("POST", execute, json={"checkpoint": "one"}).json()["success"]
    assert conforms(server.kernel(kernel)["status"], "Status")["checkpoints"] == ["one"]
    for _ in range(2):
        server.execute(kernel, "items.append(2)")
        assert server.call("POST", execute, json={"rollback": "one"}).json()["success"]
        assert values(server.execute(kernel, "items")) == ["[1]"]
    assert not server.call("POST", execute, json={"rollback": "other"}).json()["success"]


def test_rollback_keeps_state_and_leaves_node_usable(user):
    server = Server(user, "--shell", "plain", "--rollback")
    kernel = server.start_kernel()
    server.execute(kernel, "x = 1")
    late = server.execute(kernel, "x = 2\nwhile True: pass", timeout_s=0.2)
    assert (late["fault"]["type"], late["state_lost"]) == ("timeout", False)
    assert values(server.execute(kernel, "x")) == ["1"]
    assert values(server.execute(server.start_kernel("kern-node"), "6 * 7")) == ["42"]


@pytest.mark.parametrize(
    "asking", [{"params": "stream=1"}, {"headers": {"Accept": "application/x-ndjson"}}]
)
def test_streaming_is_live(server, kernel, asking):
    cell = {"code": f"print('first')\n{wait_for_file('go')}display(7)\n1 / 0", "id": "c"}
    path = f"/api/kernels/{kernel}/execute"
    with server.call("POST", path, json=cell, stream=True, **asking) as response:
        assert response.headers["Content-Type"] == "application/x-ndjson"
        lines = map(json.loads, response.iter_lines(chunk_size=None))
        events = [next(lines)]
        server.put(kernel, "go")
        *events, done = [*events, *lines]
    assert all(conforms(event, "Event") for event in events)
    assert "".join(event.get("text", "") for event in events) == "first\n"
    assert [event["event"] for event in events[-2:]] == ["display", "error"]
    assert (done.pop("event"), conforms(done, "Result")["id"]) == ("done", "c")
    assert (done["stdout"], done["error"]["ename"]) == ("first\n", "ZeroDivisionError")


def test_a_client_that_leaves_interrupts_its_cell(server, kernel):
    cell = {"code": f"kept = 5; print('running')\n{wait_for_file('never')}"}
    with server.call("POST", f"/api/kernels/{kernel}/execute?stream", json=cell, stream=True):
        pass
    assert values(server.execute(kernel, "kept")) == ["5"]


def test_a_stream_that_nobody_reads_does_not_hold_the_kernel(server, kernel):
    cell = {"code": "for _ in range(30): print('x' * 1_000_000)\nfinished = True"}
    with server.call("POST", f"/api/kernels/{kernel}/execute?stream", json=cell, stream=True):
        assert values(server.execute(kernel, "finished")) == ["True"]


@pytest.mark.parametrize("suffix", ["", "?stream=1"])
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("", "not valid JSON"),
        ("print(1)", "not valid JSON"),
        ("[]", "not a JSON object"),
        ("{}", '"code"'),
        ('{"code": 1}', "must be a string"),
        ('{"code": "1", "timeout_s": 601}', "--max-timeout"),
        ('{"code": "1", "network": true}', "unknown field"),
        ('{"code": "1", "language": "cobol"}', "python, node or bash"),
    ],
)
def test_bad_cells_are_refused_by_name(server, body, words, suffix):
    problem = conforms(server.call("POST", "/api/run" + suffix, 400, data=body).json(), "Problem")
    assert words in problem["message"]


def test_a_request_cannot_loosen_the_policy(server, module_user):
    asked = {
        "env": {
            "KERNEL_X": "1",
            "KERN_KERNEL_NETWORK": "1",
            "KERNEL_WORKING_DIR": str(module_user.work),
        },
        "path": str(module_user.work),
        "network": True,
    }
    kernel = server.call("POST", "/api/kernels", 201, json=asked).json()["id"]
    status = server.kernel(kernel)["status"]
    assert (status["network"], status["timeout_s"]) == (False, 600)
    assert status["workspace"] != str(module_user.work)
    environment = server.execute(kernel, "import os; print(os.environ)")["stdout"]
    assert "KERNEL_X" not in environment and server.token not in environment
    longer = server.execute(kernel, "%%kern timeout=1h\nprint('ran')")
    assert (longer["stdout"], "--max-timeout" in longer["error"]["evalue"]) == ("", True)


def test_a_part_or_a_packed_body_replaces_no_file(server, kernel):
    path = f"/api/kernels/{kernel}/files/a"
    whole = {"Content-Range": "bytes 0-4/5", "Content-Encoding": "UTF-8"}
    server.call("PUT", path, 204, data=b"whole", headers=whole)
    for name, value in [("Content-Range", "bytes 5-5/6"), ("Content-Encoding", "gzip")]:
        assert name in server.call("PUT", path, 400, data=b"x", headers={name: value}).text
    assert server.call("GET", path).content == b"whole"


def test_a_body_may_have_a_byte_order_mark(server, kernel):
    body = json.dumps({"path": "marked", "kernel": {"id": kernel}})
    assert "UTF-8" in server.call("POST", "/api/sessions", 400, data=body.encode("utf-16")).text
    server.call("POST", "/api/sessions", 201, data=body.encode("utf-8-sig"))


def test_files_go_both_ways(server, kernel):
    files, content = f"/api/kernels/{kernel}/files", os.urandom(100_000)
    server.put(kernel, "in/d%C3%A4ta%20%231.bin", content)
    server.execute(kernel, "import shutil; shutil.copy('in/däta #1.bin', 'page.html')")
    for path in (files, files + "/"):
        listed = conforms(server.call("GET", path).json(), "Files")
        assert [file["path"] for file in listed] == ["in/däta #1.bin", "page.html"]
    assert len(server.call("GET", files + "/in").json()) == 1

    page = server.call("GET", files + "/page.html")
    assert page.content == content
    assert page.headers["Content-Type"] == "application/octet-stream"
    assert page.headers["Content-Disposition"] == "attachment; filename=page.html"
    assert "sandbox" in page.headers["Content-Security-Policy"]
    part = server.call("GET", files + "/page.html", 206, headers={"Range": "bytes=5-9"})
    assert part.content == content[5:10]

    server.call("DELETE", files + "/in", 409)
    server.call("PUT", files + "/page.html/below", 409)
    server.call("DELETE", files + "/page.html", 204)
    server.call("GET", files + "/page.html", 404)
    assert server.call("GET", f"/api/kernels/{server.start_kernel()}/files").json() == []


def test_files_outside_the_workspace_are_out_of_reach(server, kernel, module_user):
    secret = module_user.home / "secret.txt"
    secret.write_text("secret")
    links = f"os.symlink({str(secret)!r}, 'link'); os.symlink({str(secret.parent)!r}, 'out')"
    assert server.execute(kernel, f"import os; {links}; os.mkfifo('pipe')")["success"]
    names = ["link", "out/secret.txt", "pipe", "..%2Fx", "a%2F..%2F..%2Fx", "a%00b", "x" * 300]
    for name in [*names, str(secret).replace("/", "%2F")]:
        for method in ("GET", "PUT"):
            server.call(method, f"/api/kernels/{kernel}/files/{name}", 400)
    assert secret.read_text() == "secret"


def test_kernelspecs_and_their_logos(server):
    listing = server.call("GET", "/api/kernelspecs").json()
    assert listing["default"] == "kern-python"
    languages = {name: entry["spec"]["language"] for name, entry in listing["kernelspecs"].items()}
    assert languages == {
        "kern-python": "python",
        "kern-node": "javascript",
        "kern-bash": "bash",
        "python3": "python",
    }
    gateway = server.call("GET", "/api/kernelspecs", headers={"User-Agent": "Tornado/6.5"}).json()
    assert set(languages) - set(gateway["kernelspecs"]) == {"python3"}, "a person sees one Python"
    for name, entry in listing["kernelspecs"].items():
        assert server.call("GET", f"/api/kernelspecs/{name}").json() == conforms(
            entry, "Kernelspec"
        )
        assert server.call("GET", entry["resources"]["logo-64x64"]).content.startswith(b"\x89PNG")
    unknown = server.call("POST", "/api/kernels", 404, json={"name": "ir"}).json()
    assert "kern-python, kern-node, kern-bash" in unknown["message"]
    assert "name" in server.call("POST", "/api/kernels", 400, json={"name": 1}).json()["message"]


def test_a_kernel_lives_restarts_and_goes(server):
    model = conforms(server.call("POST", "/api/kernels", 201).json(), "Kernel")
    datetime.strptime(model["last_activity"], "%Y-%m-%dT%H:%M:%S.%fZ")
    kernel, path = model["id"], f"/api/kernels/{model['id']}"
    server.execute(kernel, "x = open('kept', 'w')")
    status = server.call("GET", "/api/kernels?status=1").json()[0]["status"]
    assert 0 < status["usage"]["memory"] < status["limits"]["memory"] == 4 << 30

    assert server.call("POST", path + "/restart").json()["id"] == kernel
    assert values(server.execute(kernel, "import os; 'x' in dir(), os.listdir()")) == [
        "(False, ['kept'])"
    ]

    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(
            server.execute, kernel, f"open('begun', 'w')\n{wait_for_file('never')}"
        )
        wait_for(lambda: len(server.call("GET", path + "/files").json()) == 2)
        server.call("POST", path + "/interrupt", 204)
        assert waiting.result()["error"]["ename"] == "KeyboardInterrupt"

    server.call("DELETE", path, 204)
    assert not os.path.exists(status["workspace"])
    for method, tail in [("GET", ""), ("DELETE", ""), ("POST", "/restart"), ("POST", "/execute")]:
        assert server.call(method, path + tail, 404).json()["reason"] == "no_kernel"


def test_sessions_as_vs_code_uses_them(server):
    assert server.call("GET", "/api/sessions").json() == []
    asked = {
        "path": "a-jvsc-1.ipynb",
        "name": "a",
        "type": "notebook",
        "kernel": {"name": "python3"},
    }
    with ThreadPoolExecutor(4) as pool:
        calls = [
            pool.submit(server.call, "POST", "/api/sessions", 201, json=asked) for _ in range(4)
        ]
    session = conforms(calls[0].result().json(), "Session")
    assert {call.result().json()["id"] for call in calls} == {session["id"]}
    assert server.kernels() == [session["kernel"]["id"]]

    path = f"/api/sessions/{session['id']}"
    renamed = server.call("PATCH", path, json={"path": "b.ipynb"}).json()
    assert (renamed["path"], renamed["name"], server.kernels()) == (
        "b.ipynb",
        "a",
        [session["kernel"]["id"]],
    )
    server.call("PATCH", path, 404, json={"path": "c.ipynb", "kernel": {"name": "ir"}})
    changed = server.call("PATCH", path, json={"kernel": {"name": "kern-node"}}).json()
    assert (changed["path"], server.kernels()) == ("b.ipynb", [changed["kernel"]["id"]])

    console = server.call(
        "POST", "/api/sessions", 201, json={"path": "c", "kernel": changed["kernel"]}
    )
    server.call("DELETE", f"/api/sessions/{console.json()['id']}", 204)
    assert server.call("GET", path).json()["kernel"]["id"] == changed["kernel"]["id"]
    server.stop_kernels()
    server.call("GET", path, 404)
    server.call("POST", "/api/sessions", 400, json={})
