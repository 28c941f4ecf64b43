"""Input past a limit on size or nesting is refused by name, under caps on memory and CPU time."""

import gzip
import json
import os
import resource
import subprocess
import tarfile

import pytest

MIB = 1 << 20
MEMORY_CAP = 600 * MIB
CPU_SECONDS_CAP = 10


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS_CAP, CPU_SECONDS_CAP))


def capped(user, command, stdin=subprocess.DEVNULL):
    """Return the status, stdout and stderr. Go can slip past RLIMIT_DATA, so check the peak too."""
    (user.work / "fine.py").write_text("print('ran')")
    out, err = user.tmp / "stdout", user.tmp / "stderr"
    with out.open("w") as stdout, err.open("w") as stderr:
        streams = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        process = user.popen(user.binary, *command.split(), preexec_fn=cap, **streams)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert usage.ru_maxrss * 1024 < MEMORY_CAP
    return process.returncode, out.read_text(), err.read_text()


def text(*pieces):
    """A file of these pieces, each a string or a (string, repeats)."""
    runs = [piece if isinstance(piece, tuple) else (piece, 1) for piece in pieces]
    return lambda path: path.write_text("".join(run * repeats for run, repeats in runs))


def sparse(size):
    def make(path):
        with path.open("wb") as file:
            file.truncate(size)

    return make


def notebook(*metadata):
    head = '{"nbformat": 4, "nbformat_minor": 5, "cells": [], "metadata": {"x": '
    return text(head, *metadata, "}}")


def archive(name, size=0, padding=0):
    """One header, which may promise more than follows."""

    def make(path):
        entry = tarfile.TarInfo(name)
        entry.size = size
        with gzip.open(path, "wb", compresslevel=1) as file:
            file.write(entry.tobuf())
            for _ in range(padding // MIB + 1):
                file.write(bytes(MIB))

    return make


ALIASES = "a0: &a0 [x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(30)
)
RUN = "run"
PARAMETERS = "run fine.py -f"
RESTORE = "restore --workspace restored"

FILES = {
    "large.ipynb": (RUN, sparse(512 * MIB + 1), "limit of 512 MiB"),
    "deep.ipynb": (RUN, notebook(("[", MIB), ("]", MIB)), "more than 500 deep"),
    "indented.ipynb": (RUN, notebook(("[", 490), ("0,", MIB), "0", ("]", 490)), "indent"),
    "cells.ipynb": (
        RUN,
        text('{"nbformat": 4, "cells": [', ("{},", 1_000_000), "{}]}"),
        "1000000 cells",
    ),
    "values.ipynb": (RUN, notebook("[", ('{"a":0},', 10_000_000), "0]"), "20000000 JSON values"),
    "cells.py": (RUN, text(("# %%\n1\n", 1_000_001)), "1000000 cells"),
    "large.py": (RUN, sparse(512 * MIB + 1), "limit of 512 MiB"),
    "marker.py": (RUN, text("# %% ", ("{ ", MIB)), "longer than 4 KiB"),
    "large.json": (PARAMETERS, sparse(8 * MIB + 1), "limit of 8 MiB"),
    "large.yaml": (PARAMETERS, text("a: [", ("0,", 3 * MIB), "0]"), "2 MiB for YAML"),
    "aliases.yaml": (PARAMETERS, text(ALIASES), "16 MiB"),
    "deep.yaml": (PARAMETERS, text("a: ", ("[", 100_000), ("]", 100_000)), "90 deep"),
    "deep.json": (PARAMETERS, text('{"a": ', ("[", MIB), ("]", MIB), "}"), "90 deep"),
    "script.py": ("exec", sparse(128 * MIB + 1), "limit of 128 MiB"),
    "connection.json": ("kernel -f", sparse(900 * MIB), "larger than"),
    "large.tar.gz": (RESTORE, archive("a", size=(8 << 30) + 1), "8 GiB"),
    "deep.tar.gz": (RESTORE, archive("d/" * 200 + "a"), "128 deep"),
    "padded.tar.gz": (RESTORE, archive("a", padding=64 * MIB), "limit of 4 MiB"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_refused(user, name):
    command, make, reason = FILES[name]
    make(user.work / name)
    status, stdout, stderr = capped(user, f"{command} {name}")
    assert (status, stdout) == (1 if command == RESTORE else 2, "")
    assert reason in stderr
    assert "not valid" not in stderr and len(stderr) < 500
    assert not list(user.work.glob("restored/*"))


@pytest.mark.parametrize(
    ("command", "following", "reason", "answer"),
    [
        ("repl --json", {"code": "6 * 7"}, "longer than 64 MiB", '"text/plain":"42"'),
        ("mcp", {"jsonrpc": "2.0", "id": 7, "method": "ping"}, "16 MiB", '"id":7,"result"'),
    ],
    ids=["repl", "mcp"],
)
def test_a_line_longer_than_memory_is_skipped(user, command, following, reason, answer):
    with (user.work / "lines").open("w+") as lines:
        lines.write('{"code": "')
        lines.seek(MEMORY_CAP)
        lines.write(f"\n{json.dumps(following)}\n")
        lines.seek(0)
        status, stdout, _ = capped(user, command, lines)
    refusal, reply = stdout.splitlines()
    assert status == 0
    assert reason in refusal
    assert answer in reply


@pytest.mark.parametrize(("command", "limit"), [("exec -", 128), (f"{PARAMETERS} -", 8)])
def test_endless_input_is_refused(user, command, limit):
    with open("/dev/zero") as endless:
        status, _, stderr = capped(user, command, endless)
    assert status == 2
    assert f"limit of {limit} MiB" in stderr
