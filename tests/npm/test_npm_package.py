"""Installing the npm package outside the checkout, up to the README's examples running."""

import json
import os
import re
import shutil
import subprocess

import pytest

from support import NODE, ROOT, VENV_BIN

OFFLINE = ["--offline", "--no-audit", "--no-fund", "--no-update-notifier"]


def pack(folder, destination):
    """Run `npm pack` in a copy of the checkout, with the developer's own Go and its caches."""
    generated = shutil.ignore_patterns(".*_cache", ".git", ".tools", "node_modules", "bin", "dist")
    source = shutil.copytree(ROOT, folder / "source", ignore=generated, symlinks=True)
    env = {**os.environ, "PATH": f"{NODE.parent}:{os.environ['PATH']}"}
    command = ["npm", "pack", *OFFLINE, "--pack-destination", destination]
    subprocess.run(command, cwd=source / "clients/node", env=env, check=True)
    [tarball] = destination.glob("*.tgz")
    return tarball


def give_matplotlib(user):
    """Leave the user with Node and matplotlib, and with no kern or kern-kernel."""
    prefix = user.base / "env"
    user.run(user.python, "-m", "venv", "--without-pip", prefix)
    install = [VENV_BIN / "uv", "pip", "install", "-q", "--link-mode=copy", "matplotlib"]
    pins = ROOT / "scripts/requirements.txt"
    subprocess.run([*install, "-c", pins, "--python", prefix / "bin/python"], check=True)
    user.env["PATH"] = f"{user.own(prefix)}/bin:{NODE.parent}:/usr/bin:/bin"
    del user.env["KERN_BIN"]


@pytest.mark.slow
def test_a_packed_tarball_runs_the_readme(ordinary_user, tmp_path):
    user, project = ordinary_user, ordinary_user.work / "my app"
    project.mkdir()
    (project / "package.json").write_text("{}")
    tarball = pack(tmp_path, project)
    user.run("npm", "install", *OFFLINE, tarball, cwd=user.own(project))
    give_matplotlib(user)

    readme = (ROOT / "clients/node/README.md").read_text()
    chart, tools = re.findall(r"```js\n(.*?)```", readme, re.S)
    user.run("node", "--input-type=module", input=chart, cwd=project)
    assert (project / "chart.png").read_bytes().startswith(b"\x89PNG")
    assert "16" in user.run("node", "--input-type=module", input=tools, cwd=project).stdout

    installed = project / "node_modules/kern-kernel"
    manifest = json.loads((installed / "package.json").read_text())
    [packaged] = (installed / "bin").iterdir()
    assert user.run(packaged, "version").stdout == f"kern-kernel {manifest['version']}\n"
    assert "dependencies" not in manifest and (installed / manifest["types"]).exists()
    assert (installed / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
    assert "The Go Authors" in (installed / "THIRD-PARTY-NOTICES.txt").read_text()

    both = """const required = require("kern-kernel");
    import("kern-kernel").then((imported) => {
      console.log(Object.keys(required).filter((name) => imported[name] !== required[name]));
      new required.Sandbox();
    })"""
    packaged.unlink()
    done = user.run("node", "-e", both, cwd=project, status=1)
    assert done.stdout == "[]\n"
    assert "SandboxError: The kern-kernel program is neither" in done.stderr
    assert "set KERN_KERNEL_BIN" in done.stderr
