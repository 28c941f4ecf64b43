"""Named sandboxes, on one server with one token."""

import io
import json
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import wait_for
from support.serve import Sandbox, Server, text_of, wait_for_file

pytestmark = pytest.mark.xdist_group("serve-sandboxes")


@pytest.fixture(scope="module")
def shown(module_user):
    """Folders that the server grants, and one that it does not."""
    root = module_user.work
    for folder in ("data/part", "out/kept", "out/part", "secret"):
        (root / folder).mkdir(parents=True)
        (root / folder / "file").write_text(folder)
    (root / "data/link").symlink_to(root / "secret")
    return root


@pytest.fixture(scope="module")
def server(module_user, shown):
    return Server(
        module_user,
        *("--prewarm", "0"),
        *("--shell", "plain", "--memory", "1g", "--disk", "50m", "--timeout", "100s"),
        *("--env", "FIXED=1", "--egress-allow", "example.org", "--allow", f"read={shown}/data"),
        *("--allow", f"write={shown}/out", "--allow", f"read={shown}/out/kept"),
    )


@pytest.fixture(autouse=True)
def no_sandbox_is_left(server):
    yield
    for name in server.sandboxes():
        server.call("DELETE", f"/api/sandboxes/{name}", 204)


def test_a_sandbox_keeps_its_own_variables_and_files(server):
    one = server.sandbox("one", env={"KEY": "a-secret"}, labels={"team": "x"})
    two = server.sandbox("two")
    one.put("in/rows.txt", b"a\nb\n")
    assert one.model()["state"] == "stopped", "files need no box"
    first = one.execute("import os; rows = open('in/rows.txt').readlines(); open('out', 'w')")
    assert not first["state_lost"] and [file["path"] for file in first["files"]] == ["out"]
    assert one.value("len(rows), os.environ['KEY'], os.environ['FIXED']") == "(2, 'a-secret', '1')"
    assert two.value("import os; os.listdir(), 'KEY' in os.environ") == "([], False)"

    model = one.model()
    assert (model["state"], model["env_names"]) == ("idle", ["KEY"])
    assert (model["memory"], model["disk"], model["idle_s"]) == (1 << 30, 50 << 20, 3600)
    assert model["usage"]["memory"] > 0 and model["usage"]["disk"] >= 4
    assert "a-secret" not in json.dumps([model, server.sandboxes()])
    assert list(server.sandboxes()) == ["one", "two"] and server.kernels() == []
    assert (
        list(server.sandboxes("?label=team=x")) == list(server.sandboxes("?label=team")) == ["one"]
    )
    assert server.sandboxes("?label=team=y") == {} and list(server.sandboxes("?search=W")) == [
        "two"
    ]
    cut = server.call("GET", "/api/sandboxes?limit=1").json()
    assert (len(cut["sandboxes"]), cut["total"]) == (1, 2)
    assert "limit" in server.call("GET", "/api/sandboxes?limit=-1", 400).text

    one.call("DELETE", status=204)
    assert one.call("GET", "/files/out", 404).json()["reason"] == "no_sandbox"
    assert server.sandbox("one").files() == []


def test_idling_keeps_the_files_and_the_next_cell_is_told(server):
    box = server.sandbox("idle", idle_s=0.05)
    with box.connect() as client:  # which holds it off
        client.collect(client.execute("x = 1; open('kept', 'w').close()"))
        assert box.value("import time; time.sleep(0.2); x") == "1"
    wait_for(lambda: box.files() and box.model()["state"] == "stopped")  # as the page polls
    box.call("PATCH", json={"idle_s": 3600})
    assert not box.execute("1", ephemeral=True)["state_lost"]
    result = box.execute("import os; print('x' in dir(), os.listdir())")
    assert result["state_lost"] and "was idle" in result["stderr"]
    assert result["stdout"] == "False ['kept']\n"
    assert not box.execute("1")["state_lost"]

    box.call("POST", "/stop")
    with box.connect() as client:
        assert "variables are gone" in text_of(client.collect(client.execute("1")), "stderr")
    box.call("POST", "/stop")
    assert box.call("POST", "/restart").json()["state"] == "idle"
    assert not box.execute("1")["state_lost"], "whoever restarts knows"


def test_what_a_sandbox_holds_is_its_own_to_use_after_a_stop(server):
    box = server.sandbox("own")
    box.put(".ssh/key", b"uploaded")
    write = "import os; os.makedirs('repo/.git', exist_ok=True); open('repo/.git/HEAD', 'w')"
    for _ in range(2):
        assert box.value(f"{write}; open('.ssh/key').read()") == "'uploaded'"
        box.call("POST", "/stop")


