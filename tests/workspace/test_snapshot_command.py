"""`snapshot` and `restore`, against tar and against kern's own Python binding."""

import io
import json
import os
import signal
import subprocess
import tarfile

import pytest

from support import KERN, PYTHON, wait_for

FILES = {
    "data/résumé.csv": b"a,b\n1,2\n",
    "data/" + "deep/" * 30 + "x.bin": bytes(range(256)) * 1000,
    ".deps/pkg/__init__.py": b"",
    "run.sh": b"#!/bin/sh\n",
}


def fill(folder, files=FILES):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def files_in(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def write_tar(path, members, mode="w:gz"):
    with tarfile.open(path, mode) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


@pytest.fixture
def binding(user):
    """Call a method of a real kern_sandbox.Sandbox, on a loaded image so that none is pulled."""
    layer = write_tar(user.tmp / "layer.tar", {"hello": b"hello"}, "w").read_bytes()
    config = {"architecture": "amd64", "os": "linux", "config": {}}
    manifest = [{"Config": "config.json", "RepoTags": ["empty:1"], "Layers": ["layer.tar"]}]
    members = {
        "layer.tar": layer,
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    user.run(KERN, "load", "-i", write_tar(user.tmp / "image.tar", members, "w"))
    script = """
import sys, kern_sandbox
method, workspace, archive = sys.argv[1:]
assert kern_sandbox._image_is_cached("empty:1")
with kern_sandbox.Sandbox(image="empty:1", workspace=workspace, pyc_cache=False) as sandbox:
    getattr(sandbox, method)(archive)
"""
    return lambda *args: user.run(PYTHON, "-c", script, *args)


def test_the_bindings_snapshot_restores_here(user, binding):
    source = fill(user.work / "theirs")
    (source / "run.sh").chmod(0o755)
    binding("snapshot", source, "s.tar.gz")
    user.kern_kernel("restore", "--workspace", "ours", "s.tar.gz")
    assert files_in(user.work / "ours") == FILES
    assert os.access(user.work / "ours/run.sh", os.X_OK)


def test_our_snapshot_restores_in_the_binding_and_in_tar(user, binding):
    record = b'{"kern_snapshot": 1, "image": "x", "machine": "y"}'
    files = {".kern-snapshot.json": record, "z/" + "n" * 200: b"long", "é": b"\0"}
    source = fill(user.work / "ours", files)
    (source / "link").symlink_to("é")
    os.mkfifo(source / "pipe")
    done = user.kern_kernel("snapshot", "--workspace", source, "s.tar.gz")
    assert '"link", "pipe"' in done.stderr
    binding("restore", user.work / "theirs", "s.tar.gz")
    assert files_in(user.work / "theirs") == files
    (user.work / "plain").mkdir()
    user.run("tar", "-xzf", "s.tar.gz", "-C", "plain")
    assert files_in(user.work / "plain") == files


def test_an_archive_by_tar_restores_and_so_does_a_pipe(ordinary_user):
    user = ordinary_user
    user.own(fill(user.work / "a"))
    user.run("tar", "-czf", "s.tar.gz", "-C", "a", ".")
    user.kern_kernel("restore", "--workspace", "b", "s.tar.gz")
    user.run(
        "sh", "-ec", "kern-kernel snapshot --workspace b - | kern-kernel restore --workspace c -"
    )
    assert files_in(user.work / "c") == FILES
    user.run("sh", "-ec", "kern-kernel snapshot --workspace c /dev/stdout | tar -tz run.sh")


def test_a_snapshot_inside_the_workspace_holds_no_earlier_one(user):
    fill(user.work)
    for _ in range(2):
        user.kern_kernel("snapshot", "--workspace", ".", "data/s.tar.gz")
    user.kern_kernel("restore", "--workspace", user.tmp / "copy", "data/s.tar.gz")
    assert files_in(user.tmp / "copy") == FILES


@pytest.mark.parametrize("command", ["snapshot", "restore"])
def test_a_link_that_a_cell_planted_at_the_archives_name_is_refused(user, command):
    outside = write_tar(user.tmp / "private.tar.gz", {"secret": b"secret"})
    before = outside.read_bytes()
    (user.work / "s.tar.gz").symlink_to(outside)
    done = user.kern_kernel(command, "--workspace", ".", "s.tar.gz", status=1)
    assert "leads out of the workspace" in done.stderr
    assert outside.read_bytes() == before
    assert os.listdir(user.work) == ["s.tar.gz"]


def test_failures_lose_nothing(ordinary_user):
    user = ordinary_user
    workspace = user.own(fill(user.work / "ws"))
    user.kern_kernel("snapshot", "--workspace", "ws", "good.tar.gz")
    good = (user.work / "good.tar.gz").read_bytes()

    (workspace / "run.sh").chmod(0)
    done = user.kern_kernel("snapshot", "--workspace", "ws", "good.tar.gz", status=1)
    assert "run.sh: permission denied" in done.stderr
    assert (user.work / "good.tar.gz").read_bytes() == good
    (workspace / "run.sh").chmod(0o644)

    write_tar(user.work / "late.tar.gz", {"run.sh": b"new", "new/f": b"", "data/x": b""})
    (workspace / "data").chmod(0o555)
    done = user.kern_kernel("restore", "--workspace", "ws", "late.tar.gz", status=1)
    assert "data/x: permission denied" in done.stderr
    assert files_in(workspace) == FILES

    write_tar(user.work / "bad.tar.gz", {"a": b"", "../escaped": b""})
    user.kern_kernel("restore", "--workspace", "new/ws", "bad.tar.gz", status=1)
    assert sorted(os.listdir(user.work)) == ["bad.tar.gz", "good.tar.gz", "late.tar.gz", "ws"]


def test_an_interrupted_restore_leaves_nothing(user):
    archive = write_tar(user.tmp / "s.tar.gz", {"big": os.urandom(600_000)}).read_bytes()
    argv = [user.binary, "restore", "--workspace", ".", "-"]
    restore = user.popen(*argv, stdin=subprocess.PIPE, text=False)
    with restore.stdin:
        restore.stdin.write(archive[:400_000])
        restore.stdin.flush()
        wait_for(lambda: files_in(user.work), "the restore to start")
        restore.send_signal(signal.SIGINT)
        assert restore.wait(60) != 0
    assert os.listdir(user.work) == []


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["snapshot", "s.tar.gz"], "--workspace"),
        (["snapshot", "--workspace", "missing", "s.tar.gz"], "no such file"),
        (["restore", "--workspace", "../home", "s.tar.gz"], "home"),
    ],
)
def test_bad_usage(user, args, message):
    write_tar(user.work / "s.tar.gz", {"a": b""})
    assert message in user.kern_kernel(*args, status=2).stderr
