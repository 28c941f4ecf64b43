"""A kernel's life under the real jupyter_client, on both engines."""

import os
import signal

import pytest
import zmq
from jupyter_client.connect import write_connection_file
from stock_client import PATIENCE, attached, launched

from support import PYTHON, assert_gone, descendants, kernel_ports, wait_for

FAREWELL = "import atexit, pathlib; _ = atexit.register(pathlib.Path('farewell').touch)"
CHILD = "import subprocess; child = subprocess.Popen(['sleep', '300'], start_new_session=True)"
SPIN_IN_C = "print('spinning'); sum(range(10**11))"


@pytest.fixture
def plain(install_kernel, engine):
    return install_kernel("--engine", engine, "--shell", "plain")


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_execute_error_interrupt_restart_and_shutdown(plain, user, transport):
    with launched(plain, transport=transport) as kernel:
        assert kernel.run("kept = 21; print('hello')").text() == "hello\n"
        assert kernel.run("kept / 0").error == "ZeroDivisionError"

        request = kernel.begin("print('looping')\nwhile True: pass")
        kernel.manager.interrupt_kernel()
        assert kernel.finish(request).error == "KeyboardInterrupt"
        assert kernel.run("kept * 2").result == "42"

        kernel.run(FAREWELL)
        before = kernel.processes()
        kernel.manager.restart_kernel()
        # No wait for readiness: the sockets redial, and the cell's output must not be missed.
        after = kernel.run("import os; 'kept' in globals(), os.path.exists('farewell')")
        assert (after.result, after.reply["execution_count"]) == ("(False, True)", 1)
        assert_gone(before)

        processes, process = kernel.processes(), kernel.process
        kernel.manager.shutdown_kernel()
        assert process.wait(PATIENCE) == 0
        assert_gone(processes)
        assert kernel.log() == ""
    assert [path.name for path in user.work.iterdir()] == ["farewell"]


def test_a_timeout_delivers_earlier_prints_and_leaves_no_process(install_kernel, engine):
    with launched(install_kernel("--engine", engine, "--shell", "plain")) as kernel:
        kernel.run(f"{CHILD}; lost = 1; open('kept', 'w').close()")
        box = kernel.processes()[1:]
        outcome = kernel.run("%%kern timeout=1s\nprint('before')\nwhile True: pass")
        assert (outcome.text(), outcome.error) == ("before\n", "SandboxTimeout")
        assert "`%kern allow timeout 2s`" in outcome.reply["evalue"]
        assert_gone(box)
        check = "import os; 'lost' in globals(), os.path.exists('kept')"
        assert kernel.run(check).result == "(False, True)"


def test_sigkill_while_c_code_spins_leaves_no_process(plain):
    with launched(plain) as kernel:
        kernel.begin(f"{CHILD}\n{SPIN_IN_C}")
        processes = kernel.processes()
        assert "sleep" in [process.name() for process in processes]
        kernel.process.kill()
        assert_gone(processes)


def test_sigint_interrupts_and_sigterm_runs_exit_handlers(plain, user):
    with launched(plain) as kernel:
        kernel.run(f"{FAREWELL}; {CHILD}")
        request = kernel.begin("print('looping')\nwhile True: pass")
        os.killpg(kernel.process.pid, signal.SIGINT)
        assert kernel.finish(request).error == "KeyboardInterrupt"

        request = kernel.begin("print('looping')\nwhile True: pass")
        processes = kernel.processes()
        os.killpg(kernel.process.pid, signal.SIGTERM)
        assert kernel.process.wait(PATIENCE) == 0
        assert kernel.finish(request).reply["status"] == "error"
        assert (user.work / "farewell").exists()
        assert_gone(processes)


def test_control_and_heartbeat_answer_while_c_code_spins(plain):
    with launched(plain) as kernel, kernel.manager.connect_hb() as heart:
        kernel.begin(SPIN_IN_C)
        heart.send(b"ping")
        assert heart.poll(PATIENCE * 1000) and heart.recv() == b"ping"
        assert kernel.finish(kernel.client.kernel_info()).reply["implementation"] == "kern-kernel"

        processes = kernel.processes()
        assert kernel.finish(kernel.client.shutdown(), "control").reply["status"] == "ok"
        assert kernel.process.wait(PATIENCE) == 0
        assert_gone(processes)


