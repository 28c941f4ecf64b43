"""`install` and `uninstall`, judged by what Jupyter then finds and runs."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import KERN, NODE, PYTHON, PYTHON_OLDEST, ROOT, VENV_BIN

ELSEWHERE = {"PATH": "/nowhere", "KERN_BIN": None}


def specs(user):
    listed = json.loads(user.jupyter("kernelspec", "list", "--json").stdout)["kernelspecs"]
    return {name: entry["spec"] for name, entry in listed.items() if name != "python3"}


def names(folder):
    return sorted(path.parent.name for path in folder.glob("kernels/*/kernel.json"))


def run_cell(user, kernel, code):
    """Run code from a Jupyter that has none of the environment that install had."""
    script = user.work / "cell.txt"
    script.write_text(code)
    return user.run(VENV_BIN / "jupyter-run", "--kernel", kernel, script, env=ELSEWHERE).stdout


def test_install_then_uninstall(user):
    user.kern_kernel("install")
    found = specs(user)
    assert {name: (s["display_name"], s["language"]) for name, s in found.items()} == {
        "kern-python": ("Python (kern sandbox)", "python"),
        "kern-python-untrusted": ("Untrusted Python (kern sandbox)", "python"),
        "kern-node": ("Node.js (kern sandbox)", "javascript"),
        "kern-bash": ("Bash (kern sandbox)", "bash"),
    }
    assert found["kern-python"]["interrupt_mode"] == "message"
    assert found["kern-python"]["argv"][0] == str(user.binary)
    assert run_cell(user, "kern-node", "console.log(process.execPath)").strip() == str(NODE)

    assert "Replaced kern-python" in user.kern_kernel("install").stdout
    user.kern_kernel("install", "--name", "Extra", "--language", "bash")
    user.kern_kernel("uninstall", "--name", "kern-node")
    assert names(user.jupyter_data) == [
        "extra",
        "kern-bash",
        "kern-python",
        "kern-python-untrusted",
    ]
    user.kern_kernel("uninstall")
    assert list((user.jupyter_data / "kernels").iterdir()) == []
    assert "Nothing to remove" in user.kern_kernel("uninstall").stdout


def test_flags_interpreter_and_kern_are_kept_as_they_were_at_install(user):
    (user.work / "data").mkdir()
    (user.work / "data/n").write_text("7")
    tools = user.tmp / "tools"
    tools.mkdir()
    shutil.copy(KERN, tools)
    env = {"PATH": f"{PYTHON_OLDEST.parent}:{tools}", "KERN_BIN": None, "KERN_KERNEL_ENV": "A=b c"}
    done = user.kern_kernel("install", "--engine=kern", "--mount=data:/data:ro", env=env)
    assert "Skipped kern-node" in done.stdout
    assert names(user.jupyter_data) == ["kern-bash", "kern-python", "kern-python-untrusted"]

    user.work = user.work / "elsewhere"
    user.work.mkdir()
    code = "import os, sys; print(sys.version_info[1], open('/data/n').read(), os.environ['A'])"
    assert run_cell(user, "kern-python", code) == "9 7 b c\n"


@pytest.mark.parametrize("how", ["activated", "on PATH", "holds the binary", "prefix"])
def test_install_into_an_environment_uses_its_python(user, how):
    prefix = user.base / "env"
    user.run(PYTHON, "-m", "venv", "--without-pip", prefix)
    binary, place, env = user.binary, ["--sys-prefix"], {}
    if how == "activated":
        env = {"VIRTUAL_ENV": prefix}
    elif how == "on PATH":
        env = {"PATH": prefix / "bin"}
    elif how == "holds the binary":
        binary = shutil.copy(binary, prefix / "bin")
    else:
        place = ["--prefix", "../env"]
    user.run(binary, "install", *place, env=env)
    argv = json.loads((prefix / "share/jupyter/kernels/kern-python/kernel.json").read_text())[
        "argv"
    ]
    assert Path(argv[argv.index("--python") + 1]).parent == prefix / "bin"
    user.run(binary, "uninstall", *(place if how == "prefix" else []), env=env)
    assert names(prefix / "share/jupyter") == []


def test_a_kernel_installed_by_go_run_outlives_gos_folders(user):
    env = {**os.environ, "JUPYTER_DATA_DIR": str(user.jupyter_data), "CGO_ENABLED": "0"}
    for _ in range(2):  # Go runs a new program from a temporary folder, and then from its cache
        run = ["go", "run", "-trimpath", "./cmd/kern-kernel", "install", "--python", PYTHON_OLDEST]
        subprocess.run(run, cwd=ROOT, env=env, check=True)
        folder = user.jupyter_data / "kernels/kern-python"
        assert Path(json.loads((folder / "kernel.json").read_text())["argv"][0]).parent == folder
    assert run_cell(user, "kern-python", "print(6 * 7)") == "42\n"


def test_another_programs_kernelspec_is_never_changed(user):
    theirs = user.jupyter_data / "kernels/r/kernel.json"
    theirs.parent.mkdir(parents=True)
    theirs.write_text('{"argv": ["R"]}')
    assert "another --name" in user.kern_kernel("install", "--name", "R", status=1).stderr
    assert "not one of" in user.kern_kernel("uninstall", "--name", "r", status=1).stderr
    user.kern_kernel("uninstall")
    assert theirs.read_text() == '{"argv": ["R"]}'


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["install", "--name", "../x"], 2, "cannot name a kernel"),
        (["install", "--name", ""], 2, "cannot name a kernel"),
        (["install", "--user", "--sys-prefix"], 2, "only one of"),
        (["install", "--mount", "../home:/data"], 2, "home"),
        (["install", "--engine", "builtin", "--image", "a"], 2, "kern"),
        (["install", "--python", "/no/python"], 125, "/no/python"),
        (["install", "--node", "/no/node"], 125, "/no/node"),
        (["uninstall", "--name", "absent"], 1, "absent"),
        (["uninstall", "--name", ""], 2, "empty"),
    ],
)
def test_bad_input_installs_nothing(user, args, status, message):
    assert message in user.kern_kernel(*args, status=status).stderr
    assert names(user.jupyter_data) == []
