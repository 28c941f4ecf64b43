"""Commands and the lasting shell in a sandbox, and a coding agent that uses them."""

import json

import httpx
import pytest

from support import program, wait_for
from support.serve import Sandbox, Server, wait_for_file


def test_commands_run_beside_a_cell_and_share_its_box(server):
    box = server.sandbox("beside", env={"KEY": "v"})
    cell = {"code": f"x = 1; open('/tmp/t', 'w').write('a'); print()\n{wait_for_file('go')}"}
    running = box.call("POST", "/execute?stream", json=cell, stream=True).iter_lines(1)
    next(running)
    done = box.command(
        "cat /tmp/t -; echo $KEY $B $PWD >&2; exit 3", stdin="b", env={"B": "c"}, cwd="/tmp"
    )
    assert (done["stdout"], done["stderr"], done["exit_code"]) == ("ab", "v c /tmp\n", 3)
    late = box.command(argv=["sleep", "100"], timeout_s=0.1)
    assert (late["fault"]["type"], late["exit_code"], late["state_lost"]) == ("timeout", 124, False)
    lines = box.call(
        "POST", "/commands?stream", json={"command": "echo a; : >go"}
    ).text.splitlines()
    first, last = map(json.loads, lines)
    assert first == {"event": "stdout", "text": "a\n"}
    assert (last["event"], last["files"][0]["path"]) == ("done", "go")
    assert json.loads(list(running)[-1])["success"]

    box.execute("cd /tmp; f() { echo $PWD $KEY; }", language="bash")
    assert box.execute("while :; do :; done", language="bash", timeout_s=0.1)["exit_code"] == 124
    assert box.execute("f", language="bash")["stdout"] == "/tmp v\n"
    assert box.value("x") == "1"

    job = box.command("sleep 100", background=True)["id"]
    assert "every command" in box.execute("while 1: pass", timeout_s=0.05)["fault"]["message"]
    assert "time limit" in list(box.follow(job))[-1]["fault"]["message"]


def test_a_background_command_is_followed_and_killed(server):
    box = server.sandbox("jobs", language="bash")
    job = box.command("echo a; sleep 100", background=True)["id"]
    events = box.follow(job)
    assert next(events) == {"event": "stdout", "text": "a\n"}
    now = box.call("GET", f"/commands/{job}").json()
    assert (now["running"], now["exit_code"], now["stdout"]) == (True, None, "a\n")
    box.call("DELETE", f"/commands/{job}", 204)
    last = list(events)[-1]
    assert (last["event"], last["running"], last["fault"]["type"]) == ("done", False, "killed")
    listed = {"id": job, "command": "echo a; sleep 100", "running": False, "exit_code": 137}
    assert box.call("GET", "/commands").json() == {"commands": [{**listed, "fault": last["fault"]}]}
    server.sandbox("other").call("GET", f"/commands/{job}", 404)

    # A client that leaves takes its command with it.
    request = {"command": "echo $$; exec sleep 100"}
    with box.call("POST", "/commands?stream", json=request, stream=True) as stream:
        pid = json.loads(next(stream.iter_lines(1)))["text"].strip()
    wait_for(lambda: box.command(f"kill -0 {pid}")["exit_code"] == 1, "the command to end")

    job = box.command("sleep 100", background=True)["id"]
    box.call("POST", "/restart")
    assert "restarted" in list(box.follow(job))[-1]["fault"]["message"]
    box.call("POST", "/stop")
    assert box.call("GET", f"/commands/{job}", 404).json()["reason"] == "no_command"
    assert [box.command("true")["state_lost"] for _ in range(2)] == [True, False]


def test_a_bad_command_is_refused_by_name(server):
    box = server.sandbox("bad")
    for route, body, said in [
        ("/commands", {}, '"command"'),
        ("/commands", {"command": "a", "argv": ["a"]}, '"argv"'),
        ("/commands", {"argv": "ls -l"}, '"argv"'),
        ("/commands", {"argv": ["a", None]}, '"argv"'),
        ("/commands", {"argv": [""]}, "needs a program"),
        ("/commands", {"command": "a", "timeout": 1}, '"timeout"'),
        ("/commands", {"command": "a", "timeout_s": -1}, '"timeout_s"'),
        ("/commands", {"command": "a", "timeout_s": 1e8}, "--max-timeout"),
        ("/commands", {"command": "a", "env": {"A": "secret", "B": 1}}, '"env"'),
        ("/commands", {"command": "a", "env": {"A=B": "secret"}}, '"env"'),
        ("/commands", {"command": "a", "cwd": "missing"}, "/workspace/missing"),
        *(("/ports", {"port": port}, '"port"') for port in (0, -1, 65536, 1.5, "80", None)),
    ]:
        message = box.call("POST", route, 400, json=body).json()["message"]
        assert said in message and "secret" not in message