def test_the_kernel_ends_with_its_launcher(plain, user):
    connection = user.home / "kernel.json"
    launch = (
        "import jupyter_client, sys, time\n"
        "m = jupyter_client.KernelManager(kernel_name=sys.argv[1], connection_file=sys.argv[2])\n"
        "m.start_kernel(); open('launched', 'w').close(); time.sleep(300)"
    )
    launcher = user.popen(PYTHON, "-c", launch, plain, connection)
    wait_for((user.work / "launched").exists)
    with attached(connection) as kernel:
        assert kernel.run(FAREWELL).reply["status"] == "ok"
    processes = descendants(launcher.pid)
    launcher.kill()
    assert_gone(processes)
    assert (user.work / "farewell").exists()


@pytest.mark.parametrize("transport", ["tcp", "ipc"])
def test_a_cell_cannot_reach_the_connection_file_or_the_sockets(each_user, engine, transport):
    key, connection = "the key", each_user.work / "kernel.json"
    ip = "127.0.0.1" if transport == "tcp" else str(each_user.work / "ipc")
    _, info = write_connection_file(
        str(connection), ip=ip, key=key.encode(), transport=transport, **kernel_ports()
    )
    if transport == "ipc":
        family, address = "AF_UNIX", f"ipc-{info['shell_port']}"
    else:
        family, address = "AF_INET", (ip, info["shell_port"])
    flags = ("--engine", engine, "--shell", "plain")
    each_user.popen(each_user.binary, "kernel", "-f", each_user.own(connection).name, *flags)
    with attached(connection) as kernel:
        probe = f"""
import os, socket
for attempt in (
    lambda: open('kernel.json').read(),
    lambda: open({str(connection)!r}).read(),
    lambda: os.link('kernel.json', 'linked') or open('linked').read(),
    lambda: os.rename('kernel.json', 'moved') or open('moved').read(),
    lambda: socket.socket(socket.{family}).connect({address!r}) or 'connected',
):
    try:
        print('got', attempt())
    except OSError as error:
        print('refused', error)
"""
        for directive in ("", "%%kern ephemeral\n"):
            seen = kernel.run(directive + probe).text()
            assert seen.count("\n") == 5 and key not in seen and "connected" not in seen
        assert key in connection.read_text()


def test_two_clients_share_one_kernel(install_kernel):
    with launched(install_kernel("--shell", "plain")) as first:
        with attached(first.manager.connection_file) as second:
            second.wait(None, lambda m: m["msg_type"] == "iopub_welcome")
            request = second.send("print(input())", allow_stdin=True)
            assert second.client.get_stdin_msg(timeout=PATIENCE)["msg_type"] == "input_request"
            second.client.input("from the second")
            assert second.finish(request).text() == "from the second\n"
            shown = first.wait(request, lambda m: m["msg_type"] == "stream")
            assert shown["content"]["text"].startswith("from the second")
            assert not first.client.stdin_channel.msg_ready()


def test_libzmq_keeps_its_connection_when_it_pings(install_kernel):
    with launched(install_kernel("--shell", "plain")) as kernel, zmq.Context() as context:
        with (
            context.socket(zmq.DEALER) as shell,
            shell.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor,
        ):
            shell.linger, shell.heartbeat_ivl, shell.heartbeat_timeout = 0, 10, PATIENCE * 1000
            shell.connect(f"tcp://{kernel.manager.ip}:{kernel.manager.shell_port}")
            cell = {"code": "import time; time.sleep(0.2)"}
            kernel.client.session.send(shell, "execute_request", cell)
            assert shell.poll(PATIENCE * 1000)
            assert kernel.client.session.recv(shell)[1]["content"]["status"] == "ok"
            assert not monitor.poll(0)
        assert kernel.log() == ""
