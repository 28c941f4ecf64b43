"""Plays a case against a kernel, through the stock client."""

import asyncio
import json
import os
import re
import tempfile
import time
import uuid
from pathlib import Path
from typing import IO, Any

import zmq
from case_checks import Exchange, Table, brief, check_expectations, check_protocol, observe, require
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

START_SECONDS, STEP_SECONDS = 120, 30
EXECUTE = {
    "silent": False,
    "store_history": True,
    "user_expressions": {},
    "allow_stdin": True,
    "stop_on_error": True,
}


def deadline(step: Table) -> float:
    """A short deadline is what its step tests. A long one only ends a hang, and allows for load."""
    seconds = step.get("within", STEP_SECONDS)
    return seconds if seconds < 8 else seconds * 3


class Driver:
    """A front end that plays one case against one fresh kernel."""

    def __init__(self, manager: AsyncKernelManager) -> None:
        self.manager = manager
        self.client: Any = None
        self.generation = 0
        self.exchanges: dict[str, Exchange] = {}
        self.faults: list[str] = []
        self.tasks: list[asyncio.Task[None]] = []

    async def connect(self) -> None:
        self.client = self.manager.client()
        # Python's parser accepts NaN and Infinity; a browser's rejects the whole message.
        strict = json.JSONDecoder(
            parse_constant=lambda word: self.faults.append(f"bare {word} in JSON")
        )
        self.client.session.unpack = lambda raw: strict.decode(bytes(raw).decode(errors="replace"))
        self.client.start_channels(hb=False)
        await self.client.wait_for_ready(timeout=START_SECONDS)
        self.tasks = [
            asyncio.create_task(self.listen(c)) for c in ("iopub", "shell", "control", "stdin")
        ]

    async def disconnect(self) -> None:
        for task in self.tasks:
            task.cancel()
        ends = await asyncio.gather(*self.tasks, return_exceptions=True)
        self.faults += [
            f"unreadable message: {end!r}" for end in ends[:4] if isinstance(end, Exception)
        ]
        if self.client:
            self.client.stop_channels()
        self.client, self.tasks = None, []

    async def listen(self, channel: str) -> None:
        while msg := await getattr(self.client, f"{channel}_channel").get_msg():
            if (ex := self.exchanges.get(msg["parent_header"].get("msg_id"))) is None:
                if msg["msg_type"] not in ("status", "iopub_welcome", "kernel_info_reply"):
                    self.faults.append(
                        f"{msg['msg_type']} has no known parent: {brief(msg['content'])}"
                    )
            elif channel == "stdin":
                ex.prompts.append(msg["content"])
                if len(ex.prompts) <= len(answers := ex.step.get("stdin", [])):
                    self.client.input(answers[len(ex.prompts) - 1])
            else:
                (ex.iopub if channel == "iopub" else ex.replies).append(msg)
                ex.idle |= channel == "iopub" and msg["content"].get("execution_state") == "idle"

    def send(self, label: str, step: Table) -> Exchange:
        content = ({**EXECUTE, "code": step["code"]} if "code" in step else {}) | step.get(
            "content", {}
        )
        msg = self.client.session.msg(
            step.get("request", "execute_request"), content, metadata=step.get("metadata")
        )
        msg["msg_id"] = msg["header"]["msg_id"] = (
            uuid.uuid4().hex
        )  # the default ids repeat after a restart
        socket = getattr(self.client, step.get("channel", "shell") + "_channel").socket
        self.client.session.send(
            socket, msg, buffers=[bytes.fromhex(b) for b in step.get("buffers", [])]
        )
        # That send bypasses asyncio, and can use up the wake-up for a reply that has just come.
        socket.get(zmq.EVENTS)
        return self.exchanges.setdefault(msg["msg_id"], Exchange(label, step, msg, self.generation))

    async def follow(self, ex: Exchange) -> None:
        """Wait for the end of an exchange, interrupting it on cue."""
        limit, start, cue = deadline(ex.step), time.monotonic(), 0.0
        delays, replies_due = (
            list(ex.step.get("interrupt_after", [])),
            ex.request["msg_type"].endswith("_request"),
        )
        while not (ex.died or ex.idle and (ex.replies or not replies_due)):
            now = time.monotonic()
            require(
                now - start < limit,
                f"{ex.label}: no {'reply' if ex.idle else 'idle'} within {limit} s",
            )
            if (
                delays
                and not cue
                and (ex.prompts or any(m["msg_type"] == "stream" for m in ex.iopub))
            ):
                cue = now
            if delays and cue and now - cue >= delays[0]:
                del delays[0]
                await self.manager.interrupt_kernel()
            await asyncio.sleep(0.01)
            ex.died = not await self.manager.is_alive()
        await asyncio.sleep(ex.step.get("linger", 0))
        ex.ended = True

    async def interrupt(self) -> None:
        await self.manager.interrupt_kernel()
        await asyncio.sleep(0.5)

    async def restart(self) -> None:
        self.generation += 1
        await self.disconnect()
        await self.manager.restart_kernel()
        await self.connect()

    async def heartbeat(self) -> None:
        with self.manager.connect_hb() as socket:
            await socket.send(b"ping")
            require(await socket.recv() == b"ping", "the heartbeat was not echoed")

    async def play(self, steps: list[Table], cwd: str, env: Table, log: IO[bytes]) -> None:
        await self.manager.start_kernel(cwd=cwd, env=env, stdout=log, stderr=log)
        await self.connect()
        saved: dict[str, str] = {}
        for number, step in enumerate(steps, 1):
            step = json.loads(re.sub(r"@(\w+)@", lambda m: saved.get(m[1], m[0]), json.dumps(step)))
            if action := step.get("action"):
                self.faults.append(stuck := f"step {number}: {action} did not finish")
                await asyncio.wait_for(getattr(self, action)(), deadline(step))
                self.faults.remove(stuck)
                continue
            ex = self.send(f"step {number}", step)
            if not step.get("unchecked"):
                self.tasks.append(asyncio.create_task(self.follow(ex)))
                if step.get("wait", True):
                    await self.tasks[-1]
            if "save" in step:
                saved[step["save"]] = json.dumps(observe(ex)["stdout"].strip())[1:-1]
        await asyncio.gather(*self.tasks[4:])  # all but the four listeners
        # One more round trip shows that the kernel survived, and flushes out stray messages.
        await self.follow(self.send("after the last step", {"request": "kernel_info_request"}))

    def verdict(self) -> str | None:
        counts = [0] * (self.generation + 1)
        for ex in (ex for ex in self.exchanges.values() if ex.ended):
            try:
                check_expectations(ex)
                counts[ex.generation] = 0 if ex.died else check_protocol(ex, counts[ex.generation])
            except (AssertionError, LookupError, TypeError) as error:
                reason = error if isinstance(error, AssertionError) else f"malformed: {error!r}"
                return f"{ex.label}: {reason}"
        return next(iter(self.faults), None)


async def play_case(case: Table, kernel: str, kernels: Path, env: Table) -> str | None:
    """Play a case on a fresh kernel, and return what went wrong, if anything."""
    problem = None
    with tempfile.TemporaryDirectory(dir=env["TMPDIR"]) as base, tempfile.TemporaryFile() as log:
        os.mkdir(cwd := f"{base}/work")
        # Over tcp, kernels that start together can be given the same free port.
        manager = AsyncKernelManager(
            kernel_name=kernel,
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[str(kernels)]),
            connection_file=f"{base}/kernel.json",
            transport="ipc",
            ip=f"{base}/ipc",
        )
        driver = Driver(manager)
        try:
            await driver.play(case["step"], cwd, env, log)
        except AssertionError as error:
            problem = str(error)
        except Exception as error:
            tail = os.pread(log.fileno(), 500, max(0, os.fstat(log.fileno()).st_size - 500))
            problem = f"{error!r}; kernel log: {tail!r}"
        finally:
            await driver.disconnect()
            if manager.has_kernel:
                await manager.shutdown_kernel()  # kills it after a few seconds
    return driver.verdict() or problem
