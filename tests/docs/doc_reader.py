"""A reader who follows one page from top to bottom, in a fresh copy of the checkout."""

import contextlib
import functools
import json
import re
import shutil
import subprocess
from pathlib import Path

import requests
from doc_checks import (
    check_comments,
    check_output,
    check_servers_return,
    check_stays_inside,
    check_without_running,
)
from doc_pages import Block
from jupyter_client import BlockingKernelClient, KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from support import (
    NODE_NEWEST,
    PYTHON,
    PYTHON_OLDEST,
    ROOT,
    TOOLS,
    User,
    free_port,
    kernel_ports,
    wait_for,
)
from support.mcp import serve

PYTHONS = {"": PYTHON, "oldest": PYTHON_OLDEST, "agents": TOOLS / "agents/bin/python"}
KERNELS = {"python": "kern-python", "js": "kern-node", "bash": "kern-bash"}
DEFAULT_ADDRESS = "127.0.0.1:8888"

# Both loops read the name of a file, run it, and answer with a line. A failure ends them.
BASH_LOOP = """
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
set -eo pipefail
while read -r __block; do
  source "$__block" </dev/null >"$__block.out" 2>&1
  { pwd; env -0; } >"${__block%/*}/shell-state"
  echo
done
"""
PYTHON_LOOP = """
def loop():
    import os, sys
    answers = os.dup(1)
    for path in map(str.strip, sys.stdin):
        with open(path + ".out", "w") as out, open(path) as source:
            os.dup2(out.fileno(), 1), os.dup2(out.fileno(), 2)
            exec(compile(source.read(), path, "exec"), globals())
        os.write(answers, b"\\n")
loop()
"""


@functools.cache
def go_settings() -> dict[str, str]:
    """The developer's toolchain and caches, used as `make build` does, to compile little."""
    found = subprocess.check_output(
        ["go", "env", "-json", "GOROOT", "GOCACHE", "GOMODCACHE"], cwd=ROOT
    )
    return {**json.loads(found), "GOFLAGS": "-trimpath", "CGO_ENABLED": "0", "GOPROXY": "off"}


