"""What a release stored opens whole in today's binary."""

import json
import shutil

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from promise_checks import losses

from support import program, wait_for

FILL = """
import os
os.makedirs("deep/er/empty"); os.makedirs("n" * 120)
open("deep/données.bin", "wb").write(bytes(range(256)) * 999)
open("n" * 120 + "/long name.txt", "w").write("long")
open("tool.sh", "w").write("echo hi"); os.chmod("tool.sh", 0o755); os.utime("tool.sh", (9e8, 9e8))
"""
# Each run leaves another value.
SETUP = """echo "VALUE = '$(cat /proc/sys/kernel/random/uuid)'" > .deps/installed.py"""
READ_VALUE = "import installed; print(installed.VALUE)"


def tree(root):
    """Return each file's content, mode and time, and each folder."""
    return {
        str(path.relative_to(root)): path.is_dir()
        or (path.read_bytes(), path.stat().st_mode, int(path.stat().st_mtime))
        for path in root.rglob("*")
    }


def test_a_lasting_workspace_and_its_deps(user, old, new, engine):
    box = ["--engine", engine, "--workspace", user.work, "--setup", SETUP]
    value = user.run(old, "exec", *box, "-c", FILL + READ_VALUE).stdout
    stored = tree(user.work)
    assert user.run(new, "exec", *box, "-c", READ_VALUE).stdout == value, "the set-up ran again"
    assert stored.items() <= tree(user.work).items()
    change = "import shutil; shutil.rmtree('deep'); open('tool.sh', 'a').write('!')"
    user.run(new, "exec", *box, "-c", change)
    assert (user.work / "tool.sh").read_text() == "echo hi!" and not (user.work / "deep").exists()


def test_a_snapshot_and_its_deps(user, old, new):
    def value(binary, workspace, code):
        return user.run(
            binary, "exec", "--workspace", workspace, "--setup", SETUP, "-c", code
        ).stdout

    first, archive, copy = (
        value(old, user.work, FILL + READ_VALUE),
        "../a.tar.gz",
        user.base / "copy",
    )
    user.run(old, "snapshot", "--workspace", user.work, archive)
    user.run(new, "restore", "--workspace", copy, archive)
    assert tree(copy) == tree(user.work)
    assert value(new, copy, READ_VALUE) == first, "the set-up ran again"


@pytest.mark.parametrize("language", ["python", "node"])
def test_the_history_of_repl(user, old, new, language):
    def tmux(*args):
        return user.run(program("tmux"), "-u", "-S", user.tmp / "tmux", *args).stdout

    def shows(window, text):
        wait_for(lambda: text in tmux("capture-pane", "-p", "-t", window), repr(text))

    def start(window, binary):
        repl = [binary, "repl", "--language", language]
        tmux("-f", "/dev/null", "new-session", "-d", "-s", window, *repl)
        wait_for(lambda: tmux("capture-pane", "-p", "-t", window).strip().endswith(">"), "a prompt")

    try:
        start("old", old)
        tmux("send-keys", "-t", "old", '"<é" + "&>"', "Enter")
        shows("old", "<é&>")
        start("new", new)
        tmux("send-keys", "-t", "new", "Up", "Enter")
        shows("new", "<é&>")
    finally:
        tmux("kill-server")


@pytest.mark.usefixtures("install_kernel")
def test_installed_kernelspecs(user, old, new):
    place = shutil.copy(old, user.base / "kern-kernel")
    user.run(place, "install", "--user")
    flags = ["--shell", "plain", "--env", "KEPT=42", "--memory", "300m", "--timeout", "1m"]
    user.run(place, "install", "--user", "--name", "flagged", *flags)
    kernels = user.jupyter_data / "kernels"
    for spec in kernels.glob("*/kernel.json"):
        assert json.loads(spec.read_text())["argv"][0] == str(place)
    place.unlink()
    shutil.copy(new, place)

    cells = {
        "kern-python": "print(6 * 7)",
        "kern-node": "console.log('' + 6 * 7)",
        "flagged": "import os; print(os.environ['KEPT'])",
    }
    for spec in kernels.iterdir():
        manager, client = start_new_kernel(kernel_name=spec.name)
        try:
            seen = []
            client.execute_interactive(cells.pop(spec.name), output_hook=seen.append, timeout=60)
            assert "".join(message["content"].get("text", "") for message in seen) == "42\n"
        finally:
            client.stop_channels()
            manager.shutdown_kernel()
    assert not cells

    # They are still known as this program's own.
    user.run(place, "install", "--user", "--name", "flagged")
    user.run(place, "uninstall", "--user")
    assert not list(kernels.glob("*"))


def test_a_saved_notebook(user, old, new):
    cells = [
        nbformat.v4.new_markdown_cell("# Título"),
        nbformat.v4.new_code_cell("n = 1", metadata={"tags": ["parameters"], "own": [1.5]}),
        nbformat.v4.new_code_cell("print(n); display({'a': n}); n * 7"),
    ]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), user.work / "source.ipynb")
    run = ["run", "--shell", "plain", "--no-timings"]
    user.run(old, *run, "source.ipynb", "-p", "n=6", "-o", "saved.ipynb")
    user.run(new, *run, "saved.ipynb", "-o", "again.ipynb")
    saved, again = (
        json.loads((user.work / name).read_text()) for name in ("saved.ipynb", "again.ipynb")
    )
    assert saved["cells"][-1]["outputs"][-1]["data"]["text/plain"] == ["42"]
    assert losses(saved, again) == []
    assert again["cells"] == saved["cells"]
