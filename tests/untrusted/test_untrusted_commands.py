"""--untrusted from the command line: what is left on disk, and what can grant."""

import json
import os
import signal
import subprocess

import nbformat
import pytest

from support import assert_gone, descendants

MARK = "left-behind"
WRITE = f"""import os, shutil
shutil.rmtree("data"); os.mkdir("data")
for folder in [".", "data", os.path.expanduser("~"), "/tmp", "/var/tmp"]:
    open(folder + "/{MARK}", "w").write("x")
open("input.txt", "a").write(" more")
print(open("input.txt").read(), os.listdir("data"), os.listdir(".deps/x"), flush=True)
"""
WRITTEN = f"text more ['{MARK}'] ['{MARK}']\n"
SETUP = ("--setup", f"mkdir /workspace/.deps/x && touch /workspace/.deps/x/{MARK}")


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def furnish(user, *cells):
    (user.work / "data").mkdir()
    (user.work / "data/old.csv").write_text("1")
    (user.work / "input.txt").write_text("text")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    (user.work / "book.ipynb").write_text(nbformat.writes(notebook))
    return snapshot(user.own(user.work))


def assert_nothing_left(user, before):
    assert snapshot(user.work) == before
    assert not list(user.base.rglob(MARK))
    assert not (user.home / ".local/share/kern-kernel/homes").exists()


def test_nothing_is_left_after_sigkill(each_user, engine):
    before = furnish(each_user, WRITE, "import time; time.sleep(100)")
    command = (each_user.binary, "run", "book.ipynb", "--untrusted", "--engine", engine, *SETUP)
    run = each_user.popen(*command, stdout=subprocess.PIPE)
    assert WRITTEN in iter(run.stdout.readline, "")
    boxes = descendants(run.pid)
    run.send_signal(signal.SIGKILL)
    assert_gone(boxes)
    assert_nothing_left(each_user, before)


def test_node_and_the_list_of_files(user, engine):
    before = furnish(user)
    code = f"""require("fs").writeFileSync("{MARK}", require("fs").readFileSync("input.txt"))
display.html("<b onclick='x()'>a</b>")"""
    flags = ("--untrusted", "--engine", engine, "--language", "node", "--workspace", ".")
    result = json.loads(user.kern_kernel("exec", *flags, "--json", "-c", code).stdout)
    assert result["files"] == [{"path": MARK, "size": 4, "change": "created"}]
    assert result["results"][0]["text/html"] == "<b>a</b>"
    assert_nothing_left(user, before)


def test_a_big_folder_is_not_copied(each_user):
    with open(each_user.work / "big", "w") as big:
        big.truncate(100 << 30)
    each_user.own(each_user.work)
    code = "import os; print(os.path.getsize('big') >> 30)"
    done = each_user.kern_kernel("exec", "--untrusted", "--workspace", ".", "-c", code)
    assert done.stdout == "100\n"


@pytest.mark.parametrize("size", [1, 100 << 30])
def test_without_an_overlay_a_folder_is_copied_or_refused(user, size):
    """The system refuses an overlay of a folder that has a mount inside."""
    before = furnish(user, WRITE + "print(os.readlink('link'), os.listdir('disk'))")
    script = f"""mkdir disk; ln -s /etc/passwd link; mount -t tmpfs none disk
        truncate -s {size} disk/file; "$@"; status=$?; umount disk; rm -r disk link; exit $status"""
    namespace = ("unshare", "--mount", "--map-current-user", "--keep-caps", "sh", "-c", script, "-")
    command = (user.binary, "run", "book.ipynb", "--untrusted", "--engine", "builtin", *SETUP)
    done = user.run(*namespace, *command, status=0 if size == 1 else 125)
    if size == 1:
        assert WRITTEN + "/etc/passwd ['file']\n" in done.stdout
    else:
        assert "too large to copy" in done.stderr and "smaller folder" in done.stderr
    assert_nothing_left(user, before)


def test_a_saved_notebook_holds_no_script(user):
    cell = """from IPython.display import *; import ipywidgets
display(Javascript("evil()"), ipywidgets.HTML("<b>fine</b><script>evil()</script>"))"""
    furnish(user, cell)
    saved = user.kern_kernel("run", "book.ipynb", "--untrusted", "-o", "-").stdout
    notebook = nbformat.reads(saved, 4)
    assert "application/javascript" not in saved and "dropped a script" in saved
    assert '"value": "<b>fine</b>"' in json.dumps(notebook.metadata.widgets)


@pytest.mark.parametrize("by_file", [False, True])
def test_only_flags_grant(user, by_file):
    for name in ("recorded", "listed", "flagged"):
        (user.base / name).mkdir()
    look = f"import os; print([n for n in os.listdir('{user.base}') if n.endswith('ed')])"
    furnish(user, look, "%kern status", f"%kern allow read {user.base}/recorded")
    settings = f'untrusted = {str(by_file).lower()}\nnetwork = true\nallow = ["read=../listed"]\n'
    (user.work / "kern-kernel.toml").write_text(settings)
    user.kern_kernel("trust")
    user.kern_kernel("allow", "read", user.base / "recorded")
    flags = ["--allow", f"read={user.base}/flagged"] + ([] if by_file else ["--untrusted"])
    done = user.kern_kernel("run", "book.ipynb", *flags, status=1)
    assert "['flagged']" in done.stdout
    assert "untrusted    on" in done.stdout and "network      off" in done.stdout
    assert "was not allowed" in done.stderr and "only as flags" in done.stderr


def test_the_folder_does_not_choose_the_interpreter(user):
    furnish(user, "import sys; print(sys.prefix)")
    user.run(user.python, "-m", "venv", "--without-pip", ".venv")
    pyenv = user.home / ".pyenv"
    user.run(user.python, "-m", "venv", "--without-pip", pyenv / "versions/theirs")
    (pyenv / "shims").mkdir()
    (pyenv / "shims/python3").write_text("#!/bin/sh\nexport PYENV_ROOT\n")
    (pyenv / "shims/python3").chmod(0o755)
    (user.work / ".python-version").write_text("theirs\n")
    env = {"PATH": f"{pyenv}/shims{os.pathsep}{user.env['PATH']}"}
    prefix = user.kern_kernel("run", "book.ipynb", "--untrusted", env=env).stdout
    assert prefix and str(user.base) not in prefix
    assert str(user.base) in user.kern_kernel("run", "book.ipynb", env=env).stdout


def test_install_leaves_wider_flags_out_and_uninstall_removes_it(user):
    user.kern_kernel("install", "--user", "--network", "--env", "KEY=secret", "--memory", "1g")
    folder = user.jupyter_data / "kernels/kern-python-untrusted"
    argv = json.loads((folder / "kernel.json").read_text())["argv"]
    flags = [arg for arg in argv if arg.startswith("--")]
    assert flags == ["--language", "--untrusted", "--memory", "--python", "--node"]
    user.kern_kernel("install", "--user", "--untrusted", "--network")
    argv = json.loads((folder / "kernel.json").read_text())["argv"]
    assert argv.count("--untrusted") == argv.count("--network") == 1
    user.kern_kernel("uninstall", "--user")
    assert not folder.exists()
