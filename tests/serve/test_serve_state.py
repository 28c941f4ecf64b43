"""What outlasts a server, and how a server stops."""

import json
import random
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from support import PYTHON, wait_for
from support.serve import Sandbox, Server, wait_for_file

PLAIN = ("--shell", "plain", "--prewarm", "0")


def stop(server):
    server.process.terminate()
    assert server.process.wait(60) == 0


def test_a_sandbox_outlasts_a_killed_server(ordinary_user, engine):
    state = ordinary_user.home / "state"
    flags = (*PLAIN, "--engine", engine, "--state-dir", state)
    server = Server(ordinary_user, *flags)
    server.sandbox("other", env={"KEY": "of-the-other"}).put("theirs")
    box = server.sandbox("kept", env={"KEY": "k"}, memory="2g", labels={"a": "b"})
    seen = box.value(f"x = 1; import pathlib; [str(p) for p in pathlib.Path('{state}').rglob('*')]")
    assert "sandbox.json" not in seen and "other" not in seen
    box.execute("import os; open('made', 'w').write('by a cell'); os.mkdir('shut', 0)")
    assert not (state / "sandboxes").stat().st_mode & 0o077
    server.process.kill()
    server.process.wait()

    server = Server(ordinary_user, *flags, "--memory", "1g")
    box = Sandbox(server, "kept")
    model = box.model()
    assert (model["state"], model["labels"], model["memory"]) == ("stopped", {"a": "b"}, 1 << 30)
    assert "--memory" in model["warnings"][0]
    result = box.execute("import os; print(open('made').read(), os.environ['KEY'], 'x' in dir())")
    assert result["state_lost"] and result["stdout"] == "by a cell k False\n"
    assert not Sandbox(server, "other").execute("1")["state_lost"], "it had no variables"
    box.call("DELETE", status=204)
    assert list(state.rglob("made")) == list(state.rglob("shut")) == []


class Writer:
    """Changes one sandbox at random, and knows the states in which a kill may leave it."""

    def __init__(self, name):
        self.name, self.random = name, random.Random(name)
        self.acknowledged = self.asked = None  # or its labels and its files
        self.changes = 0

    def step(self, box):
        now, mark = self.acknowledged, str(self.changes)
        name, choice = self.random.choice(["a", "b", "d/c"]), self.random.random()
        if now is None:
            self.asked = ({"mark": mark}, {})
            box.call("PUT", status=201, json={"labels": {"mark": mark}})
        elif choice < 0.2:
            self.asked = None
            box.call("DELETE", status=204)
        elif choice < 0.4:
            self.asked = ({"mark": mark}, now[1])
            box.call("PATCH", json={"labels": {"mark": mark}})
        else:
            content = self.random.randbytes(self.random.choice([10, 300_000]))
            self.asked = (now[0], {**now[1], name: content})
            box.put(name, content)
        self.acknowledged, self.changes = self.asked, self.changes + 1

    def write_until_killed(self, server, begun):
        box = Sandbox(server.as_user(server.token), self.name)
        with pytest.raises(requests.RequestException):
            while True:
                self.step(box)
                begun.set()

    def check(self, server):
        found, box = server.sandboxes().get(self.name), Sandbox(server, self.name)
        if found:
            assert found["state"] == "stopped"
            found = (found["labels"], {name: box.get(name) for name in box.files()})
        assert found in (self.acknowledged, self.asked)
        self.acknowledged = self.asked = found


def test_kills_at_random_moments_lose_nothing_that_was_acknowledged(user):
    state, moments = user.home / "state", random.Random(1)
    flags = (*PLAIN, "--engine", "builtin", "--state-dir", state)
    writers = [Writer(f"w{i}") for i in range(6)]
    server = Server(user, *flags)
    for _ in range(12):
        begun = threading.Event()
        with ThreadPoolExecutor(len(writers)) as pool:
            work = [pool.submit(writer.write_until_killed, server, begun) for writer in writers]
            begun.wait(60)
            time.sleep(moments.uniform(0, 0.15))
            server.process.kill()
            server.process.wait()
        for one in work:
            one.result()
        server = Server(user, *flags)
        for writer in writers:
            writer.check(server)
    assert sum(writer.changes for writer in writers) >= 12
    stop(server)
    assert list((state / "pending").iterdir()) == []
    assert list(state.rglob(".kern-kernel-draft-*")) == [], "half an upload was left"


def test_a_damaged_record_is_reported_and_its_files_are_kept(user):
    state = user.home / "state"
    server = Server(user, *PLAIN, "--state-dir", state)
    damage = {
        "cut": '{"version": 1, "settings": {"env": {"KEY": "a-secret',
        "empty": "",
        "newer": '{"version": 2, "settings": {}}',
        "odd": '{"version": 1, "settings": {"memory": "lots"}}',
        "missing": None,
    }
    for name in [*damage, "whole", "bare"]:
        server.sandbox(name).put("file", b"kept")
    second = user.kern_kernel("serve", "--listen", "0", "--state-dir", state, status=2)
    assert "another server is using it" in second.stderr
    stop(server)
    for name, text in damage.items():
        record = state / "sandboxes/default" / name / "sandbox.json"
        record.unlink() if text is None else record.write_text(text)
    shutil.rmtree(state / "sandboxes/default/bare/files")

    server = Server(user, *PLAIN, "--state-dir", state)
    listed = server.sandboxes()
    assert [name for name in listed if listed[name]["state"] != "damaged"] == ["whole"]
    assert "a-secret" not in json.dumps(listed) + server.log()
    for name in damage:
        box = Sandbox(server, name)
        assert f"sandbox={name}" in server.log() and "files are kept" in listed[name]["problem"]
        assert box.call("PUT", status=409).json()["reason"] == "damaged"
        box.call("POST", "/execute", 409, json={"code": "1"})
        assert box.get("file") == b"kept"
    box.call("PATCH", json={"memory": "300m"})
    assert box.value("open('file').read()") == "'kept'"
    assert Sandbox(server, "bare").call("PATCH").json()["state"] == "stopped"


