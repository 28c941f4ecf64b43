"""Where a notebook's files go, and who its cells run as."""

import os
import pwd
import re
import subprocess

import pytest

from support import wait_for


def write_script(folder, cells, name="job.py"):
    mark = "// %%" if name.endswith(".js") else "# %%"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text("".join(f"{mark}\n{cell}\n" for cell in cells))
    return folder / name


def run(user, folder, *cells, flags=(), name="job.py", **options):
    script = write_script(folder, cells, name)
    user.own(user.base)
    return user.kern_kernel("run", "--shell", "plain", *flags, script, **options)


def notes(done):
    return re.findall(r"\[kern-kernel: (.* was saved .*)\]", done.stderr)


ARCHIVE = """\
import io, os, subprocess, tarfile
with tarfile.open("survey.tgz", "w:gz") as archive:
    entry = tarfile.TarInfo("survey/rows.csv")
    entry.uid, entry.gid, entry.mode, entry.mtime = 1234, 1234, 0o750, 86400
    archive.addfile(entry, io.BytesIO())
subprocess.run(["tar", "xzf", "survey.tgz"], check=True)
tarfile.open("survey.tgz").extractall("again")
unpacked = os.stat("again/survey/rows.csv")
print(oct(unpacked.st_mode), unpacked.st_mtime)"""


def test_a_cell_is_the_user_at_the_real_path(each_user, engine):
    user = each_user
    (user.work / "v2.csv").write_text("7")
    (user.work / "latest.csv").symlink_to(user.work / "v2.csv")
    who = "import getpass; print(os.getuid(), getpass.getuser(), __file__, os.path.expanduser('~'))"
    link = "print(open('latest.csv').read())"
    done = run(user, user.work, ARCHIVE, who, link, flags=["--engine", engine])
    identity = f"{user.uid} {pwd.getpwuid(user.uid).pw_name}" if user.uid else "1000 box"
    assert done.stdout == f"0o100750 86400.0\n{identity} {user.work}/job.py {user.home}\n7\n"
    assert (user.work / "survey/rows.csv").stat().st_uid == user.uid


def test_the_home_lasts_and_is_its_workspaces_alone(each_user, engine):
    user, flags = each_user, ["--engine", engine]
    (user.home / "diary.txt").write_text("secret")
    first, second = user.home / "first", user.home / "second"
    save = "import pathlib; _ = (pathlib.Path.home() / 'clean.csv').write_text('x' * 2048)"
    look = "import os; print(sorted(os.listdir(os.path.expanduser('~'))))"
    fresh = f"%%kern ephemeral\n{look}"
    done = run(user, first, save, "%kern restart", look, fresh, "%kern status", flags=flags)
    assert done.stdout.count("['clean.csv', 'first']") == 2
    [stored] = user.home.glob(".local/share/kern-kernel/homes/*/files/clean.csv")
    assert f"private, 2k in {stored.parent}\n" in done.stdout
    [note] = notes(done)
    assert f"{user.home}/clean.csv was saved in this workspace's private home, as {stored}." in note
    assert not (user.home / "clean.csv").exists()

    again = run(user, first, look, flags=flags)
    assert (again.stdout, notes(again)) == ("['clean.csv', 'first']\n", [])
    assert run(user, second, look, flags=flags).stdout == "['second']\n"
    report = user.kern_kernel("doctor", *flags).stdout
    assert "private homes (2)" in report and f"rm -rf {stored.parents[2]}`" in report


@pytest.mark.parametrize("under", ["home", "work"])
@pytest.mark.parametrize(
    ("name", "code", "flags"),
    [
        ("job.py", "import os; _ = os.system('mkdir ../out; echo 1 > ../out/m')", ["--rollback"]),
        ("job.py", "import os; os.mkdir('../out'); open('../out/m', 'w').close()", ["--ephemeral"]),
        (
            "job.js",
            "let fs = require('fs'); fs.mkdirSync('../out'); fs.writeFileSync('../out/m', '')",
            [],
        ),
    ],
    ids=["child", "ephemeral", "node"],
)
def test_a_file_beside_the_workspace_gets_a_note(user, engine, under, name, code, flags):
    project = getattr(user, under) / "project"
    write_script(project, [], "pyproject.toml")
    options = {"flags": ["--engine", engine, *flags], "name": name}
    [note] = notes(run(user, project / "notebooks", code, **options))
    where = "this workspace's private home" if under == "home" else "the sandbox's own temporary"
    assert note.startswith(f"{project}/out/m was saved in {where}")
    assert "--allow project" in note and not (project / "out").exists()

    options["flags"] += ["--allow", "project"]
    assert notes(run(user, project / "notebooks", code, **options)) == []
    assert (project / "out/m").exists()


def test_only_the_first_visible_file_gets_a_note(user):
    def shell(command):
        return f"import os; assert os.system({command!r}) == 0"

    unseen = shell("mkdir ~/.cache ~/out; touch ~/.cache/model ~/.history /tmp/scratch here")
    cells = [unseen, "import sys; print('then', file=sys.stderr)", shell("touch ~/out/a")]
    done = run(user, user.work, *cells, shell("touch ~/b"))
    [note] = notes(done)
    assert done.stderr.startswith("then\n")
    assert note.startswith(f"{user.home}/out/a ") and f"--allow write={user.home}/out`" in note


def test_exec_notes_a_file_beside_a_named_workspace(user, engine):
    flags = ["--engine", engine, "--workspace", user.work, "--"]
    done = user.kern_kernel("exec", *flags, "touch", user.base / "out.csv", "/home/box/own")
    [note] = notes(done)
    assert note.startswith(f"{user.base}/out.csv was saved in the sandbox's own temporary folder")


def test_temporary_files_of_a_killed_kernel_are_cleared(user):
    def left():
        return [folder for folder, _, files in os.walk(user.base) if "big" in files]

    cell = "import os; os.system('touch /tmp/big /var/tmp/big; sleep 60')"
    script = write_script(user.work, [cell])
    process = user.popen(user.binary, "run", script, stderr=subprocess.DEVNULL)
    wait_for(lambda: len(left()) == 2, "the cell's files")
    process.kill()
    process.wait()
    run(user, user.work, "1")
    assert left() == []


def test_the_set_up_has_the_grants_and_not_the_home(user, engine):
    (user.base / "sets").mkdir()
    (user.base / "sets/rows").write_text("7")
    run(user, user.work, "import os; os.system('touch ~/planted')")
    setup = f"test ! -e ~/planted -a ! -e {user.home}/planted && cp {user.base}/sets/rows ."
    flags = ["--engine", engine, "--setup", setup, "--allow", f"read={user.base}/sets"]
    assert run(user, user.work, "print(open('rows').read())", flags=flags).stdout.endswith("7\n")


def test_an_output_is_not_saved_through_a_link_in_a_grant(user):
    (user.base / "out").mkdir()
    (user.base / "out/runs").symlink_to(user.home)
    flags = ["--allow", f"write={user.base}/out", "-o", user.base / "out/runs/a.ipynb"]
    assert "is a link" in run(user, user.work, "1", flags=flags, status=2).stderr
    assert not (user.home / "a.ipynb").exists()
