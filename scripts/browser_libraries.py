"""Rebuild internal/browserlib/lib from the npm packages that its packages.json pins.

Usage: python3 scripts/browser_libraries.py [PACKAGE@VERSION...]

An argument moves that pin. The results are committed, so that a build needs no Node.
"""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import tools

LIB = tools.ROOT / "internal" / "browserlib" / "lib"
PINS = LIB / "packages.json"

# Each library is these files of these packages, one after another.
PARTS = {
    "katex.js": [("katex", "dist/katex.min.js"), ("katex", "dist/contrib/auto-render.min.js")],
    "katex.css": [("katex", "dist/katex.min.css")],
    "plotly.js": [("plotly.js-dist-min", "plotly.min.js")],
    "vega.js": [(name, f"build/{name}.min.js") for name in ("vega", "vega-lite", "vega-embed")],
}


def download(name: str, pin: dict[str, str], folder: str) -> tarfile.TarFile:
    """Fetch a package, and check it against its pin. A new pin gets its checksum here."""
    node = tools.TOOLS / "node-oldest" / "bin"
    env = {**os.environ, "PATH": f"{node}{os.pathsep}{os.environ['PATH']}"}
    pack = [str(node / "npm"), "pack", "--silent", f"{name}@{pin['version']}"]
    path = Path(folder, subprocess.check_output(pack, cwd=folder, env=env, text=True).strip())
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(path.read_bytes()).digest()).decode()
    if pin.setdefault("integrity", integrity) != integrity:
        sys.exit(f"{name} {pin['version']} is not the package that {PINS.name} pins")
    return tarfile.open(path)


def read(package: tarfile.TarFile, path: str) -> bytes:
    file = package.extractfile(f"package/{path}")
    assert file is not None
    return file.read()


def self_contained(package: tarfile.TarFile, path: str) -> bytes:
    """Return a file without its references to others: fonts are embedded, source maps dropped."""

    def embed(font: re.Match[bytes]) -> bytes:
        data = base64.b64encode(read(package, f"{Path(path).parent}/{font[1].decode()}"))
        return b'src:url(data:font/woff2;base64,%s) format("woff2")' % data

    content = re.sub(rb"(?m)^//# sourceMappingURL=.*", b"", read(package, path))
    return re.sub(rb"src:url\((fonts/[\w-]+\.woff2)\)[^;}]*", embed, content)


def main(moved: list[str]) -> None:
    tools.need("node-oldest")
    pins = json.loads(PINS.read_text())
    for name, _, version in (argument.rpartition("@") for argument in moved):
        if name not in pins:
            sys.exit(f"write PACKAGE@VERSION, for one of {', '.join(pins)}")
        pins[name] = {"version": version}
    with tempfile.TemporaryDirectory() as folder:
        packages = {name: download(name, pin, folder) for name, pin in pins.items()}
        for name, package in packages.items():
            (LIB / f"LICENSE.{name}").write_bytes(read(package, "LICENSE"))
        sums = ""
        for library, parts in PARTS.items():
            content = b"\n".join(self_contained(packages[name], path) for name, path in parts)
            packed = gzip.compress(content, mtime=0)
            (LIB / f"{library}.gz").write_bytes(packed)
            sums += f"{hashlib.sha256(packed).hexdigest()}  {library}.gz\n"
    (LIB / "SHA256SUMS").write_text(sums)
    PINS.write_text(json.dumps(pins, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
