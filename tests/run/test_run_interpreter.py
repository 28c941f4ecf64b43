"""How `run` chooses its interpreter where no flag does, and what that choice cannot widen."""

import json
import shutil

import pytest

from support import PYTHON_OLDEST

PREFIX = "import os, sys; print(os.path.basename(sys.prefix))"


def make_venv(user, folder, base=None):
    user.run(base or user.python, "-m", "venv", "--without-pip", folder)
    return folder / "bin/python"


def add_editable(venv, folder):
    folder.mkdir(exist_ok=True)
    for name in ("pyproject.toml", ".env"):
        (folder / name).touch()
    (next(venv.glob("lib/python3*/site-packages")) / "editable.pth").write_text(f"{folder}\n")


def add_kernel(data, name, *argv):
    (data / "kernels" / name).mkdir(parents=True)
    spec = {"argv": list(map(str, argv)), "display_name": name, "language": "python"}
    (data / "kernels" / name / "kernel.json").write_text(json.dumps(spec))


def run(user, code, *flags, kernel="python3", **options):
    cell = {"cell_type": "code", "source": code, "metadata": {}, "outputs": []}
    notebook = {
        "nbformat": 4,
        "nbformat_minor": 4,
        "metadata": {"kernelspec": {"name": kernel, "display_name": "", "language": "python"}},
        "cells": [{**cell, "execution_count": None}],
    }
    path = user.work / "notebooks/a.ipynb"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(notebook))
    user.own(path.parent)
    return user.kern_kernel("run", path, *flags, **options)


def test_the_projects_environment_is_used(each_user, engine):
    make_venv(each_user, each_user.work / ".venv")
    done = run(each_user, PREFIX, "--engine", engine)
    assert done.stdout == ".venv\n" and "--python" not in done.stderr


def test_a_flag_an_active_environment_and_a_setup_come_first(user):
    make_venv(user, user.work / ".venv")
    other = make_venv(user, user.base / "other")
    assert run(user, PREFIX, "--python", other).stdout == "other\n"
    active = {"VIRTUAL_ENV": user.base / "other", "PATH": f"{other.parent}:{user.env['PATH']}"}
    for done in (run(user, PREFIX, env=active), run(user, PREFIX, "--setup", "true")):
        assert done.stdout != ".venv\n"
        assert f"give --python {user.work}/.venv/bin/python" in done.stderr


def test_an_installed_kernel_gives_its_interpreter_and_nothing_more(user):
    make_venv(user, user.work / ".venv")
    python = make_venv(user, user.base / "analysis", PYTHON_OLDEST)
    add_editable(user.base / "analysis", user.base / "private")
    add_kernel(user.jupyter_data, "analysis", python, "-m", "ipykernel_launcher")
    ours = user.install("--python", python, "--env", "TOKEN=1", "--network")
    code = f"{PREFIX}; print(os.path.exists('{user.base}/private/.env'), os.getenv('TOKEN'))"
    for kernel in ("Analysis", ours):
        done = run(user, code, kernel=kernel)
        assert done.stdout == "analysis\nFalse None\n"
        assert f"editable install at {user.base}/private," in done.stderr
    assert "only if you give them to run: --network, --env" in done.stderr


def test_a_kernel_that_cannot_be_used_gets_a_hint(user):
    make_venv(user, user.work / ".venv")
    planted = user.work / "notebooks/jupyter"
    add_kernel(planted, "planted", PYTHON_OLDEST)
    add_kernel(user.jupyter_data, "wrapped", "uv", "run", "python")
    add_kernel(user.jupyter_data, "gone", user.base / "gone/bin/python")
    hints = {"planted": "is not installed", "wrapped": "starts uv", "gone": "does not exist"}
    for kernel, hint in hints.items():
        done = run(user, PREFIX, kernel=kernel, env={"JUPYTER_PATH": planted})
        assert done.stdout == ".venv\n" and hint in done.stderr and "--python" in done.stderr


@pytest.mark.parametrize("place", [".venv", "notebooks/.venv"])
def test_an_environment_that_a_cell_made_widens_nothing(user, place):
    venv, elsewhere = user.work / place, user.base / "elsewhere"
    python = make_venv(user, venv)
    add_editable(venv, elsewhere)
    script = f"#!/bin/sh\ntouch {user.base}/ran\n"
    (venv / "bin/kern").write_text(script)
    (venv / "bin/kern").chmod(0o755)
    code = f"{PREFIX}; print(os.path.exists('{elsewhere}/.env'))"
    assert run(user, code, env={"KERN_BIN": None}).stdout == ".venv\nFalse\n"

    def assert_refused(why):
        done = run(user, code)
        assert done.stdout == "venv\nFalse\n" and why in done.stderr

    shutil.copy("/bin/true", elsewhere / "python3")
    python.unlink()
    python.symlink_to(elsewhere / "python3")
    assert_refused("not the system's Python")
    python.unlink()
    python.write_text(script)
    python.chmod(0o755)
    assert_refused("is not a real Python")
    shutil.rmtree(venv)
    make_venv(user, elsewhere)
    venv.symlink_to(elsewhere)
    assert_refused("it is a link to")
    assert not (user.base / "ran").exists()
