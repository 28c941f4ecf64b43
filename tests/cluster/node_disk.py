"""What a node boots: Debian's kernel, and a disk with containerd, the kubelet and the images.

Each part is kept under .tools/cluster, and made again only if what it is made from has changed.
"""

import lzma
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import images
from cluster import HERE, TOOLS, VOLUMES_PER_NODE
from images import CACHE, output

KERNEL, FILES, DISK = CACHE / "kernel", CACHE / "node", CACHE / "node.img"
# Debian keeps only the last release of a series, so these pin the series. A pod's user namespace
# needs Linux 6.3, containerd 2.0 and runc 1.2; Debian has the last two from forky on.
KERNEL_PACKAGE = "linux-image-6.12-amd64"
SUITE = "forky"
SERIES = {"containerd": r" v?2\.", "runc": r"version 1\."}
PACKAGES = [*SERIES, "containernetworking-plugins", "mount", "nftables"]
MODULES = """crc32c_generic virtio_blk virtio_net ext4 overlay bridge veth br_netfilter
    nf_tables nft_ct nft_nat nft_masq nft_chain_nat nft_numgen nft_reject_ipv4 nft_fib_ipv4
    nf_conntrack_netlink""".split()


def once(made: Path, pins: object, make: Callable[[], None]) -> None:
    stamp = Path(f"{made}.pins")
    if not (made.exists() and stamp.exists() and stamp.read_text() == repr(pins)):
        print(f"making {made}", flush=True)
        stamp.unlink(missing_ok=True)
        make()
        stamp.write_text(repr(pins))


def module_name(path: str) -> str:
    return Path(path).name.partition(".ko")[0].replace("-", "_")


def unpack_kernel() -> None:
    """The modules are unpacked here, with names that sort in the order of loading."""
    shutil.rmtree(KERNEL, ignore_errors=True)
    (KERNEL / "modules").mkdir(parents=True)
    package = re.search(
        r"Depends: (linux-image-\S+)", output("apt-cache", "depends", KERNEL_PACKAGE)
    )
    if not package:
        sys.exit(f"apt does not know {KERNEL_PACKAGE}, which Debian 12 has")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        output("env", "-C", folder, "apt-get", "download", package[1])
        output("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder)
        shutil.copy(next(folder.glob("boot/vmlinuz-*")), KERNEL / "vmlinuz")
        files = {module_name(path.name): path for path in folder.rglob("*.ko*")}
        loaded: list[str] = []

        def add(module: str) -> None:
            if module in loaded or module not in files:  # the latter is built in
                return
            data = files[module].read_bytes()
            data = lzma.decompress(data) if files[module].suffix == ".xz" else data
            for needed in re.search(rb"\0depends=([^\0]*)", data)[1].decode().split(","):
                add(module_name(needed))
            loaded.append(module)
            (KERNEL / f"modules/{len(loaded):02}-{module}.ko").write_bytes(data)

        for module in MODULES:
            add(module)


def unpack_system() -> None:
    shutil.rmtree(FILES, ignore_errors=True)
    merge = 'for d in bin sbin lib lib64; do mkdir -p "$1/usr/$d"; ln -s usr/$d "$1/$d"; done'
    include = "--include=" + ",".join(PACKAGES)
    images.debian(SUITE, FILES, "--variant=extract", include, f"--setup-hook={merge}")
    for program, series in SERIES.items():
        version = output("chroot", FILES, program, "--version")
        if not re.search(series, version):
            sys.exit(f"Debian {SUITE} now has {version}; try it, and change SERIES in {__file__}")
    for folder in ["proc", "sys", "dev", "run", "tmp", "var/log", "images"]:
        (FILES / folder).mkdir(parents=True, exist_ok=True)
    for number in range(VOLUMES_PER_NODE):
        (FILES / f"volumes/{number}").mkdir(parents=True)
    for program in ("kubelet", "kube-proxy"):
        shutil.copy(TOOLS / "kubernetes/bin" / program, FILES / "usr/bin")
    shutil.copy(shutil.which("busybox"), FILES / "usr/bin")
    for applet in output("busybox", "--list").split():
        if not any((FILES / folder / applet).exists() for folder in ("usr/bin", "usr/sbin")):
            (FILES / "usr/bin" / applet).symlink_to("busybox")


def write_disk(names: list[str]) -> None:
    """containerd unpacks the images here, since an emulated one would take many minutes."""
    shutil.rmtree(FILES / "var/lib/containerd", ignore_errors=True)
    for number, name in enumerate(names):
        archive = FILES / f"images/{number}.tar"
        archive.unlink(missing_ok=True)
        images.buildah("push", name, f"docker-archive:{archive}:{name}")
    apart = ["unshare", "--mount", "--net", "--pid", "--fork"]
    enter = 'mount --bind "$0" "$0" && exec chroot "$0" sh -c "$1"'
    output(*apart, "sh", "-c", enter, FILES, (HERE / "node/import-images").read_text())
    DISK.unlink(missing_ok=True)
    output("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", FILES, DISK, "16G")


def build() -> None:
    needed = ["qemu-system-x86_64", "busybox", "buildah", "mmdebstrap", "mke2fs"]
    if missing := [program for program in needed if not shutil.which(program)]:
        packages = "qemu-system-x86 busybox-static buildah mmdebstrap e2fsprogs"
        sys.exit(f"{', '.join(missing)} not found. Run `apt-get install {packages}`.")
    built = images.build()
    system = [SUITE, PACKAGES, VOLUMES_PER_NODE, (TOOLS / "stamps/kubernetes").read_text()]
    once(KERNEL, [KERNEL_PACKAGE, MODULES], unpack_kernel)
    once(FILES, system, unpack_system)
    once(DISK, [system, built], lambda: write_disk(list(built)))


def write_initrd(state: Path) -> None:
    """It carries the modules, the files in node/, and this cluster's keys."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(KERNEL / "modules", folder / "modules")
        shutil.copytree(HERE / "node", folder / "node")
        shutil.copy(HERE / "node/init", folder)
        shutil.copy(shutil.which("busybox"), folder)
        shutil.copy(HERE.parents[1] / "deploy/seccomp.json", folder / "node")
        for file in ("ca.crt", "admin.crt", "admin.key", "kubeconfig"):
            shutil.copy(state / file, folder / "node")
        pack = f"find . | busybox cpio -o -H newc >{state}/initrd"
        subprocess.run(pack, shell=True, cwd=folder, check=True, capture_output=True)


def guest_command(n: int) -> list[str]:
    kernel_options = f"console=ttyS0 quiet panic=-1 mitigations=off no_timer_check NODE={n}"
    network = f"tap,ifname=tap{n},script=no,downscript=no,model=virtio,mac=52:54:00:77:00:0{n}"
    return [
        *"qemu-system-x86_64 -accel tcg -cpu max -m 4096 -nographic -no-reboot".split(),
        *("-kernel", str(KERNEL / "vmlinuz"), "-initrd", "initrd", "-append", kernel_options),
        *("-drive", f"file={DISK},format=raw,if=virtio,snapshot=on", "-nic", network),
    ]
