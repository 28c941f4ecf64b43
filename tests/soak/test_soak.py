"""Cells through each transport, with faults, grants and rollbacks at random.

SOAK_CELLS says how many go through each, and SOAK_BATCH how many are sent at once. Half of the
batches meet an event, and SOAK_SEED draws other ones.
"""

import collections
import dataclasses
import os
import random

import psutil
import pytest
from soak_doors import WebSocketDoor, ZeroMQDoor

from support import ENGINES, assert_gone, descendants, wait_for

CELLS = int(os.environ.get("SOAK_CELLS", "4000"))
BATCH = int(os.environ.get("SOAK_BATCH", "40"))
EVENTS = ["interrupt", "timeout", "restart", "kill", "crash", "drop", "rollback", "grant"]
SLEEP = "import time; time.sleep(60)"


@dataclasses.dataclass
class Request:
    replies_due: int
    replies: list = dataclasses.field(default_factory=list)
    idles: int = 0
    printed: str = ""


class Soak:
    """Sends requests, and fails on a reply or an idle that was not due."""

    def __init__(self, user, door):
        self.user, self.door = user, door
        self.open = {}
        self.sent = 0

    def expect(self, request, replies=1):
        if request:
            self.sent += 1
            return self.open.setdefault(request, Request(replies))

    def execute(self, code):
        return self.expect(self.door.execute(code))

    def listen(self, until):
        while not until():
            message = self.door.receive()
            parent, content = message["parent_header"].get("msg_id"), message["content"]
            if message["type"].endswith("_reply"):
                self.open[parent].replies.append(content.get("ename") or content["status"])
            elif message["type"] == "stream" and content["name"] == "stdout":
                self.open[parent].printed += content["text"]
            elif message["type"] == "input_request":
                self.door.answer("always")
            elif parent and content.get("execution_state") == "idle":
                self.open[parent].idles += 1

    def settle(self):
        for r in self.open.values():
            self.listen(lambda r=r: r.idles and len(r.replies) >= r.replies_due)
        assert all((r.idles, len(r.replies)) == (1, r.replies_due) for r in self.open.values())
        self.open.clear()

    def batch(self, event):
        """Run cells that meet the event, with ordinary cells waiting behind them."""
        data = self.user.base / f"data-{self.sent}"
        if event == "grant":
            data.write_text("go")
        allowed = ("ok", "ok") if self.door.can_grant else ("UsageError", "FileNotFoundError")
        steps = {
            "interrupt": {f"print('go'); {SLEEP}": "KeyboardInterrupt"},
            "timeout": {f"%%kern timeout=20ms\n{SLEEP}": "SandboxTimeout"},
            "kill": {f"print('go'); {SLEEP}": "SandboxKilled"},
            "crash": {"import ctypes; ctypes.string_at(0)": "InterpreterDied"},
            "rollback": {
                "kept = 1\n%kern checkpoint soak": "ok",
                "kept = 2": "ok",
                "%kern rollback soak\nassert kept == 1\n%kern forget soak": "ok",
            },
            "grant": {
                f"%kern allow read {data}": allowed[0],
                f"open('{data}').close()": allowed[1],
            },
        }.get(event, {"print('go')": "ok"})
        first = [self.execute(code) for code in steps]
        behind = [self.execute(f"print({n})") for n in range(BATCH - len(first))]
        if "'go'" in next(iter(steps)):
            self.listen(lambda: first[0].printed)
        if event == "interrupt":
            self.expect(self.door.interrupt())
        elif event == "kill":
            descendants(self.door.process.pid)[-1].kill()
        elif event == "restart":
            self.expect(self.door.restart())
        elif event == "drop":
            self.expect(self.door.drop_a_client(), replies=0)
        self.settle()
        if event == "grant" and self.door.can_grant:  # the next restart drops it
            self.user.kern_kernel("allow", "--revoke", "read", data)
        if event != "restart":  # which may end any of them
            assert [r.replies for r in first] == [[want] for want in steps.values()]
            assert [r.printed for r in behind] == [f"{n}\n" for n in range(len(behind))]

    def footprint(self):
        """Return the host's descriptors, processes and MiB, with no grant in force.

        They are counted during a cell, since a rollback's copy is replaced between cells.
        """
        self.batch("restart")
        self.batch(None)
        running = self.execute(f"print('go'); {SLEEP}")
        self.listen(lambda: running.printed)
        host = psutil.Process(self.door.process.pid)
        counts = host.num_fds(), len(descendants(host.pid)), host.memory_info().rss >> 20
        self.expect(self.door.interrupt())
        self.settle()
        return counts


@pytest.mark.timeout(300 + CELLS // 50)
@pytest.mark.parametrize(
    ("door", "engine", "rollback"),
    [(ZeroMQDoor, "kern", False), (WebSocketDoor, "builtin", False), (ZeroMQDoor, "builtin", True)],
)
@pytest.mark.slow
def test_every_request_gets_one_reply_and_one_idle(user, door, engine, rollback):
    seed = int(os.environ.get("SOAK_SEED", "1"))
    flags = ["--shell", "plain", "--engine", engine, f"--rollback={rollback}"]
    chance, soak = random.Random(seed), Soak(user, door(user, flags))
    # Under --rollback each cell costs a fork, and the last process may be a frozen copy.
    kinds = [event for event in EVENTS if not (rollback and event == "kill")]
    batches = CELLS // BATCH // (20 if rollback else 1)
    for event in kinds * 2:
        soak.batch(event)
    # Work in the background makes one count a little high or low.
    descriptors, processes, memory = map(max, *(soak.footprint() for _ in range(3)))

    def nothing_leaked():
        now = soak.footprint()
        return now if now[0] <= descriptors and now[1] <= processes else None

    events = chance.choices([*kinds, None], [1] * len(kinds) + [len(kinds)], k=batches)
    print(f"\ndescriptors, processes, MiB: {descriptors, processes, memory}")
    for done, event in enumerate(events, 1):
        soak.batch(event)
        if done % 500 == 0 or done == batches:
            after = wait_for(nothing_leaked, f"{descriptors} descriptors and {processes} processes")
            print(f"after {soak.sent} requests: {after}")
            assert after[2] < memory + 24
    print(f"seed {seed}: {dict(collections.Counter(events))}")

    boxes = descendants(soak.door.process.pid)
    soak.door.close()
    soak.door.process.terminate()
    soak.door.process.wait(60)
    assert_gone(boxes)


def files_under(folder):
    return {path.name for path in folder.rglob("*") if not path.is_dir()}


@pytest.mark.parametrize("engine", ENGINES)
def test_what_a_killed_host_leaves_is_cleared_at_the_next_start(user, engine):
    """The user's own workspace sits in the temporary folder too, and must stay."""
    own, command = user.tmp / "own", [user.binary, "exec", "--engine", engine]
    for name, flags in {"temporary": [], "precious": ["--workspace", own]}.items():
        code = f"open({name!r}, 'w').close(); {SLEEP}"
        host = user.popen(*command, *flags, "-c", code)
        wait_for(lambda name=name: name in files_under(user.tmp), name)
        boxes = descendants(host.pid)
        host.kill()
        host.wait()
        assert_gone(boxes)
        assert name in files_under(user.tmp)
        user.run(*command, "-c", "1")
    assert files_under(user.tmp) & {"temporary", "precious"} == {"precious"}
    assert not list(user.tmp.glob("kern-kernel-*/scratch/*"))
