"""Forking a named sandbox over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from support import wait_for
from support.serve import Sandbox, Server, wait_for_file

PLAIN = ("--shell", "plain", "--prewarm", "0")


def hold(box, threads):
    """Keep the sandbox's kernel in a cell until the file `go` is there."""
    cell = threads.submit(box.execute, "open('held', 'w')\n" + wait_for_file("go") + "x = 'late'")
    wait_for(lambda: "held" in box.files(), "the cell")
    return cell


def test_a_fork_is_a_whole_sandbox(each_user):
    state, log = each_user.home / "state", each_user.home / "audit"
    flags = (*PLAIN, "--state-dir", state, "--audit-log", log)
    server = Server(each_user, *flags)
    labels = {"team": "a", "kern-kernel/temporary": "true"}
    box = server.sandbox("root", env={"KEY": "secret-key"}, memory="300m", labels=labels)
    box.put("data", b"old")
    box.execute("import os, threading; x = [1]")
    box.execute(
        "threading.Thread(target=threading.Event().wait, name='idler', daemon=True).start()"
    )

    made = box.call("POST", "/fork", 201, json={"names": ["a", "b"]}).json()
    assert [(s["name"], s["state"], s["parent"], s["labels"]) for s in made["sandboxes"]] == [
        (name, "idle", "root", {"team": "a"}) for name in "ab"
    ]
    assert len(made["warnings"]) == 1 and "idler" in made["warnings"][0]
    a, b = Sandbox(server, "a"), Sandbox(server, "b")
    with a.connect() as channels:
        messages = channels.collect(channels.execute("x.append(2); open('data', 'w').write('a')"))
    assert {m["content"].get("execution_count", 3) for m in messages} == {3}
    assert b.value("x, open('data').read(), os.environ['KEY']") == "([1], 'old', 'secret-key')"
    assert (box.value("x"), box.get("data"), a.get("data")) == ("[1]", b"old", b"a")
    assert a.command("cat data")["stdout"] == "a" and a.model()["memory"] == 300 << 20

    (child,) = a.fork()
    assert child.name.startswith("a.fork-")
    box.call("DELETE", status=204)
    a.call("DELETE", status=204)
    assert child.value("x") == "[1, 2]"
    child.call("PATCH", json={"labels": {"best": "yes"}})
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    forked = {line["sandbox"]: line["parent"] for line in lines if line.get("action") == "forked"}
    assert forked == {"a": "root", "b": "root", child.name: "a"}

    each_user.kill()
    server = Server(each_user, *flags)
    assert {n: s["parent"] for n, s in server.sandboxes().items()} == {"b": "root", child.name: "a"}
    stopped = Sandbox(server, child.name)
    made = stopped.call("POST", "/fork", 201).json()
    assert "no variables" in made["warnings"][0] and stopped.model()["state"] == "stopped"
    for box in Sandbox(server, made["sandboxes"][0]["name"]), stopped:
        result = box.execute("print(open('data').read(), 'x' in dir())")
        assert result["state_lost"] and result["stdout"] == "a False\n"


def test_a_fork_waits_for_the_running_cell_and_a_kill_leaves_none_of_it(user):
    state = user.home / "state"
    server = Server(user, *PLAIN, "--state-dir", state)
    box = server.sandbox("root")

    def start_fork(names):
        fork = threads.submit(box.fork, 2, names=names)
        wait_for(lambda: all((state / "sandboxes/default" / name).exists() for name in names))
        return fork

    with ThreadPoolExecutor() as threads:
        hold(box, threads)
        fork = start_fork(["a", "b"])
        assert list(server.sandboxes()) == ["root"]
        box.put("go")
        assert [each.value("x") for each in fork.result()] == ["'late'"] * 2

        box.execute("os.remove('go'); os.remove('held')")
        hold(box, threads)
        fork = start_fork(["c", "d"])
        user.kill()
        with pytest.raises(requests.ConnectionError):
            fork.result()
    server = Server(user, *PLAIN, "--state-dir", state)
    assert list(server.sandboxes()) == ["a", "b", "root"]
    assert sorted(path.name for path in state.glob("sandboxes/*/*")) == ["a", "b", "root"]


def test_a_refused_fork_makes_nothing(user):
    state = user.home / "state"
    limits = ("--user-sandboxes", "6", "--max-kernels", "4", "--state-dir", state)
    server = Server(user, *PLAIN, *limits)
    box, node = server.sandbox("root"), server.sandbox("node", language="node")
    assert "Python" in node.call("POST", "/fork", 400).json()["message"]
    box.execute("x = 1")
    for body, status, said in [
        ({"count": 0}, 400, "from 1 to 256"),
        ({"count": 257}, 400, "from 1 to 256"),
        ({"count": 1.5}, 400, "whole number"),
        ({"n": 2}, 400, 'no field "n"'),
        ([2], 400, "must be an object"),
        ({"names": "a"}, 400, "list of strings"),
        ({"names": []}, 400, "one name for each"),
        ({"count": 2, "names": ["a"]}, 400, "one name for each"),
        ({"names": ["a", "a"]}, 400, "twice"),
        ({"names": ["a", "../b"]}, 400, "cannot be a sandbox's name"),
        ({"names": ["a", "node"]}, 409, '"node" already'),
        ({"count": 5}, 429, "room for 4 more"),
        ({"count": 4}, 429, "only 3 of 4"),
    ]:
        assert said in box.call("POST", "/fork", status, json=body).json()["message"]
    Sandbox(server, "absent").call("POST", "/fork", 404)

    with ThreadPoolExecutor() as threads:
        hold(box, threads)
        fork = threads.submit(box.call, "POST", "/fork", 409, json={"names": ["a"]})
        wait_for((state / "sandboxes/default/a").exists)
        box.call("POST", "/restart")
        fork.result()
    assert sorted(path.name for path in state.glob("sandboxes/*/*")) == ["node", "root"]
    assert len(box.fork(3, names=["a", "b", "c"])) == 3, "the names and the places are free"


def test_the_kern_engine_refuses_to_fork(user):
    server = Server(user, *PLAIN, "--engine", "kern")
    box = server.sandbox("root")
    box.execute("x = 1")
    assert "--engine auto" in box.call("POST", "/fork", 400).json()["message"]
    assert list(server.sandboxes()) == ["root"] and box.value("x") == "1"
