"""The only cell of an ephemeral run ends as a script does, and so does a kernel."""

import gzip
import zipfile

import pytest
from shim_host import pack

LEAVES_FILES_OPEN = """
import atexit, gzip, zipfile
text = open("text", "w")
text.write("kept")
hidden = {"gzip": gzip.open("packed.gz", "wt"), "zip": zipfile.ZipFile("packed.zip", "w")}
hidden["gzip"].write("kept")
hidden["zip"].writestr("member", "kept")
atexit.register(text.write, " to the end");
"""


def assert_files_are_whole(folder):
    assert (folder / "text").read_text() == "kept to the end"
    assert gzip.decompress((folder / "packed.gz").read_bytes()) == b"kept"
    assert zipfile.ZipFile(folder / "packed.zip").read("member") == b"kept"


def test_open_files_reach_the_disk_before_done(shim, tmp_path):
    answer = shim.run(LEAVES_FILES_OPEN, last=True)
    assert (answer.done, answer.stderr) == ({}, "")
    assert_files_are_whole(tmp_path)


@pytest.mark.parametrize("how", ["shutdown", "hang up"])
def test_open_files_reach_the_disk_when_a_kernel_ends(plain, tmp_path, how):
    plain.run(LEAVES_FILES_OPEN + "import threading; threading.Timer(600, print).start()")
    if how == "shutdown":
        plain.socket.sendall(pack("shutdown", 0, {}))
    else:
        plain.socket.close()
    assert plain.process.wait(60) == 0
    assert_files_are_whole(tmp_path)


def test_threads_then_exit_handlers_then_finalisers(shim):
    code = """
import atexit, threading
class Guard:
    def __del__(self): print("finaliser")
guard = Guard()
atexit.register(print, "handler")
threading.Timer(0.05, print, ["thread"]).start()
raise ValueError
"""
    answer = shim.run(code, last=True)
    assert answer.stdout == "thread\nhandler\nfinaliser\n"
    assert (answer.error, answer.done["exit_code"]) == ("ValueError", 1)


@pytest.mark.parametrize(
    ("code", "status", "stderr"),
    [("exit()", 0, ""), ("raise SystemExit(137)", 137, ""), ("quit('why')", 1, "why\n")],
)
@pytest.mark.parametrize("setup", ["plain", "ipython"])
def test_system_exit_gives_only_a_status(start_shim, setup, code, status, stderr):
    answer = start_shim(setup).run(code, last=True)
    assert [frame.fields for frame in answer.frames if frame.kind != "fence"] == [
        {"exit_code": status}
    ]
    assert answer.stderr == stderr
