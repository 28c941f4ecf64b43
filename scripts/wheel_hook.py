"""Compile kern-kernel into the Python wheel. Set GOARCH to build for another processor."""

from __future__ import annotations

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def target() -> str:
    """Return the GOARCH to build for, or exit with what the user can do instead."""
    if sys.platform != "linux":
        sys.exit(
            "kern-kernel needs Linux: its sandbox is made of Linux namespaces. "
            "On Windows, install it inside WSL2. On macOS and other systems, use a Linux VM."
        )
    machine = MACHINES.get(os.environ.get("GOARCH", ""), os.environ.get("GOARCH"))
    machine = machine or platform.machine()
    for goarch, name in MACHINES.items():
        if name == machine:
            return goarch
    sys.exit(f"kern-kernel runs on x86_64 and aarch64, not on {machine}.")


class CompileHook(BuildHookInterface):  # type: ignore[type-arg]
    """Adds the binary as the wheel's one script, and the notices of what is in it."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        goarch = target()
        if shutil.which("go") is None:
            sys.exit(
                "Building kern-kernel needs Go on PATH (https://go.dev/dl). "
                "A wheel built elsewhere with `make dist` installs without it."
            )
        self.folder = tempfile.TemporaryDirectory()
        binary = Path(self.folder.name, "kern-kernel")
        # The same flags as `make dist`. Stamping would fail in a clone that another user owns.
        build = ["go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", str(binary)]
        env = {**os.environ, "CGO_ENABLED": "0", "GOOS": "linux", "GOARCH": goarch}
        subprocess.run([*build, "./cmd/kern-kernel"], cwd=self.root, env=env, check=True)

        notices = Path(self.folder.name, "THIRD-PARTY-NOTICES.txt")
        script = Path(self.root, "scripts", "notices.py")
        notices.write_bytes(subprocess.check_output([sys.executable, str(script)], env=env))
        licences = f"kern_kernel-{self.metadata.version}.dist-info/licenses"
        build_data["force_include"][str(notices)] = f"{licences}/{notices.name}"

        # The binary is static, so it suits any C library.
        machine = MACHINES[goarch]
        build_data["tag"] = f"py3-none-manylinux_2_17_{machine}.musllinux_1_1_{machine}"
        build_data["pure_python"] = False
        build_data["shared_scripts"] = {str(binary): binary.name}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.folder.cleanup()
