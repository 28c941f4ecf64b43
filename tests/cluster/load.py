"""A steady load that remembers what it was told, so that the service can be held to it."""

import collections
import itertools
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import requests
from release import PATIENCE, Client

import kern_kernel
from support import wait_for
from support.serve import Sandbox

PAUSE = 0.5
NEW_SANDBOXES = 300


class Load:
    """Every cell appends its number to its sandbox's file `ran`. What may be retried is sent
    again as it was, so a refusal that was untrue shows as a number that is there twice.
    """

    def __init__(self, service: Client) -> None:
        self.service = service
        self.files: dict[str, dict[str, bytes]] = collections.defaultdict(dict)  # acknowledged
        self.answered: dict[str, list[str]] = collections.defaultdict(list)  # cells
        self.retried: list[str] = []  # the reasons
        self.doubtful: list[str] = []  # neither answered, nor said to be safe to send again
        self._numbers = itertools.count()
        self._stop = threading.Event()
        clients = [self._over_http(f"quick-{n}", 0) for n in range(2)]
        clients += [self._over_http(f"slow-{n}", 4) for n in range(2)]
        clients += [self._with_library("library"), self._creating()]
        self._rounds: list[int] = []
        self._running: list[Future[None]] = []
        self._pool = ThreadPoolExecutor(16)
        for client in clients:
            self._add(client)

    @property
    def clients(self) -> int:
        return len(self._running)

    def run_cells_in(self, sandbox: str) -> None:
        """Add a client for a sandbox that is there."""
        self._add(self._over_http(sandbox, 2))

    def _add(self, step: Callable[[], None]) -> None:
        self._rounds.append(0)
        self._running.append(self._pool.submit(self._repeat, self.clients, step))

    def _repeat(self, index: int, step: Callable[[], None]) -> None:
        while not self._stop.wait(PAUSE):
            step()
            self._rounds[index] += 1

    def _ask(self, method: str, path: str, **options: Any) -> requests.Response | None:
        """Return an answer below 300, or None."""
        url, deadline = self.service.url + "/api/sandboxes/" + path, time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            try:
                answer = self.service.as_user(self.service.token).http.request(
                    method, url, timeout=PATIENCE, **options
                )
            except requests.RequestException as error:
                return self.doubtful.append(f"{method} {path}: {error!r}")
            if answer.ok:
                return answer
            if "Retry-After" not in answer.headers:
                return self.doubtful.append(f"{method} {path}: {answer.status_code} {answer.text}")
            self.retried.append(answer.json()["reason"])
            time.sleep(int(answer.headers["Retry-After"]))
        raise TimeoutError(f"{method} {path} was refused for {PATIENCE} s: {answer.text}")

    def _upload(self, sandbox: str) -> None:
        name = f"file-{next(self._numbers)}"
        content = name.encode() * 500
        if self._ask("PUT", f"{sandbox}/files/{name}", data=content):
            self.files[sandbox][name] = content

    def _cell(self, seconds: int) -> tuple[str, str]:
        number = str(next(self._numbers))
        code = f"with open('ran', 'a') as ran: print({number}, file=ran)\n"
        return number, code + f"import time; time.sleep({seconds})"

    def _over_http(self, sandbox: str, seconds: int) -> Callable[[], None]:
        self._ask("PUT", sandbox, json={"shell": "plain"})

        def step() -> None:
            self._upload(sandbox)
            number, code = self._cell(seconds)
            answer = self._ask("POST", f"{sandbox}/execute", json={"code": code})
            if answer and answer.json()["success"]:
                self.answered[sandbox].append(number)
            elif answer:
                self.doubtful.append(f"cell {number} in {sandbox}: {answer.text}")

        return step

    def _with_library(self, sandbox: str) -> Callable[[], None]:
        """The library keeps a WebSocket open, and does its own retrying."""
        self.service.sandbox(sandbox, shell="plain")
        where = {"url": self.service.url, "token": self.service.token}
        self._box = kern_kernel.Sandbox(name=sandbox, **where).__enter__()
        kernel = self._box.kernel().__enter__()

        def step() -> None:
            number, code = self._cell(1)
            try:
                result = kernel.run_code(code)
            except kern_kernel.SandboxError as error:
                return self.doubtful.append(f"cell {number} in {sandbox}: {error}")
            if not result:
                return self.doubtful.append(f"cell {number} in {sandbox}: {result}")
            self.answered[sandbox].append(number)

        return step

    def _creating(self) -> Callable[[], None]:
        names = itertools.cycle(f"new-{n}" for n in range(NEW_SANDBOXES))

        def step() -> None:
            name = next(names)
            if self._ask("PUT", name, json={"shell": "plain"}):
                self._upload(name)
            time.sleep(2 * PAUSE)

        return step

    def await_progress(self) -> None:
        """Return once every client has made a whole round from now."""
        wanted = [rounds + 2 for rounds in self._rounds]

        def made() -> bool:
            for client in self._running:
                if client.done():
                    client.result()
            return all(now >= then for now, then in zip(self._rounds, wanted, strict=True))

        wait_for(made, "a round of every client", PATIENCE, interval=0.5)

    def stop(self) -> None:
        self._stop.set()
        self._pool.shutdown()
        self._box.__exit__(None, None, None)

    def check(self) -> str:
        """Fail unless every acknowledged file is there, and every cell ran at most once."""
        for sandbox, files in self.files.items():
            for name, content in files.items():
                assert Sandbox(self.service, sandbox).get(name) == content, (sandbox, name)
        for sandbox, answered in self.answered.items():
            ran = collections.Counter(Sandbox(self.service, sandbox).get("ran").decode().split())
            assert set(ran.values()) == {1}, f"in {sandbox}, cells ran twice: {ran.most_common(3)}"
            assert ran.keys() >= set(answered), f"in {sandbox}, what a cell wrote is lost"
        files, cells = (sum(map(len, each.values())) for each in (self.files, self.answered))
        retried = dict(collections.Counter(self.retried))
        return f"{files} files, {cells} cells; retried: {retried}; in doubt: {len(self.doubtful)}"