def test_interrupt_restart_and_checkpoints(server):
    box = server.sandbox("control")
    box.call("POST", "/interrupt", 204)
    assert box.model()["state"] == "stopped"
    box.execute("x = [1]")
    box.call("POST", "/execute", json={"checkpoint": "a"})
    cell = {"code": "x.clear(); print('begun')\nimport time; time.sleep(90)"}
    lines = box.call("POST", "/execute?stream", json=cell, stream=True).iter_lines(1)
    next(lines)
    box.call("POST", "/interrupt", 204)
    assert json.loads(list(lines)[-1])["error"]["ename"] == "KeyboardInterrupt"
    box.call("POST", "/execute", json={"rollback": "a"})
    assert box.value("x") == "[1]"
    box.call("POST", "/restart")
    assert box.value("'x' in dir()") == "False"


def test_ephemeral_cells_run_side_by_side_with_no_kernel(server):
    box = server.sandbox("fresh", env={"KEY": "v"})
    cells = [
        f"open('{own}', 'w')\n{wait_for_file(other)}os.environ['KEY']"
        for own, other in ("ab", "ba")
    ]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda code: box.value(code, ephemeral=True), cells)) == ["'v'"] * 2
    assert box.execute("ls; echo $KEY", language="bash", ephemeral=True)["stdout"] == "a\nb\nv\n"
    assert box.model()["state"] == "stopped"


def test_many_callers_get_one_sandbox_and_one_kernel(server):
    def use(_):
        created = server.http.put(server.url + "/api/sandboxes/raced").status_code
        return created, Sandbox(server, "raced").value("n = globals().get('n', 0) + 1; n")

    with ThreadPoolExecutor(8) as pool:
        statuses, counts = zip(*pool.map(use, range(8)), strict=True)
    assert sorted(statuses) == [200] * 7 + [201] and sorted(counts) == list("12345678")


def test_an_upload_that_a_delete_overtakes_is_refused(server, module_user):
    box = server.sandbox("overtaken")

    def body():
        yield b"begun"
        wait_for(lambda: list(module_user.tmp.rglob(".kern-kernel-draft-*")), "the upload")
        server.as_user(server.token).call("DELETE", box.path, 204)

    assert box.call("PUT", "/files/late", 404, data=body()).json()["reason"] == "no_sandbox"
    assert server.sandbox("overtaken").files() == []


def test_a_put_changes_nothing_and_a_patch_does(server):
    box = server.sandbox("set", memory="256m", env={"A": "first-value"})
    box.execute("x = 1")
    for same in ({}, {"memory": 256 << 20, "labels": {}}, {"language": "python", "timeout_s": 100}):
        server.sandbox("set", 200, **same)
    other = {"memory": "128m", "env": {"A": "second-value"}, "shell": "plain"}
    refusal = box.call("PUT", status=409, json=other).json()
    assert refusal["reason"] == "settings_differ" and "env, memory." in refusal["message"]
    assert "-value" not in refusal["message"]
    assert "allow" in box.call("PUT", status=409, json={"allow": box.model()["allow"]}).text

    assert (
        box.call("PATCH", json={"labels": {"a": "b"}, "shell": "plain"}).json()["state"] == "idle"
    )
    assert box.call("PATCH", json=other).json()["labels"] == {"a": "b"}
    result = box.execute("import os; print(os.environ['A'])")
    assert result["state_lost"] and result["stdout"] == "second-value\n"
    assert box.model()["status"]["limits"]["memory"] == 128 << 20


def test_a_cell_cannot_pass_the_sandboxs_timeout(server):
    box = server.sandbox("quick", timeout_s=0.2)
    assert box.execute("import time; time.sleep(90)")["fault"]["type"] == "timeout"
    assert box.execute("%%kern timeout=50s\n1")["error"]["ename"] == "UsageError"
    box.call("POST", "/execute", 400, json={"code": "1", "timeout_s": 50})


def test_a_run_does_not_say_that_its_files_are_kept(server):
    assert "kept" not in server.run("while True: pass", timeout_s=0.05)["fault"]["message"]


def test_disk_caps_uploads_and_cells_and_files_can_still_be_deleted(server):
    box = server.sandbox("small", disk="1m")

    def upload(name):
        return server.http.put(f"{server.url}{box.path}/files/{name}", bytes(400_000)).status_code

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(upload, "abcdef")) == [204] * 2 + [507] * 4
    assert 800_000 <= box.model()["usage"]["disk"] <= 1 << 20
    assert box.execute("open('big', 'wb').write(bytes(600_000))")["fault"]["type"] == "disk_full"
    model = box.model()
    assert model["usage"]["disk"] == model["status"]["disk_used"] > 1 << 20
    box.call("POST", "/stop")
    for name in box.files():
        box.call("DELETE", f"/files/{name}", 204)
    assert box.value("open('fits', 'wb').write(bytes(600_000))") == "600000"


def test_allow_is_all_that_a_sandbox_reaches(server, shown):
    probe = f"""
import os
def can(path, mode):
    try: return bool(open("{shown}/" + path + "/file", mode))
    except OSError: return False
tries = [("data/part", "r"), ("out/part", "a"), ("out/kept", "a")]
"".join("y" if can(*one) else "-" for one in tries)"""
    for name, allow, reached, network in [
        ("all", None, "yy-", "only example.org"),
        ("none", [], "---", "off"),
        ("part", [f"read={shown}/data/part", "connect=a.example.org"], "y--", "only a.example.org"),
        ("out", [f"write={shown}/out"], "-y-", "off"),
    ]:
        box = server.sandbox(name, allow=allow)
        assert (box.value(probe), box.model()["network"]) == (repr(reached), network)


