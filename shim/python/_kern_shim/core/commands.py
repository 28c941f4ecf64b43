"""Runs the shell commands of `!cmd`, for both shells."""

from __future__ import annotations

import codecs
import contextlib
import os
import select
import shutil
import subprocess
import sys
import termios
from collections.abc import Callable
from fcntl import ioctl
from typing import TYPE_CHECKING

from _kern_shim.core import packages
from _kern_shim.core.guard import BUILTINS

if TYPE_CHECKING:
    from _kern_shim.core.state import State

__builtins__ = BUILTINS

_TERMINAL_SIZE = b"".join(side.to_bytes(2, sys.byteorder) for side in (24, 80, 0, 0))
_EXIT_CHECK_MS = 50
_INTERRUPT_GRACE_S = 0.5


def run(
    command: str,
    state: State,
    terminal: bool = False,
    write: Callable[[str], object] | None = None,
) -> int:
    """Run a command with no input, and return its status.

    Its output goes to `write`, or else where `print` goes. With `terminal`, it sees a pty if the
    box has one.
    """
    shell = shutil.which(os.environ.get("SHELL") or "bash") or "/bin/sh"
    direct = not (terminal or write) and sys.stdout is state.output.stdout
    ours, theirs = (None, None) if direct else _channel(terminal)
    try:
        try:
            child = subprocess.Popen([shell, "-c", command], stdout=theirs, stderr=theirs)
        finally:
            if theirs is not None:
                os.close(theirs)
        _follow(child, ours, write or sys.stdout.write)
    finally:
        if ours is not None:
            os.close(ours)
    packages.refresh(command, state)
    return child.returncode


def _channel(terminal: bool) -> tuple[int, int]:
    if terminal:
        with contextlib.suppress(OSError):
            ours, theirs = os.openpty()
            ioctl(theirs, termios.TIOCSWINSZ, _TERMINAL_SIZE)
            return ours, theirs
    return os.pipe()


def _follow(child: subprocess.Popen[bytes], fd: int | None, write: Callable[[str], object]) -> None:
    try:
        if fd is not None:
            _relay(child, fd, write)
        child.wait()
    except BaseException:
        # An interrupt has reached the command too, through the process group.
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_INTERRUPT_GRACE_S)
        child.kill()
        child.wait()
        raise


def _relay(child: subprocess.Popen[bytes], fd: int, write: Callable[[str], object]) -> None:
    """Copy text until the command has ended, even if a child of its holds the channel."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    readable = select.poll()
    readable.register(fd, select.POLLIN)
    while True:
        ended = child.poll() is not None
        if readable.poll(0 if ended else _EXIT_CHECK_MS):
            try:
                data = os.read(fd, 1 << 16)
            except OSError as error:
                if error.errno is None:
                    raise
                data = b""  # how a pty reports its end
            write(decoder.decode(data, final=not data))
            if not data:
                return
        elif ended:
            return
