"""Retiring a worker moves its sandboxes to the others."""

import json

import pytest

import kern_kernel
from support.processes import wait_for
from support.router import Load, Router, Worker
from support.serve import Sandbox

ODD_FILES = """
mkdir -p .git/objects closed/inner empty && echo kept > .git/HEAD && echo in > closed/inner/a
ln closed/inner/a hard && ln -s /etc/passwd out && mkfifo pipe && echo no > secret
truncate -s 100G sparse && echo end >> sparse && printf x > "$(printf 'not-\\377-utf8')"
touch -d 2001-02-03 hard empty && chmod 0 secret closed/inner closed && chmod 751 hard
"""
LISTING = """
stat -c '%n %a' closed secret; chmod 700 closed closed/inner secret
find . -mindepth 1 ! -type d ! -type l -printf '%p %y %m %n %s %T@\\n' | sort | cat -v
stat -c '%N' out; stat -c %Y empty; cat .git/HEAD hard secret; tail -c 4 sparse
chmod 0 secret closed/inner closed
"""


def test_a_worker_is_retired_under_load(ordinary_user, router_binary):
    user = ordinary_user
    workers = [Worker(user) for _ in range(3)]
    routers = [Router(user, router_binary, workers) for _ in range(2)]
    router, old = routers[0], workers[2]
    names = [router.sandbox_on(worker).name for worker in [old, old, workers[0]]]
    box = router.sandbox_on(old, env={"KEY": "value"}, labels={"team": "a"}, timeout_s=99)
    assert box.command(ODD_FILES)["success"]
    files, model = box.command(LISTING)["stdout"], box.model()
    port = box.call("POST", "/ports", json={"port": 3000}).json()["url"]

    linked = router.sandbox_on(old).name
    with (
        kern_kernel.Sandbox(name=linked, url=router.url, token=router.token) as library,
        Load(routers, names),
    ):
        assert library.run_code("open('a', 'w').write('b')").success
        assert "The worker is empty" in router.tool("retire", old.url).stdout
        assert library.run_code("print(open('a').read())").stdout == "b\n"
    assert not old.names()
    old.call("PUT", "/api/sandboxes/new", 503)

    old.kill()
    after = Router(user, router_binary, workers[:2])
    box = Sandbox(after, box.name)
    for field in "created", "labels", "env_names", "timeout_s":
        assert box.model()[field] == model[field]
    result = box.execute("import os; print(os.environ['KEY'])")
    assert result["stdout"] == "value\n" and result["state_lost"] and "moved" in result["stderr"]
    assert box.command(LISTING)["stdout"] == files and "sparse f 644 1 107374182404" in files
    assert after.call("GET", port.removeprefix(router.url), 502).json()["reason"] == "not_listening"
    assert sorted(n for w in workers for n in w.names()) == sorted([*names, box.name, linked])
    after.sandbox("new")
    assert not after.missing()


def test_a_move_is_safe_whichever_step_everything_crashes_after(user, router_binary):
    old, new = workers = [Worker(user) for _ in range(2)]
    ids = {"from": old.worker_id(), "to": new.worker_id()}
    steps = ["export", "import", "decide", "accept", "drop"]
    for name in steps:
        old.sandbox(name).put("file", name.encode())
    old.cluster_call("status", fate="retire")

    def take(step, move, archives={}):  # noqa: B006
        if step == "export":
            archives[move["copy"]] = old.cluster_call(step, move=move).content
        elif step == "import":
            header = {"Kern-Move": json.dumps(move)}
            new.call("POST", "/api/cluster/import", data=archives[move["copy"]], headers=header)
        else:
            return (new if step == "accept" else old).cluster_call(step, move=move).json()
        return None

    moves = {n: {"key": {"owner": "default", "name": n}, "copy": f"copy-{n}", **ids} for n in steps}
    for last, name in enumerate(steps):
        for step in steps[: last + 1]:
            take(step, moves[name])
    for worker in workers:
        worker.kill()
        worker.start()
    old.call("PUT", "/api/sandboxes/import/files/file", 204, data=b"newer than the copy")
    for headers in {"Kern-Worker": ids["from"]}, {}:  # with a router and without
        old.call("PUT", "/api/sandboxes/decide/files/file", 503, headers=headers)
        old.call("PATCH", "/api/sandboxes/decide", 503, headers=headers, json={"idle_s": 9})

    router = Router(user, router_binary, workers)
    wait_for(lambda: not any(w.cluster_call("status").json()["moves"] for w in workers), "the end")
    assert old.names() == {"export", "import"} and new.names() == {"decide", "accept", "drop"}
    assert Sandbox(router, "import").get("file") == b"newer than the copy"
    for name in set(steps) - {"import"}:
        assert Sandbox(router, name).get("file") == name.encode()

    # A router that is late cannot bring back what has been deleted since.
    router.call("DELETE", "/api/sandboxes/drop", 204)
    take("accept", moves["drop"])
    take("import", moves["drop"])
    wait_for(lambda: not new.cluster_call("status").json()["moves"], "the copy to be discarded")
    router.call("GET", "/api/sandboxes/drop", 404)


@pytest.mark.parametrize("target", ["http://127.0.0.1:1", None])
def test_what_cannot_be_retired_is_left_in_use(user, router_binary, target):
    worker = Worker(user)
    router = Router(user, router_binary, [worker])
    says = "not among the workers" if target else "no other worker"
    assert says in router.tool("retire", target or worker.url, status=1).stderr
    router.sandbox("a")