def test_bad_settings_are_named_and_create_nothing(server, shown):
    values = {
        "memry": ["1m"],
        "network": [True],
        "memory": ["2g", "lots", 512, -1],
        "disk": ["1g", [1]],
        "timeout_s": [101, "5", -1],
        "idle_s": [3601, 1e300],
        "language": ["ruby"],
        "shell": ["zsh"],
        "env": [["A=1"], {"A": 1}, {"A": None}, {"1A": ""}, {"A=B": ""}, {"A": "\0"}],
        "labels": [{"": "x"}, {"a": "x" * 257}, {str(i): "" for i in range(33)}],
        "allow": ["gpu"],
    }
    values["env"] += [{"FIXED": "2"}, {"A": "x" * 70_000}]
    bad = [{name: value} for name in values for value in values[name]]
    grants = ["install", "gpu", "env=HOME", "memory=8g", "timeout=1h", "fly", "connect=example.com"]
    grants += ["connect=example.org:22", f"write={shown}/data", f"read={shown}", "read=data"]
    grants += [f"read={shown}/{path}" for path in ("data/link", "data/../secret", "out/part")]
    for settings in bad + [{"allow": [grant]} for grant in grants]:
        message = server.call("PUT", "/api/sandboxes/bad", 400, json=settings).json()["message"]
        assert f'"{next(iter(settings))}"' in message, settings
    for body in (b"[]", b"null", b"{", b'{"labels": {"a": "\xff"}}'):
        assert "JSON object" in server.call("PUT", "/api/sandboxes/bad", 400, data=body).text
    for name in (".hidden", "-a", "a%20b", "a%2Fb", "n%C3%A9", "a%00", "a" * 129):
        for method in ("PUT", "GET"):
            assert "name has 1 to 128" in server.call(method, f"/api/sandboxes/{name}", 400).text
    assert server.sandboxes() == {}


def test_a_kernel_drops_no_setting_without_a_word(server):
    for path, body in [
        ("kernels", {"memory": "64m"}),
        ("sessions", {"path": "a", "kernel": {"memory": "64m"}}),
    ]:
        assert "memory" in server.call("POST", f"/api/{path}", 400, json=body).json()["message"]
    gateway = {"name": "python3", "env": {"KERNEL_USERNAME": "u"}, "path": None, "cpus": 1}
    warnings = server.call("POST", "/api/kernels", 201, json=gateway).json()["warnings"]
    assert [warning.split()[0] for warning in warnings] == ['"cpus"', '"env"']
    server.stop_kernels()


def test_a_snapshot_moves_files_to_another_sandbox(server):
    source, target = server.sandbox("source"), server.sandbox("target")
    source.put("a/b.txt", b"text")
    target.put("own")
    archive = source.call("GET", "/snapshot").content
    assert "a/b.txt" in tarfile.open(fileobj=io.BytesIO(archive)).getnames()

    escaping = io.BytesIO()
    with tarfile.open(fileobj=escaping, mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("../sandbox.json"))
    for bad in (b"", b"text", archive[:-9], escaping.getvalue()):
        target.call("PUT", "/snapshot", 400, data=bad)
    assert target.files() == ["own"]
    assert target.call("PUT", "/snapshot", data=archive).json() == {"left_out": []}
    assert target.files() == ["a/b.txt", "own"] and target.get("a/b.txt") == b"text"


def test_a_snapshot_has_repositories_and_links_and_writes_through_none(server, shown):
    def archive_of(*members):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as tar:
            for name, link in members:
                info = tarfile.TarInfo(name)
                info.type, info.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
                tar.addfile(info)
        return packed.getvalue()

    def members(box, query=""):
        tar = tarfile.open(fileobj=io.BytesIO(box.call("GET", f"/snapshot{query}").content))
        return [(info.name, info.linkname) for info in tar if not info.isdir()]

    box, outside = server.sandbox("repo"), str(shown / "secret")
    whole = [("a/.git/HEAD", ""), ("near", "a"), ("out", outside), ("plain", "")]
    box.call("PUT", "/snapshot?portable", 400, data=archive_of(*whole))
    assert box.call("PUT", "/snapshot", data=archive_of(*whole)).json() == {"left_out": []}
    assert members(box) == whole and members(box, "?portable") == [("plain", "")]
    box.call("GET", "/files/out/file", 400)
    box.call("DELETE", "/files/a/.git/HEAD", 204)

    for order in (1, -1):
        through = [("new", outside), ("new/file", "")][::order]
        box.call("PUT", "/snapshot", 400, data=archive_of(*through))
    box.call("PUT", "/snapshot", data=archive_of(("out/file", "")))
    assert box.get("out/file") == b"" and (shown / "secret/file").read_text() == "secret"
