"""Decides where a command installs, and runs the real tool."""

from __future__ import annotations

import compileall
import fcntl
import glob
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from _kern_shim.core import distributions
from _kern_shim.installer import environment, merge
from _kern_shim.installer.arguments import Arguments
from _kern_shim.installer.request import Request
from _kern_shim.installer.staging import Staging, is_well_formed

_IN_SETUP = "_KERN_SETUP" in os.environ
_STAGING = ".staging-"
_CHANGES = ("install", "uninstall", "sync")
_DESTINATION_VARIABLES = {
    "pip": ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON"),
    "uv": ("UV_PYTHON",),
}
_CONFLICT = re.compile(rb"ResolutionImpossible|No solution found")
_RUN_PIP = (
    "import runpy, sys; sys.path[0:0] = [sys.argv.pop(1)]; import pip; del sys.path[0]; "
    "runpy.run_module('pip', run_name='__main__', alter_sys=True)"
)


class _Failure(Exception):
    """Its message says all that the user needs."""


class _Refusal(Exception):
    """The host has not allowed an install."""


def main(tool: str, words: list[str]) -> int:
    """Do what `tool WORDS` asks for, and return the exit status."""
    try:
        return _run(tool, words, os.environ["KERN_KERNEL_DEPS"])
    except KeyboardInterrupt:
        return 130
    except _Refusal as refusal:
        if file := os.environ.get("_KERN_REFUSAL"):  # %pip raises it
            Path(file).write_text(str(refusal), "utf-8")
        else:
            _note(str(refusal))
        return 1
    except (_Failure, OSError) as error:
        _note(str(error))
        return 1


def _note(text: str) -> None:
    print(f"[kern-kernel: {text}]", file=sys.stderr)


def _run(tool: str, words: list[str], deps: str) -> int:
    uv = environment.find_program("uv")
    pip = environment.find_pip(from_any_python=uv is None)
    if tool == "uv" and "pip" not in words[:3]:
        if uv is None:
            raise _Failure("the sandbox has only `uv pip`. Run other uv commands outside it.")
        os.execv(uv, [uv, *words])
    if tool == "uv":
        words.remove("pip")
    arguments = Arguments(words)
    elsewhere = arguments.name_a_destination() or any(
        map(os.environ.get, _DESTINATION_VARIABLES[tool])
    )
    if tool == "uv" and uv is not None and (elsewhere or _uv_has_another_environment()):
        os.execv(uv, [uv, "pip", *words])

    wants_help = "-h" in words or "--help" in words
    if arguments.action == "install" and "_KERN_INSTALL" in os.environ and not wants_help:
        status = None if elsewhere else _ask_the_host(tool, arguments, deps)
        if status is not None:
            return status

    if uv is not None and (tool == "uv" or pip is None):
        pip = None
    elif pip is None:
        raise _Failure(f"{sys.executable} has no pip, and there is no uv. Install either one.")
    elif tool == "uv":
        os.environ["PIP_YES"] = "1"  # uv asks no questions
    _clean_variables(deps)
    if elsewhere and pip is not None:
        folder = pip if pip.endswith(".whl") else os.path.dirname(pip)
        os.execv(sys.executable, [sys.executable, "-I", "-c", _RUN_PIP, folder, *arguments.words])

    place = None
    if arguments.action in _CHANGES and not elsewhere:
        _lock(deps)
        if not _IN_SETUP and os.access(deps, os.W_OK):  # /tmp may be small, and count as memory
            place = deps
            for abandoned in glob.glob(f"{glob.escape(deps)}/{_STAGING}*"):
                shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=_STAGING, dir=place) as folder:
        os.environ.update(TMPDIR=folder, UV_CACHE_DIR=f"{folder}/cache")
        staging = Staging(folder)
        if pip is not None:
            command = [str(staging.python), "-I", "-u", "-m", "pip"]
        else:
            command = [str(uv), "pip"]
            os.environ["UV_PYTHON"] = sys.executable if elsewhere else str(staging.python)
        return _run_staged(command, arguments, staging, pip, deps)


def _ask_the_host(tool: str, arguments: Arguments, deps: str) -> int | None:
    """Return the exit status, or None if the install is to run in this box."""
    request = Request(tool, arguments, deps)
    answer = request.ask()
    if answer["verdict"] == "refused":
        names = ", ".join(request.missing or request.wanted)[:200]
        raise _Refusal(f"{tool} cannot install {names}: {answer['message']}")
    if answer["verdict"] == "done":
        return int(answer.get("status", 0))
    for entry in answer.get("env", ()):
        name, _, value = entry.partition("=")
        os.environ.setdefault(name, value)
    if answer["verdict"] == "offline":
        os.environ.update(PIP_NO_INDEX="1", UV_OFFLINE="1")
        if request.wanted and not request.is_local:
            for requirement in request.wanted:
                print(f"Requirement already satisfied: {requirement}")
            return 0
    return None


