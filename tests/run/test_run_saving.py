"""Whatever ends a run, its output is a valid notebook that holds what ran."""

import json
import signal
import subprocess

import pytest
from notebook_files import code, printed, read_valid, write_notebook

from support import assert_gone, descendants, wait_for

PLAIN = ("--shell", "plain")


def saved_text(path):
    """All that the cells have printed. Reading fails if a save is ever seen half done."""
    cells = json.loads(path.read_text())["cells"] if path.exists() else []
    return "".join("".join(o.get("text", "")) for cell in cells for o in cell["outputs"])


@pytest.mark.parametrize(
    ("how", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143)]
)
def test_signal_in_mid_run(user, how, status):
    busy = """
        import time
        for i in range(6000):
            print("line", i, "x" * 1000)
            time.sleep(0.01)
    """
    source = write_notebook(user.work / "a.ipynb", code("print('one')"), code(busy), code("3"))
    out = user.work / "out.ipynb"
    argv = (user.binary, "run", source, "-o", out, *PLAIN)
    process = user.popen(*argv, stdout=subprocess.DEVNULL)
    wait_for(lambda: "line 20 " in saved_text(out))
    boxed = descendants(process.pid)
    process.send_signal(how)
    assert process.wait(60) == status
    assert_gone(boxed)

    first, second, third = read_valid(out).cells
    assert printed(first) == "one\n"
    assert "line 20 " in printed(second)
    assert (third.execution_count, third.outputs) == (None, [])
    if how != signal.SIGKILL:
        assert second.outputs[-1].ename == "KeyboardInterrupt"


def test_run_outlives_its_reader(user):
    source = write_notebook(user.work / "a.ipynb", code("print('x' * 1_000_000)"), code("print(2)"))
    argv = (user.binary, "run", source, "-o", "out.ipynb", *PLAIN)
    process = user.popen(*argv, stdout=subprocess.PIPE)
    process.stdout.close()
    assert process.wait(60) == 0
    assert printed(read_valid(user.work / "out.ipynb").cells[1]) == "2\n"


def test_late_output_goes_to_its_own_cell(user):
    source = write_notebook(
        user.work / "a.ipynb",
        code("""
            import threading
            go = threading.Event()
            handle = display("waiting", display_id=True)
            thread = threading.Thread(target=lambda: (go.wait(), handle.update("done")))
            thread.start()
        """),
        code("go.set(); thread.join()"),
        code("import atexit; _ = atexit.register(print, 'goodbye')"),
    )
    user.kern_kernel("run", source, "-o", "out.ipynb", *PLAIN)
    first, second, third = read_valid(user.work / "out.ipynb").cells
    assert [output.data["text/plain"] for output in first.outputs] == ["'done'"]
    assert second.outputs == []
    assert printed(third) == "goodbye\n"


def test_links_from_a_cell_are_not_followed(user):
    private = user.home / "private"
    private.mkdir()
    for name in ("a.ipynb", "b.ipynb"):
        (private / name).write_text("private")
    (user.work / "results").mkdir()
    # A save may put the file back between a removal and the link, so the cell tries until it wins.
    plant = f"""
        import os, shutil
        os.symlink("{private}/a.ipynb", "link")
        os.replace("link", "a.ipynb")
        for _ in range(1000):
            shutil.rmtree("results", ignore_errors=True)
            if not os.path.exists("results"):
                try:
                    os.symlink("{private}", "results")
                    break
                except FileExistsError:
                    pass
        print("planted")
    """
    source = write_notebook(user.work / "in.ipynb", code(plant))
    outputs = ("-o", "a.ipynb", "-o", "results/b.ipynb")
    done = user.kern_kernel("run", source, *outputs, *PLAIN, status=1)

    assert [path.read_text() for path in private.iterdir()] == ["private", "private"]
    (rescued,) = user.tmp.glob("kern-rescued-*.ipynb")
    assert f"saved it as {rescued}" in done.stderr
    for path in (user.work / "a.ipynb", rescued):
        assert printed(read_valid(path).cells[0]) == "planted\n"


def test_unwritable_output_fails_before_any_cell(ordinary_user):
    user = ordinary_user
    source = write_notebook(user.work / "a.ipynb", code("print('ran')"))
    (user.work / "locked").mkdir(mode=0o555)
    (user.work / "kept.ipynb").touch(mode=0o444)
    for path in ("locked/out.ipynb", "kept.ipynb"):
        done = user.kern_kernel("run", source, "-o", path, status=2)
        assert (done.stdout, done.stderr) == (
            "",
            f"kern-kernel: cannot write {path}: permission denied\n",
        )


def test_deep_json_from_a_cell_can_be_read_again(user):
    deep = """
        import json
        display({"application/json": json.loads("[" * 600 + "]" * 600)}, raw=True)
    """
    source = write_notebook(user.work / "a.ipynb", code(deep))
    for _ in range(2):
        user.kern_kernel("run", source, "-o", source, *PLAIN)
    assert read_valid(source).cells[0].outputs[0].data["application/json"].count("[") == 600


@pytest.mark.parametrize("command", ["run n.ipynb", "exec -c 42"])
def test_output_that_cannot_be_written_fails_the_command(user, command):
    write_notebook(user.work / "n.ipynb", code("print(42)"))
    done = user.run("sh", "-c", f"kern-kernel {command} --shell plain > /dev/full", status=1)
    assert "the output could not be written" in done.stderr


def test_a_clean_run_drops_papermills_record_of_a_failure(user):
    path = write_notebook(user.work / "n.ipynb", code("1"))
    failed = json.loads(path.read_text())
    failed["metadata"]["papermill"] = {"exception": True, "parameters": {"kept": 1}}
    failed["cells"][0]["metadata"]["papermill"] = {"exception": True, "status": "failed"}
    path.write_text(json.dumps(failed))
    user.kern_kernel("run", "n.ipynb", "-o", "n.ipynb", *PLAIN)
    clean = read_valid(path)
    assert clean.metadata.papermill == {"exception": None, "parameters": {"kept": 1}}
    assert "papermill" not in clean.cells[0].metadata
