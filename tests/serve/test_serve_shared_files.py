"""/api/files: the workspace that a user's kernels share, reached with no kernel."""

import json

import pytest

from support.serve import Server


def test_each_user_reaches_only_their_own_folder(user):
    tokens = {"ada": "a" * 32, "bob": "b" * 32}
    (user.base / "tokens").write_text("".join(f"{name} {tokens[name]}\n" for name in tokens))
    files = ["--tokens", user.base / "tokens", "--audit-log", user.base / "audit"]
    server = Server(user, "--workspace", user.work, "--shell=plain", "--prewarm=0", *files)
    ada, bob = map(server.as_user, tokens.values())
    assert ada.call("GET", "/api/status").json()["keeps_files"]
    ada.call("PUT", "/api/files/a.txt", 204, data=b"hers")
    assert bob.call("GET", "/api/files").json() == []
    (user.work / "bob" / "link").symlink_to("../ada/a.txt")
    assert b"hers" not in bob.http.get(f"{server.url}/api/files/link").content
    ada.call("PUT", "/api/files/.git/config", 400)
    kernel = ada.start_kernel()
    assert ada.execute(kernel, "print(open('a.txt').read())")["stdout"] == "hers\n"
    ada.call("DELETE", "/api/files/a.txt", 204)
    assert ada.execute(kernel, "import os; print(os.path.exists('a.txt'))")["stdout"] == "False\n"
    entries = map(json.loads, (user.base / "audit").read_text().splitlines())
    changes = [(e["user"], e["action"], e["path"]) for e in entries if e["event"] == "file"]
    assert changes == [("ada", "uploaded", "a.txt"), ("ada", "deleted", "a.txt")]


@pytest.mark.parametrize("flags", [[], ["--untrusted", "--workspace=."]])
def test_there_is_none_where_files_do_not_last(user, flags):
    server = Server(user, "--prewarm=0", *flags)
    assert not server.call("GET", "/api/status").json()["keeps_files"]
    assert server.call("PUT", "/api/files/a", 404).json()["reason"] == "no_workspace"