def test_the_servers_own_files_stay_out_of_every_box(user):
    def refused(*flags):
        return user.kern_kernel("serve", "--listen", "0", *flags, status=2).stderr

    work, home = user.work, user.home
    (work / "tokens").write_text("ada a-token\n")
    (home / "tokens").write_text("ada a-token\n")
    (home / "link").symlink_to(work)
    (home / "state/sandboxes").mkdir(parents=True)
    for flags in [
        ("--state-dir", work / "state", "--workspace", work),
        ("--state-dir", home / "link/state", "--allow", f"read={work}"),
        ("--state-dir", home / "state", "--mount", f"{home}/state/sandboxes:/data:ro"),
        ("--tokens", work / "tokens", "--mount", f"{work}:/data"),
        ("--audit-log", work / "log", "--allow", f"write={work}"),
    ]:
        assert f"{flags[0]} {flags[1]} overlaps" in refused(*flags)
    assert not (work / "state").exists()
    user.run(PYTHON, "-m", "venv", "--without-pip", work / "env")
    python = ("--python", work / "env/bin/python")
    assert "cells can read" in refused(*python, "--state-dir", work / "env/state")
    users = ("--tokens", home / "tokens", "--workspace", work / "users")
    assert "each other's files" in refused(*users, "--allow", f"read={work}/users")

    assert "choose an empty folder" in refused("--state-dir", home / "state")
    (home / "state/kern-kernel-state.json").write_text('{"version": 2}')
    assert "newer kern-kernel" in refused("--state-dir", home / "state")


def test_draining_lets_cells_finish_and_takes_no_more(user):
    server = Server(user, *PLAIN, "--drain", "10m", "--state-dir", user.home / "state")
    box, cell = server.sandbox("a"), f"print('begun')\n{wait_for_file('go')}"
    with box.connect() as client:
        running = client.execute(cell, stop_on_error=False)
        client.until(lambda m: m["type"] == "stream")
        fresh = {"code": cell, "ephemeral": True}
        stream = box.call("POST", "/execute?stream", json=fresh, stream=True)
        server.process.terminate()
        wait_for(lambda: server.http.get(server.url + "/healthz").status_code == 503)
        assert server.call("GET", "/readyz?full=ok", 503).json()["reason"] == "shutting_down"
        for method, path in [("POST", "run"), ("POST", "sandboxes/a/execute"), ("POST", "kernels")]:
            refusal = server.call(method, f"/api/{path}", 503, json={"code": "1"})
            assert refusal.headers["Retry-After"]
        server.call("PUT", "/api/sandboxes/new", 503)
        box.put("go")
        assert client.collect(running)[-2]["content"]["status"] == "ok"
    assert json.loads(stream.text.splitlines()[-1])["success"]
    assert server.process.wait(60) == 0


@pytest.mark.parametrize("lasting", [False, True])
def test_a_cell_that_is_cut_short_is_told_why_and_what_is_kept(user, lasting):
    state = ("--state-dir", user.home / "state") if lasting else ()
    server = Server(user, *PLAIN, "--drain", "0.1s", *state)
    cell = "import signal, time\nsignal.signal(2, signal.SIG_IGN)\nprint('begun'); time.sleep(300)"
    if lasting:  # one that takes the interrupt
        cell = "import time; print('begun'); time.sleep(300)"

    def begin(path):
        return server.call("POST", f"{path}?stream", json={"code": cell}, stream=True)

    def last_words(stream):
        assert stream.text.count("files are") == stream.text.count("did not finish")
        return json.loads(stream.text.splitlines()[-1])["message"]

    box = server.sandbox("a")
    stream = begin(box.path + "/execute")
    box.call("POST", "/stop")
    assert "sandbox was stopped" in last_words(stream) and "are kept" in last_words(stream)
    streams = [begin("/api/run"), begin(f"/api/kernels/{server.start_kernel()}/execute")]
    with box.connect() as client:
        request = client.execute(cell)
        client.until(lambda m: m["content"].get("name") == "stdout")
        server.process.terminate()
        for stream in streams:
            assert "server was stopped" in last_words(stream) and "deleted" in last_words(stream)
        with pytest.raises(subprocess.TimeoutExpired):  # it waits for a client that is slow to read
            server.process.wait(0.5)
        answers = [m["content"] for m in client.collect(request) if "evalue" in m["content"]]
    assert len(answers) == 2, "one error, and the reply"
    for answer in answers:
        assert answer["evalue"].endswith("are kept." if lasting else "are deleted.")
    assert server.process.wait(60) == 0
    assert list(user.tmp.rglob("sandbox.json")) == []
