"""Unpack Debian's kernel for the guest in tests/guest.

Usage: python3 scripts/guest_kernel.py FOLDER

FOLDER gets vmlinux, and modules/ with names that sort in the order of loading.
"""

from __future__ import annotations

import lzma
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

# Each comes after those that it needs. A kernel may have some of them built in.
MODULES = (
    "virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci "
    "netfs fscache 9pnet 9pnet_virtio 9p overlay"
).split()
XZ_MAGIC = b"\xfd7zXZ\x00"


def download(folder: str) -> Path:
    """Fetch the package that Debian's linux-image-amd64 stands for today."""
    depends = ["apt-cache", "depends", "linux-image-amd64"]
    found = re.search(
        r"linux-image-\d\S+", subprocess.run(depends, capture_output=True).stdout.decode()
    )
    if not found:
        sys.exit("apt does not know linux-image-amd64: on Debian, run `apt-get update` first")
    subprocess.run(["apt-get", "download", "-qq", found[0]], cwd=folder, check=True)
    return next(Path(folder).glob("*.deb"))


def unpack(package: Path, home: Path) -> None:
    contents = subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE)
    with contents, tarfile.open(fileobj=contents.stdout, mode="r|") as archive:
        for member in archive:
            name = Path(member.name).name
            module = name.partition(".ko")[0]
            wanted = name.startswith("vmlinuz") or ".ko" in name and module in MODULES
            file = archive.extractfile(member) if wanted and member.isfile() else None
            if file is None:
                continue
            data = file.read()
            if name.startswith("vmlinuz"):
                # An emulated processor would take seconds to do this at each boot.
                if XZ_MAGIC in data[:65536]:
                    data = lzma.LZMADecompressor().decompress(data[data.index(XZ_MAGIC) :])
                (home / "vmlinux").write_bytes(data)
            else:
                data = lzma.decompress(data) if name.endswith(".xz") else data
                (home / "modules" / f"{MODULES.index(module):02}-{module}.ko").write_bytes(data)


def main(home: Path) -> None:
    shutil.rmtree(home, ignore_errors=True)
    (home / "modules").mkdir(parents=True)
    with tempfile.TemporaryDirectory() as folder:
        unpack(download(folder), home)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
