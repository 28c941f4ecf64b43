"""Waiting for processes, and checking that the ones a test started have ended."""

import collections
import contextlib
import socket
import subprocess
import time

import psutil


def wait_for(condition, what="the condition", timeout=60, interval=0.02):
    """Return the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(interval)
    return value


def descendants(pid):
    """Return every process below pid, boxes included. Take it while they run, for assert_gone."""
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.NoSuchProcess:
        return []


def _running(processes):
    left = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                left.append(process)
    return left


def _kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def assert_gone(processes, timeout=20):
    """Fail unless all these processes end. Any that stay are killed."""
    assert processes, "no process to check"
    try:
        wait_for(lambda: not _running(processes), timeout=timeout)
    except AssertionError:
        left = _running(processes)
        message = f"still running: {left}"
        _kill(left)
        raise AssertionError(message) from None


def stop(process, timeout=20):
    """End a Popen and all that it started: ask, wait, then kill."""
    if process.poll() is not None:
        return
    below = descendants(process.pid)
    process.terminate()
    try:
        process.wait(timeout)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    _kill(below)


_held_ports = collections.deque()


def free_port():
    """Return a loopback port that the system gives to nobody else, for the next 100 calls.

    It stays bound, but does not listen. A server can take it with SO_REUSEADDR, as is usual.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _held_ports.append(holder)
    if len(_held_ports) > 100:
        _held_ports.popleft().close()
    return holder.getsockname()[1]


def kernel_ports():
    """Return ports for jupyter_client, whose own can be taken before the kernel starts."""
    return {f"{name}_port": free_port() for name in ("shell", "iopub", "stdin", "control", "hb")}
