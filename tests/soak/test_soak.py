"""20,000 cells through each transport, with faults at random. SOAK_SEED draws other ones."""

import collections
import os
import random

import psutil
import pytest
from soak_doors import WebSocketDoor, ZeroMQDoor

from support import ENGINES, assert_gone, descendants, wait_for

CELLS, BATCH = 20_000, 40
FAULTS = ["interrupt", "timeout", "restart", "kill", "crash", "drop"]
SLEEP = "import time; time.sleep(60)"


class Soak:
    """Sends requests, and keeps count of every reply and idle that answers each."""

    def __init__(self, door):
        self.door = door
        self.replies = collections.defaultdict(list)
        self.idles = collections.Counter()
        self.printed = collections.defaultdict(str)
        self.started = set()
        self.due = {}  # the number of replies that each request is due
        self.open = []

    def expect(self, request, replies=1):
        if request:
            self.due[request] = replies
            self.open.append(request)
        return request

    def listen(self, until):
        while not until():
            message = self.door.receive()
            request, content = message["parent_header"].get("msg_id"), message["content"]
            if message["type"].endswith("_reply"):
                self.replies[request].append(content.get("ename") or content["status"])
            elif message["type"] == "stream" and content["name"] == "stdout":
                self.printed[request] += content["text"]
            elif message["type"] == "status" and request:
                self.started.add(request)
                self.idles[request] += content["execution_state"] == "idle"

    def settle(self):
        while self.open:
            r = self.open.pop()
            self.listen(lambda r=r: self.idles[r] and len(self.replies[r]) >= self.due[r])

    def interpreter(self):
        return descendants(self.door.process.pid)[-1]

    def batch(self, fault):
        """Run a cell that meets the fault, with ordinary cells waiting behind it."""
        code, want = {
            "interrupt": (f"print('go'); {SLEEP}", "KeyboardInterrupt"),
            "timeout": (f"%%kern timeout=20ms\n{SLEEP}", "SandboxTimeout"),
            "kill": (f"print('go'); {SLEEP}", "SandboxKilled"),
            "crash": ("import ctypes; ctypes.string_at(0)", "InterpreterDied"),
        }.get(fault, ("print('go')", "ok"))
        first = self.expect(self.door.execute(code))
        behind = [self.expect(self.door.execute(f"print({n})")) for n in range(BATCH - 1)]
        if "'go'" in code:
            self.listen(lambda: self.printed[first])
        if fault == "interrupt":
            self.expect(self.door.interrupt())
        elif fault == "kill":
            self.interpreter().kill()
        elif fault == "restart":
            self.expect(self.door.restart())
        elif fault == "drop":
            self.expect(self.door.drop_a_client(), replies=0)
        self.settle()
        if fault != "restart":  # which may end any of them
            assert self.replies[first] == [want]
            assert [self.printed[r] for r in behind] == [f"{n}\n" for n in range(BATCH - 1)]

    def footprint(self):
        self.batch(None)
        host = psutil.Process(self.door.process.pid)
        return host.num_fds(), len(descendants(host.pid)), host.memory_info().rss >> 20


@pytest.mark.parametrize(("door", "engine"), [(ZeroMQDoor, "kern"), (WebSocketDoor, "builtin")])
def test_every_request_gets_one_reply_and_one_idle(user, door, engine):
    seed = int(os.environ.get("SOAK_SEED", "1"))
    chance, soak = random.Random(seed), Soak(door(user, ["--shell", "plain", "--engine", engine]))
    for fault in FAULTS * 3:
        soak.batch(fault)
    descriptors, processes, memory = soak.footprint()

    faults = chance.choices([*FAULTS, None], [1] * len(FAULTS) + [6], k=CELLS // BATCH)
    for fault in faults:
        soak.batch(fault)

    def nothing_leaked():
        now = soak.footprint()
        return now if now[0] <= descriptors and now[1] <= processes else None

    after = wait_for(nothing_leaked, f"{descriptors} descriptors and {processes} processes")
    assert after[2] < memory + 24
    assert set(soak.idles.values()) == {1} and soak.idles.keys() == soak.due.keys()
    assert {request: len(soak.replies[request]) for request in soak.due} == soak.due
    print(f"\nseed {seed}: {len(soak.due)} requests, {dict(collections.Counter(faults))}")
    print(f"descriptors, processes, MiB: {descriptors, processes, memory}, then {after}")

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
