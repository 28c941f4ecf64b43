"""The private server: who can reach it, and how it ends."""

import http.client
import os
import shutil
import signal
import socket
import subprocess
import threading

import psutil
import pytest

from kern_kernel import MountRefused, Sandbox, SandboxError
from support import ROOT, assert_gone, descendants, wait_for

pytestmark = pytest.mark.xdist_group("library-private")

CALLER = """
import os, sys, threading, kern_kernel
box = kern_kernel.Sandbox()
opener = threading.Thread(target=box.__enter__)
opener.start(); opener.join()
with box.kernel() as kernel:
    try:
        kernel.run_code("import time; x = 6; print('running'); time.sleep(60)",
                        on_stdout=lambda data: os.write(1, data))
    except KeyboardInterrupt:
        print(kernel.run_code("x * 7").for_model(), flush=True)
    if os.fork() == 0:
        print(kernel.run_code("x").for_model(), os.getpid(), flush=True)
    sys.stdin.read()
"""


def scratch_of(user):
    return list(user.tmp.glob("kern-kernel-*/scratch/*"))


def test_it_outlives_ctrl_c_and_its_thread_and_dies_with_its_caller(ordinary_user, engine):
    user = ordinary_user
    user.own(shutil.copytree(ROOT / "clients/python/kern_kernel", user.work / "kern_kernel"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = {"KERN_KERNEL_ENGINE": engine}
    caller = user.popen(user.python, "-c", CALLER, env=env, start_new_session=True, **pipes)
    with caller.stdin:
        assert caller.stdout.readline() == "running\n"
        os.killpg(caller.pid, signal.SIGINT)
        assert caller.stdout.readline() == "42\n"
        value, fork = caller.stdout.readline().split()
        assert value == "6" and scratch_of(user)
        ours = [process for process in descendants(caller.pid) if process.pid != int(fork)]
        fork = psutil.Process(int(fork))
        caller.kill()
        assert_gone(ours)
        assert fork.is_running() and not scratch_of(user)
    assert_gone([fork])


def test_a_forks_exit_and_a_forgotten_with_are_harmless(user):
    script = """
import os, sys, kern_kernel
box = kern_kernel.Sandbox().__enter__()
with box.kernel() as kernel:
    kernel.run_code("x = 42")
    if os.fork() == 0:
        sys.exit()
    os.wait()
    print(kernel.run_code("x").for_model())
"""
    long = user.base / ("long" * 30)  # too long for a socket's address
    long.mkdir()
    env = {"PYTHONPATH": ROOT / "clients/python", "TMPDIR": long}
    done = user.run(user.python, "-W", "error", "-c", script, env=env)
    assert (done.stdout, done.stderr) == ("42\n", "")
    assert not list(long.glob("kern-kernel-*/scratch/*"))


def test_nobody_else_can_reach_it(module_user, monkeypatch):
    monkeypatch.setenv("KERN_KERNEL_ENV", "WIDENED=1")
    with Sandbox(network=True, env={"SECRET": "hunter2"}) as box:
        [path] = module_user.tmp.glob("kern-kernel-*/scratch/*/private/socket")
        [server] = psutil.Process().children()
        assert server.cmdline()[1:] == ["private"] and "hunter2" not in repr(box)
        assert not server.net_connections("inet")
        assert path.parent.stat().st_mode & 0o077 == 0
        code = f"import os; os.path.exists('{path}'), 'WIDENED' in os.environ"
        assert box.run_code(code).for_model() == "(False, False)"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            assert box.run_code(
                f"import socket; socket.create_connection({listener.getsockname()})"
            )
        with pytest.raises(MountRefused):
            Sandbox(mounts={module_user.tmp: "/host"})

        connection = http.client.HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(str(path))
            connection.request("GET", "/api/sandboxes")
            with connection.getresponse() as response:
                assert response.status == 403


def test_leaving_ends_a_call_under_way_and_the_sandbox_opens_again():
    box, begun, errors = Sandbox(memory_mb=None, pids=None, rollback=True), threading.Event(), []

    def run():
        with pytest.raises(SandboxError) as raised:
            box.run_code("print(1); import time; time.sleep(60)", on_stdout=lambda _: begun.set())
        errors.append(raised.value)

    with box:
        thread = threading.Thread(target=run)
        thread.start()
        assert begun.wait(60)
    thread.join()
    assert "closed" in str(errors[0])
    with box, box.kernel() as kernel:
        kernel.run_code("x = 42")
        assert kernel.run_code("while True: pass", timeout_s=0.1).fault and not kernel.ended
        assert kernel.run_code("x").for_model() == "42"
    wait_for(lambda: not psutil.Process().children(), "the server's end")


def test_what_keeps_it_from_starting_is_said(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    for options, error, message in (
        ({"workspace": tmp_path / "file"}, SandboxError, "^workspace must be a folder"),
        ({"workspace": tmp_path / ".ssh/new"}, MountRefused, "^workspace .* credentials"),
        ({"python": "/no/python"}, SandboxError, "/no/python"),
        ({"token": "t"}, SandboxError, "^token .* url"),
    ):
        with pytest.raises(error, match=message):
            Sandbox(**options).__enter__()
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
    monkeypatch.setenv("KERN_KERNEL_BIN", "/no/kern-kernel")
    with pytest.raises(SandboxError, match="/no/kern-kernel cannot be started"):
        Sandbox().__enter__()
