"""With `expose`, a server in a cell opens from the host."""

import http.client
import socket

import pytest
from willing_person import notebook

from support import free_port, kernel_ports
from support.serve import Server

# The server is a process of its own, which a rollback ends.
SERVE = """
import subprocess, sys
open("page", "w").write({word!r})
argv = [sys.executable, "-u", "-m", "http.server", "--bind", "127.0.0.1", "{port}"]
server = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
assert server.stdout.readline()
"""


def page(port, host="localhost"):
    connection = http.client.HTTPConnection(host, port, timeout=60)
    try:
        connection.request("GET", "/page")
        return connection.getresponse().read().decode()
    finally:
        connection.close()


def test_a_running_server_opens_once_it_is_allowed(install_kernel, engine):
    port = free_port()
    with notebook(install_kernel("--engine", engine), **kernel_ports()) as run:
        assert run(SERVE.format(word="hello", port=port))[0] == "ok"
        with pytest.raises(ConnectionRefusedError):
            page(port)
        assert run(f"%kern allow expose {port}")[0] == "ok"
        assert page(port) == "hello"
        with pytest.raises(ConnectionRefusedError):
            page(port, "127.0.0.2")


def test_the_port_holds_across_restarts_and_rollbacks_with_spares(each_user, engine):
    port = free_port()
    flags = ["--engine", engine, "--prewarm", "2", "--rollback", "--allow", f"expose={port}"]
    server = Server(each_user, *flags)
    server.start_kernel()
    kernel = server.start_kernel()

    def serve(word):
        result = server.execute(kernel, SERVE.format(word=word, port=port))
        assert result["success"], result
        assert page(port) == word

    serve("first")
    server.call("POST", f"/api/kernels/{kernel}/restart")
    with pytest.raises(ConnectionError):
        page(port)
    serve("restarted")
    server.execute(kernel, "import os; os.abort()")
    assert server.execute(kernel, "argv")["success"], "the variables were not rolled back"
    serve("rolled back")


def test_a_port_in_use_is_named(user, engine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        flags = ["--engine", engine, "--allow", f"expose={port}"]
        done = user.kern_kernel("exec", *flags, "-c", "1", status=2)
    assert f"port {port} is in use on this machine" in done.stderr
