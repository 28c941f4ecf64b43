"""What people expect of a Node kernel. case_checks.py describes the format of the cases.

A case's tags say what it needs:
  core           any Node
  small          any Node, under --memory 128m
  typescript     a Node that can strip types
  no-typescript  one that cannot

Each case runs on the oldest Node under one engine, and on the newest under the other.
FULL_MATRIX=1 runs both on both.
"""

import os
import zlib
from pathlib import Path

import pytest
from case_checks import load_cases

from support import ENGINES, NODE_FLOOR, NODE_NEWEST

pytestmark = pytest.mark.xdist_group("node-cases")

NODES = {"oldest": (NODE_FLOOR, "typescript"), "newest": (NODE_NEWEST, "no-typescript")}


def runs(case):
    offset = zlib.crc32(case["name"].encode())
    memory = ("--memory", "128m") if "small" in case["tags"] else ()
    for index, (age, (node, unsuited)) in enumerate(NODES.items()):
        if unsuited in case["tags"]:
            continue
        one = [ENGINES[(offset + index) % len(ENGINES)]]
        for engine in ENGINES if os.environ.get("FULL_MATRIX") else one:
            flags = ("--language", "node", "--node", str(node), "--engine", engine, *memory)
            yield pytest.param(case, flags, id=f"{case['name']}-{age}-{engine}")


CASES = load_cases(Path(__file__).parent / "cases/node")


@pytest.mark.parametrize(("case", "flags"), [run for case in CASES for run in runs(case)])
def test_case(case, flags, conform):
    conform(case, flags)
