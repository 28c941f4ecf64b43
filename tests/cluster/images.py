"""Builds deploy/Dockerfile with buildah, which needs no daemon.

No registry is used. The two base images are made here: Debian by mmdebstrap, with this machine's
certificates and package settings, and Go from this machine's toolchain.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from cluster import ROOT, TOOLS

CACHE = TOOLS / "cluster"
DEBIAN, GOLANG = "docker.io/library/debian:trixie-slim", "docker.io/library/golang:1.26-trixie"
SERVER, NOTEBOOK, PAUSE = "localhost/kern-kernel", "localhost/kern-notebook", "localhost/pause"
TAG = "test"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def output(*argv: str | Path) -> str:
    done = subprocess.run(argv, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def buildah(*args: str | Path) -> str:
    """Its mounts stay in a namespace that ends with it."""
    store = ["--root", CACHE / "images", "--runroot", CACHE / "run", "--storage-driver", "overlay"]
    return output("unshare", "--mount", "buildah", *store, *args)


def debian(suite: str, target: Path, *options: str) -> None:
    """Unpack a release of Debian with the mirror and the settings that apt has here."""
    mirrors = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise SystemExit("apt knows no Debian mirror: on Debian, run `apt-get update` first")
    source = f"deb [signed-by={KEYRING}] {mirrors[0]} {suite} main"
    settings = output("apt-config", "dump", "Acquire::Check-Valid-Until", "Acquire::http")
    options += tuple(f"--aptopt={line}" for line in settings.splitlines())
    output("mmdebstrap", "--mode=root", *options, suite, target, source)


def from_files(name: str, files: dict[str | Path, str], *config: str) -> None:
    container = buildah("from", "scratch")
    for source, target in files.items():
        buildah("add", container, source, target)
    if config:
        buildah("config", *config, container)
    buildah("commit", "--rm", container, name)


def make_bases() -> None:
    known = buildah("images", "--format", "{{.Name}}:{{.Tag}}").split()
    if DEBIAN not in known:
        with tempfile.TemporaryDirectory() as folder:
            archive = Path(folder, "debian.tar")
            slim = [f"--dpkgopt=path-exclude=/usr/share/{d}/*" for d in ("doc", "man", "locale")]
            tidy = '--aptopt=Dir::Cache::pkgcache ""; Dir::Cache::srcpkgcache "";'
            debian("trixie", archive, "--variant=minbase", "--dpkgopt=force-unsafe-io", tidy, *slim)
            own = ["/usr/local/share/ca-certificates", "/etc/pip.conf"]
            own += ["/etc/apt/apt.conf.d/docker-clean"]
            files = {archive: "/", **{path: path for path in own if os.path.exists(path)}}
            from_files(DEBIAN, files, "--env", f"GOPROXY={output('go', 'env', 'GOPROXY')}")
    if GOLANG not in known:
        from_files(GOLANG, {output("go", "env", "GOROOT"): "/usr/local/go"})
    if f"{PAUSE}:{TAG}" not in known:
        command = ["--entrypoint", '["/busybox", "sleep", "inf"]', "--user", "65535"]
        from_files(f"{PAUSE}:{TAG}", {shutil.which("busybox"): "/busybox"}, *command)


def build() -> dict[str, str]:
    """Return each image's id, by its name."""
    CACHE.mkdir(exist_ok=True)
    make_bases()
    recipe = ROOT / "deploy/Dockerfile"
    options = ["--layers", "--pull-never", "--isolation", "chroot", "--format", "docker"]
    options += ["--file", recipe, "--ignorefile", f"{recipe}.dockerignore"]
    # Sharing Go's caches saves minutes.
    for name, path in [("GOCACHE", "/root/.cache/go-build"), ("GOMODCACHE", "/root/go/pkg/mod")]:
        options += ["--volume", f"{output('go', 'env', name)}:{path}"]
    for target, name in [("server", SERVER), ("notebook", NOTEBOOK)]:
        print(f"building {name}", flush=True)
        buildah("build", *options, "--target", target, "--tag", f"{name}:{TAG}", ROOT)
    names = [f"{name}:{TAG}" for name in (PAUSE, SERVER, NOTEBOOK)]
    return {name: buildah("images", "--quiet", name) for name in names}