class Reader(contextlib.ExitStack):
    def __init__(self, user: User, programs: Path) -> None:
        super().__init__()
        self.user, self.programs = user, programs
        self.port = functools.cache(lambda _: free_port())
        self.loops: dict[str, subprocess.Popen] = {}
        self.kernels: dict[str, BlockingKernelClient] = {}
        self.output = ""

        generated = shutil.ignore_patterns(".*", "node_modules", "bin", "dist", "__pycache__")
        shutil.copytree(ROOT, user.work, ignore=generated, symlinks=True, dirs_exist_ok=True)
        (user.work / "node_modules").mkdir()
        (user.work / "node_modules/kern-kernel").symlink_to(user.work / "clients/node")
        (user.home / ".curlrc").write_text("fail-with-body\n")
        go = go_settings()
        user.env |= go | {
            "PATH": f"{programs}:{user.env['PATH']}:{go['GOROOT']}/bin",
            "PYTHONPATH": str(ROOT / "clients/python"),
            "KERN_KERNEL_LISTEN": self.with_free_ports(DEFAULT_ADDRESS),
            "KERN_ROUTER_LISTEN": self.with_free_ports(DEFAULT_ADDRESS),
        }

    def with_free_ports(self, text: str) -> str:
        return re.sub(r"(?<=[\w\]]:)8\d{3}\b", lambda port: str(self.port(port[0])), text)

    def follow(self, blocks: list[Block]) -> None:
        for number, block in enumerate(blocks):
            try:
                self.take(block, blocks[number + 1 :])
            except Exception as error:
                raise AssertionError(f"{block}: {error}") from error

    def take(self, block: Block, later: list[Block]) -> None:
        marks, code = block.marks, self.with_free_ports(block.runnable())
        if block.left_out or marks.keys() & {"not run", "run by", "file"}:
            check_without_running(block, self.programs)
        if "not run" in marks:
            return
        if "run by" in marks:
            assert block.page in (ROOT / marks["run by"]).read_text(), "that test does not read it"
        elif "file" in marks:
            assert later, "no later block uses this file"
            (self.user.work / marks["file"]).write_text(code)
        elif "output" in marks:
            check_output(block.language, code, self.output)
        else:
            check_stays_inside(block)
            check_servers_return(block)
            succeeded, self.output = self.run(block, code)
            # An HTTP or JSON client exits with 0 when its cell fails.
            succeeded &= '"success":false' not in self.output
            assert succeeded != ("fails" in marks), f"{succeeded=}:\n{self.output}"
            check_comments(code, self.output)

    def run(self, block: Block, code: str) -> tuple[bool, str]:
        """Return whether the block succeeded, and what it printed."""
        if "cell" in block.marks:
            name = block.marks["cell"] or KERNELS[block.language]
            return self.run_cell(name, code, block.marks.get("answer"))
        if "mcp" in block.marks:
            return self.run_mcp(json.loads(code))

        file = self.user.base / f"line{block.line}.{block.language}"
        file.write_text(code)
        match block.language:
            case "sh":
                result = self.run_in_loop(file, "bash", "-c", BASH_LOOP)
                if result[0]:
                    self.wait_for_servers(code, file)
                return result
            case "python":
                python = PYTHONS[block.marks.get("python", "")]
                return self.run_in_loop(file, python, "-u", "-c", PYTHON_LOOP)
            case "js":
                return self.run_program(NODE_NEWEST, "--input-type=module", input=code)
            case "go":
                return self.run_program("go", "run", shutil.copy(file, self.user.work))
        raise AssertionError(f"a {block.language} block cannot run, so it needs a mark")

    def place(self) -> dict:
        """Return the folder and the variables that the shell's blocks have left."""
        state = self.user.base / "shell-state"
        if not state.exists():
            return {"cwd": self.user.work, "env": self.user.env}
        folder, variables = state.read_text().split("\n", 1)
        pairs = (pair.split("=", 1) for pair in variables.split("\0") if pair)
        return {"cwd": folder, "env": dict(pairs)}

    def run_program(self, *argv: str | Path, **options: str) -> tuple[bool, str]:
        done = self.user.run(*argv, status=None, **self.place(), **options)
        return done.returncode == 0, done.stdout + done.stderr

    def run_in_loop(self, file: Path, program: str | Path, *args: str) -> tuple[bool, str]:
        if str(program) not in self.loops:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.loops[str(program)] = self.user.popen(program, *args, **self.place(), **pipes)
        loop = self.loops[str(program)]
        if program != "bash":
            # A Python that is already running takes up what the shell has exported since.
            update = f"__import__('os').environ.update({self.place()['env']!r}); "
            file.write_text(f"{update}\n{file.read_text()}")
        print(file, file=loop.stdin, flush=True)
        succeeded = bool(loop.stdout.readline())
        if not succeeded:
            self.loops.pop(str(program)).wait()
        return succeeded, Path(f"{file}.out").read_text()

    def wait_for_servers(self, code: str, file: Path) -> None:
        http = self.enter_context(requests.Session())
        http.trust_env = False

        def answers(address: str) -> bool:
            with contextlib.suppress(requests.ConnectionError):
                return http.get(f"http://{address}/healthz", timeout=60).ok
            return False

        for command in re.findall(r"^(.*) &(?: +#.*)?$", code.replace("\\\n", " "), re.M):
            given = re.search(r"--listen[ =](\S+)", command)
            address = given[1] if given else self.user.env["KERN_KERNEL_LISTEN"]
            try:
                wait_for(functools.partial(answers, address), command)
            except AssertionError as error:
                raise AssertionError(f"{error}:\n{Path(f'{file}.out').read_text()}") from None

    def run_mcp(self, configuration: dict) -> tuple[bool, str]:
        [[entry]] = (servers.values() for servers in configuration.values())
        assert (entry["command"], entry["args"][0]) == ("kern-kernel", "mcp")
        with serve(self.user, *entry["args"][1:]) as server:
            answer = server.run("6 * 7")
        return answer == "42", answer

    def kernel(self, name: str) -> BlockingKernelClient:
        if name not in self.kernels:
            folder = self.user.jupyter_data / "kernels"
            if not (folder / name).exists():
                self.user.kern_kernel("install")
            specs = KernelSpecManager(kernel_dirs=[str(folder)])
            manager = KernelManager(
                kernel_name=name, kernel_spec_manager=specs, cache_ports=False, **kernel_ports()
            )
            manager.start_kernel(**self.place())
            self.callback(manager.shutdown_kernel)
            client = self.kernels[name] = manager.client()
            client.start_channels()
            self.callback(client.stop_channels)
            client.wait_for_ready(60)
        return self.kernels[name]

    def run_cell(self, name: str, code: str, answer: str | None) -> tuple[bool, str]:
        client, texts, prompts = self.kernel(name), [], []

        def show(message: dict) -> None:
            content = message["content"]
            texts.append(content.get("text") or content.get("data", {}).get("text/plain", ""))
            texts.extend(content.get("traceback", []))

        def ask(message: dict) -> None:
            prompts.append(message)
            client.input(answer)

        reply = client.execute_interactive(
            code, allow_stdin=bool(answer), output_hook=show, stdin_hook=ask, timeout=120
        )
        assert len(prompts) == bool(answer), f"it asked {len(prompts)} questions"
        return reply["content"]["status"] == "ok", "".join(texts)
