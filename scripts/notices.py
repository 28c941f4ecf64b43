"""Print the licence notices of the code that is compiled into a program.

Usage: python3 scripts/notices.py [PROGRAM...], where the default is kern-kernel.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path

LICENCE_NAMES = ("LICENSE", "LICENCE", "COPYING", "NOTICE", "PATENTS")
MODULE = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}"


def licence_files(folder: str) -> list[Path]:
    return sorted(
        path
        for path in Path(folder).iterdir()
        if path.name.upper().startswith(LICENCE_NAMES) and path.is_file() and path.suffix != ".go"
    )


def notices(root: str | Path, programs: list[str]) -> str:
    """Return the notices for the module at root. A dependency with no licence is an error."""

    def go(*args: str) -> str:
        env = {**os.environ, "CGO_ENABLED": "0", "GOOS": "linux"}
        return subprocess.check_output(["go", *args], cwd=root, env=env, text=True)

    packages = [f"./cmd/{program}" for program in programs]
    listed = go("list", "-buildvcs=false", "-deps", "-f", MODULE, *packages)
    modules = dict(line.split("\t") for line in listed.splitlines() if line)
    files = {name: licence_files(folder) for name, folder in sorted(modules.items())}
    # Some distributions move Go's licence out of GOROOT. x/sys carries the same one.
    x_sys = next(files[name] for name in files if name.startswith("golang.org/x/sys "))
    files["The Go standard library"] = licence_files(go("env", "GOROOT").strip()) or x_sys
    if "kern-kernel" in programs:
        files["acorn"] = licence_files(str(Path(root, "shim/node/acorn")))
        libraries = Path(root, "internal/browserlib/lib")
        for name, pin in json.loads((libraries / "packages.json").read_text()).items():
            files[f"{name} {pin['version']}"] = [libraries / f"LICENSE.{name}"]

    parts = [f"The {program} program includes the following software." for program in programs]
    for name, paths in files.items():
        if not paths:
            sys.exit(f"{name} has no licence file, so it cannot be shipped.")
        for path in paths:
            parts.append(f"===== {name}: {path.name} =====")
            parts.append(path.read_text("utf-8", "replace").strip("\n"))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    checkout = Path(__file__).resolve().parent.parent
    sys.stdout.buffer.write(notices(checkout, sys.argv[1:] or ["kern-kernel"]).encode())
