"""What people expect of a Python script that is given as a file."""

import pytest

SCRIPT = """\
import inspect, multiprocessing
FACTOR = 3
def scale(x): return x * FACTOR
class Empty: pass
if __name__ == "__main__":
    from concurrent.futures import ProcessPoolExecutor
    multiprocessing.set_start_method("spawn")
    with ProcessPoolExecutor(1) as pool:
        print(pool.submit(scale, 4).result())
    print(inspect.getsource(scale) + inspect.getsource(Empty), end="")
    1 / 0
"""
NAMED = 'File "/workspace/job.py", line 11, in <module>\n    1 / 0\n'


@pytest.mark.parametrize(
    ("command", "traceback"),
    [
        (["exec"], NAMED),
        (["exec", "--workspace", "."], NAMED),
        (["exec", "--shell", "ipython"], "ZeroDivisionError"),
        (["run", "--shell", "plain"], "ZeroDivisionError"),
    ],
    ids=["text-only", "in-workspace", "ipython", "run"],
)
def test_a_script_spawns_workers_and_has_its_source(user, command, traceback):
    (user.work / "job.py").write_text(SCRIPT)
    done = user.kern_kernel(*command, "job.py", status=1)
    assert done.stdout.startswith("12\ndef scale(x): return x * FACTOR\nclass Empty: pass\n")
    assert traceback in done.stdout + done.stderr


@pytest.mark.parametrize("shell", ["plain", "ipython"])
def test_a_script_keeps_its_imports_after_a_rollback(user, shell):
    cells = [
        "import os, sys\nlap = 1",
        "%kern checkpoint a",
        "lap = 2",
        "%kern rollback a",
        "print(lap, os.path.basename(__file__), sys.path.count(os.path.dirname(__file__)))",
    ]
    (user.work / "job.py").write_text("".join(f"# %%\n{cell}\n" for cell in cells))
    done = user.kern_kernel("run", "--shell", shell, "job.py")
    assert done.stdout.endswith("1 job.py 1\n")