def _uv_has_another_environment() -> bool:
    """uv takes the active environment, or else ./.venv, which the set-up box must not run."""
    active = os.environ.get("VIRTUAL_ENV")
    if active and os.path.realpath(active) != os.path.realpath(environment.PREFIX):
        return True
    return not active and not _IN_SETUP and os.access(".venv/pyvenv.cfg", os.W_OK)


def _clean_variables(deps: str) -> None:
    """Keep .deps and this program out of the Pythons that build packages."""
    folders = os.environ.pop("PYTHONPATH", "").split(":")
    kept = [path for path in folders if path not in ("", deps) and not path.endswith("/childsite")]
    if kept:
        os.environ["PYTHONPATH"] = ":".join(kept)
    if not _IN_SETUP:
        os.environ.update(UV_COMPILE_BYTECODE="1")
    if "PIP_CERT" in os.environ:
        os.environ.setdefault("SSL_CERT_FILE", os.environ["PIP_CERT"])  # for uv


def _run_staged(
    command: list[str], arguments: Arguments, staging: Staging, pip: str | None, deps: str
) -> int:
    changes = arguments.action in _CHANGES and "--dry-run" not in arguments.words
    sites, added = environment.sites(), distributions.find([deps])
    installed = distributions.find(sites)
    linked = distributions.find(environment.linked_folders(sites))
    # A build without isolation needs the packages themselves, and so does `pip show`.
    imports_deps = not _IN_SETUP and (not changes or "--no-build-isolation" in arguments.words)
    staging.show([deps, *sites] if imports_deps else sites, pip)

    stubs = {**linked, **installed}
    if pip is not None:  # which, unlike uv, sees the folders that were shown
        stubs = {name: package for name, package in linked.items() if name not in installed}
    if changes or not imports_deps or pip is None:
        for name, package in added.items():
            if arguments.action == "uninstall" or not package.other_python():
                stubs[name] = package
    for package in stubs.values():
        staging.add_stub(package)

    words = list(arguments.words)
    if arguments.action == "install":
        free = arguments.requested() | added.keys()
        kept = [p for p in {**linked, **installed}.values() if p.name not in free]
        if pins := "".join(f"{p.name}=={p.version}\n" for p in filter(is_well_formed, kept)):
            file = staging.prefix.parent / "installed-versions.txt"
            file.write_text(pins)
            words.insert(words.index("install") + 1, f"--constraint={file}")
    # uv compiles by starting the staged Python, which would run the new packages' .pth files.
    compiles_here = _IN_SETUP and pip is None and arguments.action in ("install", "sync")
    if compiles_here:
        words.insert(words.index(arguments.action) + 1, "--no-compile-bytecode")
    status = _call([*command, *words])
    if status == 0 and changes:
        if compiles_here:
            compileall.compile_dir(staging.site, quiet=2)
        _apply(staging, added, deps)
    return status


def _lock(deps: str) -> None:
    """Wait for other installs. The lock lasts until this process ends."""
    try:
        os.makedirs(deps, exist_ok=True)
        fcntl.flock(os.open(deps, os.O_RDONLY | os.O_DIRECTORY), fcntl.LOCK_EX)
    except OSError as error:
        raise _Failure(f"{deps} cannot be used ({error.strerror}); delete it") from None


def _call(command: list[str]) -> int:
    """Run the tool, and explain a conflict with the installed versions."""
    conflict = False
    with subprocess.Popen(command, stderr=subprocess.PIPE) as tool:
        assert tool.stderr is not None
        for line in tool.stderr:
            conflict = conflict or _CONFLICT.search(line) is not None
            sys.stderr.buffer.write(line)
            sys.stderr.buffer.flush()
    if tool.returncode and conflict:
        _note(
            "a package that is installed for this Python keeps its version unless you name it. "
            "To replace one for this workspace, add it to the command with the version you want."
        )
    return tool.returncode if tool.returncode >= 0 else 128 - tool.returncode


def _apply(staging: Staging, added: dict[str, distributions.Package], deps: str) -> None:
    uninstalled = staging.clear()
    new = distributions.find([str(staging.site)])
    replaced = (uninstalled | new.keys()) & added.keys()
    if not new and not replaced:
        return
    if not os.access(deps, os.W_OK):
        raise _Failure("nothing was changed: .deps is read-only. Use --setup to install there.")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # it is too late to stop
    for name in replaced:
        merge.remove(added[name])
    merge.move_in(staging, deps)
