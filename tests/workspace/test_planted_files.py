"""What a cell leaves in the workspace gives a later command nothing more of the user's."""

import json
import os


def test_a_link_in_place_of_an_input_passes_no_other_file(user):
    (user.base / "keys.json").write_text('{"token": "hunter2"}')
    (user.base / "shared.py").write_text("print('shared')")
    (user.work / "job.py").write_text("print(globals().get('token'))")
    for name, target in (("p.json", "keys.json"), ("a.py", "keys.json"), ("b.py", "shared.py")):
        (user.work / name).symlink_to(user.base / target)
    script = ("exec", "--workspace", ".")
    for command in (("run", "job.py", "-f", "p.json"), ("run", "a.py"), (*script, "a.py")):
        done = user.kern_kernel(*command, status=2)
        assert "a link that a cell could have made" in done.stderr
    done = user.kern_kernel(*script, "b.py")
    assert done.stdout == "shared\n" and "a link that a cell could have made" in done.stderr


def test_a_fifo_in_place_of_a_kernelspec_stops_no_run(user):
    (user.work / "kernels/python3").mkdir(parents=True)
    os.mkfifo(user.work / "kernels/python3/kernel.json")
    cell = {"cell_type": "code", "source": "print(42)", "metadata": {}, "outputs": []}
    notebook = {"nbformat": 4, "metadata": {"kernelspec": {"name": "python3"}}, "cells": [cell]}
    (user.work / "a.ipynb").write_text(json.dumps(notebook))
    done = user.kern_kernel("run", "a.ipynb", "--shell", "plain", env={"JUPYTER_PATH": user.work})
    assert done.stdout == "42\n"


def test_no_thread_of_the_reaper_keeps_a_capability(each_user, engine):
    """The Go tests cannot see this: they link C, whose threads Go does not reach."""
    code = "grep -hE '^Cap(Eff|Prm)' /proc/1/task/*/status | cut -f2 | sort -u"
    done = each_user.kern_kernel("exec", "--engine", engine, "--language", "bash", "-c", code)
    assert done.stdout == "0000000000000000\n"
