"""What `serve` does around a cell: its spares, the sandbox's warnings and changed files."""

import contextlib
import ctypes
import json
import os
import signal
import struct

import psutil
import pytest

from support import assert_gone, descendants, wait_for
from support.serve import Server, text_of

PLAIN = ("--shell", "plain")


def interpreters(server):
    """Return the Python processes in the server's boxes."""
    found = []
    for process in descendants(server.process.pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.name().startswith("python") and "_kern_shim" in " ".join(process.cmdline()):
                found.append(process)
    return found


def wait_for_spares(server):
    """Return the interpreters of the spare kernel and of the spare box for a run."""
    wait_for(lambda: len(interpreters(server)) == 2, "two spares")
    return interpreters(server)


def test_a_spare_that_has_died_is_not_handed_out(user, engine):
    server = Server(user, *PLAIN, "--engine", engine)
    spares = wait_for_spares(server)
    boxes = descendants(server.process.pid)
    for spare in spares:
        spare.send_signal(signal.SIGKILL)
    assert_gone(boxes)
    wait_for(lambda: not descendants(server.process.pid), "the server to collect the boxes")
    for result in (server.execute(server.start_kernel(), "print(42)"), server.run("print(42)")):
        assert (result["stdout"], result["stderr"], result["state_lost"]) == ("42\n", "", False)
    assert "spare=false" in server.log()


def test_a_run_starts_no_second_box(user, engine):
    server = Server(user, *PLAIN, "--engine", engine)
    wait_for_spares(server)
    cell = {"code": "import os, time; print(os.stat('.').st_ino, flush=True); time.sleep(100)"}
    with server.call("POST", "/api/run?stream=1", json=cell, stream=True) as held:
        lines = held.iter_lines(chunk_size=1)
        workspace = int(json.loads(next(lines))["text"])
        # By the time that its replacement has booted and run a cell, a second box would be there.
        wait_for(lambda: len(interpreters(server)) >= 3, "another spare")
        assert server.run("print(42)")["stdout"] == "42\n"
        folders = []
        for process in interpreters(server):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                folders.append(os.stat(f"/proc/{process.pid}/cwd").st_ino)
        assert folders.count(workspace) == 1


def test_warnings_reach_the_operator_once_and_every_user(user):
    (user.work / ".git").symlink_to(user.tmp)
    server = Server(user, *PLAIN, "--workspace", user.work, "--prewarm", "2")
    warning = "is a symbolic link"
    assert server.log().count(warning) == 1

    for _ in range(2):
        assert server.run("1")["stderr"].count(warning) == 1
    lines = server.call("POST", "/api/run?stream=1", json={"code": "1"}).text.splitlines()
    assert warning in json.loads(lines[0])["text"]
    server.call("POST", "/api/run?stream=1", 400, json={"code": "1", "timeout_s": 1e6})

    kernel = server.start_kernel()
    assert server.execute(kernel, "1")["stderr"].count(warning) == 1
    assert server.execute(kernel, "1")["stderr"] == ""
    with server.connect(server.start_kernel()) as client:
        assert text_of(client.collect(client.execute("1")), "stderr").count(warning) == 1
    assert server.log().count(warning) == 1


@pytest.mark.parametrize("over_http", [False, True])
def test_only_a_cell_that_reports_files_looks_for_them(user, over_http):
    folder = user.work / "folder"
    folder.mkdir()
    server = Server(user, *PLAIN, "--workspace", user.work, "--prewarm", "0")
    kernel = server.start_kernel()
    server.execute(kernel, "1")
    code = "open('folder/made.txt', 'w').write('abc')"
    with watch_opens(folder) as was_opened:
        if over_http:
            files = server.execute(kernel, code)["files"]
            assert [(f["path"], f["change"]) for f in files] == [("folder/made.txt", "created")]
        else:
            with server.connect(kernel) as client:
                client.collect(client.execute(code))
        assert (folder / "made.txt").read_text() == "abc"
        assert was_opened() == over_http


@contextlib.contextmanager
def watch_opens(folder):
    """Yield a function that tells whether anyone has opened the folder itself, as a walk must."""
    libc, in_open, in_isdir = ctypes.CDLL(None), 0x20, 0x40000000
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(folder), in_open) > 0

        def was_opened():
            data = events.read(1 << 16) or b""
            return struct.pack("I", in_open | in_isdir) in data

        yield was_opened
