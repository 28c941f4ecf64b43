"""Install the pinned tools that tests and linters need into .tools, inside the checkout.

Usage: python3 scripts/tools.py [NAME...]

With no name, it installs all that `make test` and `make lint` use. A tool whose pins have not
changed is left alone.
"""

from __future__ import annotations

import asyncio
import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLS = (ROOT / ".tools").resolve()
INSTALLERS = TOOLS / "installers"
NPM_FILES = [ROOT / "package.json", ROOT / "package-lock.json"]
RELEASES = ROOT / "tests" / "promises" / "releases.txt"

APIDIFF_PIN = "golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f"
# As in `make build`, so that Go compiles each package once.
GO_BUILD = {"CGO_ENABLED": "0", "GOFLAGS": "-trimpath -buildvcs=false"}

# Python 3.9 gets the last py-rattler that runs on it.
INSTALLER_PINS = ["py-rattler<=0.30.0", "uv==0.13.15"]

CONDA_PINS = {
    "python-oldest": ["python=3.9.23"],
    "python-newest": ["python=3.15.1", "numpy=2.5.4"],
    # A data scientist's conda environment, in which ipykernel runs too.
    "python-conda": ["python=3.11.17", "ipykernel=7.4.0", "python-dotenv=1.2.1", "editables=0.5"],
    "node-oldest": ["nodejs=20.20.2"],
    # The oldest that the kernels accept. Linters and npm need the newer "node-oldest".
    "node-floor": ["nodejs=18.19.0"],
    "ipython-floor": ["python=3.9.23", "ipython=7.21.0"],
    "node-newest": ["nodejs=26.10.0"],
    "golangci-lint": ["golangci-lint=2.12.2"],
    "postgresql": ["postgresql=18.6"],
    "helm": ["kubernetes-helm=4.2.0"],
    # For tests/cluster.
    "kubernetes": ["kubernetes=1.34.3", "etcd=3.4.16", "coredns=1.8.4"],
    # For a machine whose python3 cannot install requirements.txt.
    "python-base": ["python=3.11.17"],
    # For a machine with no C compiler, which Go's race detector needs.
    "gcc": ["gcc=14"],
    # A peer in the benchmarks.
    "xeus": ["python=3.11.17", "xeus-python=0.18.3"],
}
DEFAULT = ["venv", "npm", "python-oldest", "python-newest", "node-newest", "golangci-lint"]
DEFAULT += ["python-conda", "apidiff", "releases", "postgresql", "agents"]
DEFAULT += ["node-floor", "ipython-floor", "helm"]

# Each virtual environment's pins.
VENVS = {"venv": ROOT / "scripts" / "requirements.txt", "agents": ROOT / "scripts" / "agents.txt"}

# A box cannot write bytecode, so it is made here. Packages' own tests are half of their source.
COMPILE = ["-m", "compileall", "-qq", "-x", r"/lib/python[0-9.]+/(.*/)?tests?/"]

# The Python versions for which every pin in requirements.txt has a wheel.
VENV_PYTHONS = [(3, 11), (3, 12), (3, 13), (3, 14)]


class InstallError(Exception):
    """A tool could not be installed; the message says why."""


def run(*argv: str | Path, env: dict[str, str] | None = None, cwd: Path | None = None) -> None:
    """Run a command, and show its output only if it fails."""
    done = subprocess.run(
        argv, env={**os.environ, **(env or {})}, cwd=cwd, capture_output=True, text=True
    )
    if done.returncode:
        raise InstallError(f"{' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")


def once(name: str, pins: Sequence[str], install: Callable[[], None]) -> None:
    """Call install unless .tools/NAME was made from these pins, in this place."""
    stamp = TOOLS / "stamps" / name
    stamp.parent.mkdir(parents=True, exist_ok=True)
    wanted = hashlib.sha256(repr([str(TOOLS), *pins]).encode()).hexdigest()
    with stamp.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        if file.read() == wanted and (TOOLS / name).exists():
            return
        file.truncate(0)
        print(f"installing .tools/{name}", flush=True)
        start = time.monotonic()
        install()
        file.write(wanted)
        print(f"installed .tools/{name} in {time.monotonic() - start:.0f} s", flush=True)


def need_installers() -> None:
    """Make uv and py-rattler available."""

    def install() -> None:
        python = Path(sys.executable)
        if importlib.util.find_spec("pip") is None:
            if importlib.util.find_spec("ensurepip") is None:
                raise InstallError(f"{python} has no pip: install python3-pip or python3-venv")
            run(python, "-m", "venv", TOOLS / "pip")
            python = TOOLS / "pip" / "bin" / "python"
        run(python, "-m", "pip", "install", "--upgrade", "--target", INSTALLERS, *INSTALLER_PINS)

    once("installers", INSTALLER_PINS, install)


