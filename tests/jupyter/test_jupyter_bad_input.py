"""Each mistake gets a message that names it, and a bad message never stops the kernel."""

import json
import socket
import subprocess

import pytest
from jupyter_client.connect import write_connection_file
from jupyter_client.session import Session
from stock_client import attached, launched

from support import kernel_ports, wait_for


@pytest.fixture
def connection(user):
    path, info = write_connection_file(
        str(user.home / "kernel.json"), ip="127.0.0.1", key=b"k", **kernel_ports()
    )
    return path, info


def test_a_bad_connection_file(user, connection):
    path, info = connection
    assert "give -f FILE" in user.kern_kernel("kernel", status=2).stderr
    assert "no such file" in user.kern_kernel("kernel", "-f", "absent.json", status=2).stderr
    for text, problem in [
        ("{", "not the JSON object"),
        (json.dumps({**info, "shell_port": None}), '"shell_port" is missing'),
        (json.dumps({**info, "curve_secretkey": "k"}), "transport_encryption"),
    ]:
        with open(path, "w") as file:
            file.write(text)
        said = user.kern_kernel("kernel", "-f", path, status=2).stderr
        assert problem in said and path in said


def test_a_port_in_use(user, connection):
    path, info = connection
    with socket.create_server(("127.0.0.1", info["shell_port"])):
        said = user.kern_kernel("kernel", "-f", path, status=1).stderr
    assert "shell_port" in said and "another kernel" in said


def test_a_refused_setting(user, connection):
    done = user.kern_kernel("kernel", "-f", connection[0], "--mount", "/etc:/data", status=2)
    assert "/etc" in done.stderr


def test_a_missing_interpreter_is_logged_and_shown_in_the_cell(install_kernel, user):
    with launched(install_kernel(), ["--python", str(user.home / "absent")]) as kernel:
        wait_for(lambda: "absent" in kernel.log())
        outcome = kernel.run("1")
        assert outcome.error == "SandboxStartupFailed"
        assert "absent" in outcome.reply["evalue"] and "--python" in outcome.reply["evalue"]


def test_a_box_that_cannot_start_is_logged_and_shown_in_the_cell(install_kernel, engine):
    name = install_kernel("--engine", engine, "--setup", "echo no such package >&2; exit 3")
    with launched(name) as kernel:
        wait_for(lambda: "the sandbox did not start" in kernel.log())
        outcome = kernel.run("1")
        assert outcome.error == "SandboxStartupFailed"
        assert "no such package" in outcome.reply["evalue"] + outcome.text("stderr")


def test_arguments_that_a_launcher_appends_are_ignored(install_kernel):
    extra = ["--IPKernelApp.parent_appname=console", "--token", "secret", "script.py"]
    with launched(install_kernel("--shell", "plain"), extra) as kernel:
        assert kernel.run("1 + 1").result == "2"
        assert "--IPKernelApp.parent_appname --token" in kernel.log()
        assert "secret" not in kernel.log()


def test_bad_messages_are_logged_within_bounds_and_never_run(install_kernel, user):
    with launched(install_kernel("--shell", "plain")) as kernel:
        shell = kernel.client.shell_channel.socket
        shell.send_multipart([b"not", b"a message"])
        for _ in range(500):
            Session(key=b"wrong").send(shell, "execute_request", {"code": "open('ran', 'w')"})
        assert kernel.run("1 + 1").result == "2"
        log = kernel.log()
    assert "not a Jupyter message" in log and "wrong signature" in log
    assert log.count("\n") < 100
    assert not (user.work / "ran").exists()


def test_a_closed_stderr_does_not_end_the_kernel(user, connection):
    argv = [user.binary, "kernel", "-f", connection[0], "--shell", "plain"]
    user.popen(*argv, stderr=subprocess.PIPE).stderr.close()
    with attached(connection[0]) as kernel:
        kernel.client.shell_channel.socket.send(b"something to log")
        assert kernel.run("1 + 1").result == "2"
