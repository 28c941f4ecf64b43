"""What people expect of a Python kernel. case_checks.py describes the format of the cases.

A case's tags say what it needs:
  core     only the standard library; it holds in both shells
  plain    the plain shell
  ipython  IPython
  libs     IPython and third-party libraries
  beyond   nothing more: it marks what users want although ipykernel 7.4 does not do it

Each case runs in every set-up that suits it, on one engine, but only half of them on the newest
Python. One of its runs is under --rollback, unless it has only one: half of those are.
FULL_MATRIX=1 runs every set-up on both engines, with and without --rollback.
"""

import itertools
import os
import zlib
from pathlib import Path

import pytest
from case_checks import load_cases

from support import ENGINES, PYTHON, PYTHON_IPYTHON_FLOOR, PYTHON_NEWEST, PYTHON_OLDEST

pytestmark = pytest.mark.xdist_group("python-cases")

# The oldest and the newest Python have no IPython, so `auto` must find its way to `plain`.
SETUPS = {
    "ipython": ({"core", "ipython", "libs"}, ("--python", str(PYTHON), "--shell", "ipython")),
    "oldest": ({"core", "plain"}, ("--python", str(PYTHON_OLDEST))),
    "oldest-ipython": ({"core", "ipython"}, ("--python", str(PYTHON_IPYTHON_FLOOR))),
    "newest": ({"core", "plain"}, ("--python", str(PYTHON_NEWEST), "--shell", "plain")),
}


def variants(case):
    setups = [name for name, (tags, _) in SETUPS.items() if tags & set(case["tags"])]
    setups = [name for name in setups if "oldest" not in name or "since" not in case]
    assert setups, f"{case['name']} has no tag that a set-up runs"
    if os.environ.get("FULL_MATRIX"):
        return list(itertools.product(setups, ENGINES, (False, True)))
    offset = zlib.crc32(case["name"].encode())
    if {"oldest", "newest"} <= set(setups) and offset // 16 % 2:
        setups.remove("newest")
    rolled_back = offset // 2 % max(2, len(setups))
    runs = [(setup, index == rolled_back) for index, setup in enumerate(setups)]
    return [
        (setup, ENGINES[(offset + index) % len(ENGINES)], rollback)
        for index, (setup, rollback) in enumerate(runs)
    ]


RUNS = [
    pytest.param(
        case,
        (*SETUPS[setup][1], "--engine", engine, *["--rollback"] * rollback),
        id="-".join([case["name"], setup, engine, *["rollback"] * rollback]),
    )
    for case in load_cases(Path(__file__).parent / "cases/python")
    for setup, engine, rollback in variants(case)
]


@pytest.mark.parametrize(("case", "flags"), RUNS)
def test_case(case, flags, conform):
    conform(case, flags)