def need_conda(name: str) -> None:
    """Make a conda-forge environment, in a process of its own so that several can overlap."""

    def install() -> None:
        need_installers()
        run(sys.executable, __file__, "--conda", name, env={"PYTHONPATH": str(INSTALLERS)})

    once(name, CONDA_PINS[name], install)


async def create_conda(name: str) -> None:
    rattler = importlib.import_module("rattler")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], CONDA_PINS[name], virtual_packages=machine)
    await rattler.install(records, TOOLS / name, show_progress=False)
    python = TOOLS / name / "bin" / "python"
    if python.exists():
        compileall = [str(python), *COMPILE, str(TOOLS / name / "lib")]
        await (await asyncio.create_subprocess_exec(*compileall)).wait()


def need_venv(name: str) -> None:
    pins = VENVS[name]

    def install() -> None:
        need_installers()
        python = TOOLS / name / "bin" / "python"
        if not python.exists():
            base = Path(sys.executable)
            if sys.version_info[:2] not in VENV_PYTHONS:
                need_conda("python-base")
                base = TOOLS / "python-base" / "bin" / "python"
            run(base, "-m", "venv", "--clear", "--without-pip", TOOLS / name)
        run(INSTALLERS / "bin" / "uv", "pip", "install", "--python", python, "-r", pins)
        if name == "venv":  # no cell runs in the other
            subprocess.run([python, *COMPILE, TOOLS / name / "lib"])  # a few files never compile

    once(name, [pins.read_text()], install)


def need_npm() -> None:
    """Install package.json under .tools, where `go ./...` does not look, and link to it."""
    home = TOOLS / "npm"

    def install() -> None:
        home.mkdir(exist_ok=True)
        for file in NPM_FILES:
            shutil.copy(file, home)
        node = TOOLS / "node-oldest" / "bin"
        path = {"PATH": f"{node}{os.pathsep}{os.environ['PATH']}"}
        run(node / "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", env=path, cwd=home)

    need_conda("node-oldest")
    once("npm", [file.read_text() for file in NPM_FILES], install)
    link = ROOT / "node_modules"
    if not os.path.lexists(link):
        link.symlink_to(".tools/npm/node_modules")


def need_apidiff() -> None:
    def install() -> None:
        run("go", "install", APIDIFF_PIN, env={"GOBIN": str(TOOLS / "apidiff"), **GO_BUILD})

    once("apidiff", [APIDIFF_PIN], install)


def need_release(commit: str) -> None:
    """Build a released commit's binary and record its Go API, for tests/promises."""
    home = TOOLS / "releases" / commit

    def install() -> None:
        need_apidiff()
        shutil.rmtree(home, ignore_errors=True)
        source = home / "source"
        source.mkdir(parents=True)
        run("git", "archive", "--output", home / "source.tar", commit, cwd=ROOT)
        run("tar", "-xf", home / "source.tar", cwd=source)
        (home / "source.tar").unlink()
        module = (source / "go.mod").read_text().split()[1]
        apidiff, binary = TOOLS / "apidiff" / "apidiff", home / "kern-kernel"
        run(apidiff, "-m", "-w", home / "api", module, env=GO_BUILD, cwd=source)
        run("go", "build", "-o", binary, "./cmd/kern-kernel", env=GO_BUILD, cwd=source)
        shutil.rmtree(source)

    try:
        run("git", "cat-file", "-e", commit, cwd=ROOT)
    except (InstallError, FileNotFoundError):
        if not home.exists():
            print(f"this clone lacks release {commit}, so no test will compare with it", flush=True)
        return
    go = subprocess.check_output(["go", "env", "GOVERSION"], cwd=ROOT, text=True)
    once(f"releases/{commit}", [APIDIFF_PIN, go], install)


def need_releases() -> None:
    for line in RELEASES.read_text().splitlines():
        if line and not line.startswith("#"):
            need_release(line)


def need_guest_kernel() -> None:
    script = ROOT / "scripts" / "guest_kernel.py"
    home = TOOLS / "guest-kernel"
    once(home.name, [script.read_text()], lambda: run(sys.executable, script, home))


def need(name: str) -> None:
    own = {"npm": need_npm, "apidiff": need_apidiff, "releases": need_releases}
    own["guest-kernel"] = need_guest_kernel
    if name in own:
        own[name]()
    elif name in VENVS:
        need_venv(name)
    elif name in CONDA_PINS:
        need_conda(name)
    else:
        names = ", ".join([*own, *VENVS, *CONDA_PINS])
        raise InstallError(f"no tool is called {name}; there are {names}")


def main(args: list[str]) -> None:
    if args[:1] == ["--conda"]:
        asyncio.run(create_conda(args[1]))
        os._exit(0)  # py-rattler's threads can crash an interpreter that is shutting down
    try:
        with ThreadPoolExecutor() as pool:
            list(pool.map(need, args or DEFAULT))
    except InstallError as error:
        sys.exit(f"tools: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