def test_the_bash_kernelspec_is_warm_and_other_kernels_keep_a_fresh_bash(server, kernel):
    for kernel_id, kept in ((server.start_kernel("kern-bash"), "1\n"), (kernel, "\n")):
        server.execute(kernel_id, "x=1", language="bash")
        assert server.execute(kernel_id, "echo $x", language="bash")["stdout"] == kept


TEST = "from app import greeting\nassert greeting() == 'hello', greeting()\n"


@pytest.fixture
def repository(ordinary_user):
    """A repository whose one test fails."""
    folder = ordinary_user.work / "origin"
    folder.mkdir()
    (folder / "app.py").write_text("def greeting():\n    return 'helo'\n")
    (folder / "test_app.py").write_text(TEST)
    ordinary_user.own(folder)
    git = [program("git"), "-C", folder, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for words in (["init"], ["add", "."], ["commit", "-m", "Begin"]):
        ordinary_user.run(*git, *words)
    return folder


def test_a_coding_agent_fixes_a_repository_and_opens_its_site(ordinary_user, repository, engine):
    state, audit = ordinary_user.base / "state", ordinary_user.base / "audit"
    flags = ["--engine", engine, "--shell", "plain", "--prewarm", "0", "--state-dir", state]
    flags += ["--audit-log", audit, "--mount", f"{repository}:/origin:ro"]
    server = Server(ordinary_user, *flags)
    box = server.sandbox("agent")

    def shell(line, status=0):
        result = box.execute(line, language="bash")
        assert result["exit_code"] == status, result
        return result["stdout"] + result["stderr"]

    shell("git clone /origin site && cd site && export PYTHONDONTWRITEBYTECODE=1")
    assert "AssertionError: helo" in shell("python3 test_app.py", 1)
    box.put("site/app.py", box.get("site/app.py").replace(b"helo", b"hello"))
    shell("python3 test_app.py && git commit -am 'Spell the greeting'")
    shell("python3 -c 'import app; print(app.greeting())' >index.html")
    url = box.serve(3000, cwd="site", env={"API_KEY": "a-secret-value"})["url"]
    assert httpx.get(url, trust_env=False).text == "hello\n"

    # The server keeps the sandbox from idling, and only the server does.
    box.call("PATCH", json={"idle_s": 0.05})
    witness = server.sandbox("witness", idle_s=0.2)
    witness.command("true")
    wait_for(lambda: witness.model()["state"] == "stopped", "another sandbox to idle")
    (job,) = box.call("GET", "/commands").json()["commands"]
    assert job["running"]
    box.call("DELETE", f"/commands/{job['id']}", 204)
    wait_for(lambda: box.model()["state"] == "stopped", "the sandbox to idle")
    assert httpx.get(url, trust_env=False).json()["reason"] == "not_listening"
    box.call("PATCH", json={"idle_s": 600})
    shell("cd site && git add index.html && git commit -m 'After idling'")
    shell("git init /workspace && mkdir /workspace/.venv && : >/workspace/.venv/pyvenv.cfg")

    server.process.kill()
    server.process.wait()
    again = Server(ordinary_user, *flags)
    box = Sandbox(again, "agent")
    log = shell("cd site && git commit -q --allow-empty -m 'After a kill' && git log --format=%s")
    assert log.startswith("After a kill\nAfter idling\nSpell the greeting\nBegin\n")
    shell("cd /workspace && touch .venv/new && git commit --allow-empty -m 'At the top'")
    url = url.replace(server.url, again.url)
    assert box.serve(3000, cwd="site")["url"] == url
    assert httpx.get(url, trust_env=False).text == "hello\n"

    box.command("echo a-secret-value >key", env={"API_KEY": "a-secret-value"})
    lines = [json.loads(line) for line in audit.read_text().splitlines()]
    ours = [(x["action"], x.get("outcome")) for x in lines if x.get("id") == job["id"]]
    assert ours == [("started", None), ("ended", "killed")]
    assert [(x["event"], x.get("code") or x["path"]) for x in lines[-2:]] == [
        ("command", "echo [hidden] >key"),
        ("file", "key"),
    ]
    assert url.split("/")[-2] not in audit.read_text() + server.log() + again.log()
