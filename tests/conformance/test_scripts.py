"""What people expect of a script that is given as a file."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from support import NODE, NODE_FLOOR, NODE_NEWEST, PYTHON, PYTHON_IPYTHON_FLOOR

INTERPRETERS = {
    "python": ("python", PYTHON),
    "oldest-node": ("node", NODE_FLOOR),
    "newest-node": ("node", NODE_NEWEST),
}


@pytest.fixture
def user(module_user):
    """All share a home, since a new one has to unpack and compile the shims."""
    yield module_user
    for entry in module_user.work.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def scripts(language):
    return tomllib.loads((Path(__file__).parent / f"scripts/{language}.toml").read_text())


@pytest.mark.parametrize(
    ("interpreter", "name"),
    [
        (interpreter, name)
        for interpreter, (language, _) in INTERPRETERS.items()
        for name in scripts(language)
        if not name.endswith(".json")
    ],
)
def test_a_script_behaves_as_under_its_interpreter(user, interpreter, name):
    language, program = INTERPRETERS[interpreter]
    for file, text in scripts(language).items():
        (user.work / file).parent.mkdir(exist_ok=True)
        (user.work / file).write_text(text)
    own = user.run(program, name, status=None, stdin=subprocess.DEVNULL)
    for command in ("exec", "run"):
        flags = (f"--{language}", program, "--workspace", ".")
        assert user.kern_kernel(command, *flags, name, status=own.returncode).stdout == own.stdout


@pytest.mark.parametrize(
    ("name", "code", "printed"),
    [
        ("awaits.py", "import asyncio\nprint(await asyncio.sleep(0, 1))", "1\n"),
        ("escapes.py", "!echo 2", "2\n"),
        ("awaits.js", "console.log(await require('node:path').sep)", "/\n"),
        (
            "imports.js",
            "import os from 'node:os'\nconsole.log(typeof import.meta.resolve)",
            "function\n",
        ),
        ("absent.mjs", "console.log(import.meta.url)", "file:///workspace/absent.mjs\n"),
    ],
)
def test_a_file_runs_where_its_interpreter_would_refuse_or_lack_it(user, name, code, printed):
    (user.work / name).write_text(code)
    assert user.kern_kernel("exec", "--node", NODE, name).stdout == printed


@pytest.mark.parametrize("shell", ["plain", "ipython"])
def test_a_script_keeps_its_rich_output(user, shell):
    (user.work / "job.py").write_text(
        "import asyncio\n"
        "class Bold:\n    def _repr_html_(self): return '<b>'\n"
        "display({'text/markdown': repr(asyncio.get_running_loop)}, raw=True)\n"
        "Bold()\n"
    )
    done = user.kern_kernel("exec", "--json", "--python", PYTHON, "--shell", shell, "job.py")
    shown, value = json.loads(done.stdout)["results"]
    assert shown["text/markdown"] == "<built-in function get_running_loop>"
    assert value["text/html"] == "<b>"


@pytest.mark.parametrize(
    ("name", "code"),
    [("a.py", "n = 6\nn * 7"), ("a.js", "let n = 6 // six\nn * 7;"), ("a.mjs", "await 6 * 7")],
)
def test_a_program_gets_a_script_s_last_value(user, name, code):
    (user.work / name).write_text(code)
    done = user.kern_kernel("exec", "--json", name)
    assert json.loads(done.stdout)["results"] == [{"text/plain": "42"}]


def test_a_node_script_s_error_shows_its_line(user):
    (user.work / "a.js").write_text("const fail = () => null.size;\nfail();")
    said = json.loads(user.kern_kernel("exec", "--json", "a.js", status=1).stdout)
    assert said["error"]["traceback"][-2:] == [
        "    at Object.<anonymous> (/workspace/a.js:2:1)",
        "        fail();",
    ]


def test_code_that_runs_once_finds_no_running_loop(user):
    code = """import asyncio
try: asyncio.get_running_loop()
except RuntimeError: print(asyncio.get_event_loop().run_until_complete(asyncio.sleep(0, "none")))"""
    assert user.kern_kernel("exec", "-c", code).stdout == "none\n"


FAILING_TEST = """\
const { test } = require("node:test");
test("slow", () => new Promise((_, reject) => setTimeout(reject, 50, new Error("wrong"))));
console.log("started");
"""


@pytest.mark.parametrize(
    ("command", "code", "status"),
    [
        ("exec", FAILING_TEST, 1),
        ("run", FAILING_TEST, 1),
        ("run", f"// %%\n{FAILING_TEST}// %%\n1", 1),
        ("run", "// %%\nprocess.exitCode = 3\n// %%\nsetInterval(() => {}, 99); 1", 3),
        ("run", "// %%\nprocess.exitCode = 3\n// %%\nprocess.exitCode = 0", 0),
    ],
    ids=["exec-test", "run-test", "test-in-cells", "set-in-a-cell", "taken-back"],
)
def test_node_s_exit_code_is_the_command_s(user, command, code, status):
    (user.work / "check.js").write_text(code)
    user.kern_kernel(command, "--node", NODE, "check.js", status=status)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("job.py", "print(laps)"),
        ("job.js", "const URL = laps; console.log(String(URL))"),
        ("job.js", "var laps = laps ?? 1; console.log(String(laps))"),
    ],
)
def test_a_script_takes_parameters(user, name, code):
    (user.work / name).write_text(code)
    assert user.kern_kernel("run", name, "-p", "laps=3").stdout == "3\n"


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


@pytest.mark.parametrize(
    ("version", "status", "said"),
    [("14.21.3", 125, "18.19 or newer is needed"), ("18.3.0", 0, "Node 18.3.0 is too old")],
)
def test_an_old_node_is_named(user, version, status, said):
    (user.work / "age.cjs").write_text(
        f"Object.defineProperty(process.versions, 'node', {{ value: '{version}' }})"
    )
    flags = ("--workspace", ".", "--env", "NODE_OPTIONS=--require /workspace/age.cjs")
    done = user.kern_kernel("exec", "--language", "node", *flags, "-c", "1", status=status)
    assert said in done.stderr


def test_an_old_ipython_is_named(user):
    age = "import IPython; IPython.version_info, IPython.__version__ = (7, 16), '7.16'"
    (user.work / ".deps").mkdir()
    (user.work / ".deps/age.pth").write_text(age)
    flags = ("--workspace", ".", "--python", PYTHON_IPYTHON_FLOOR, "--shell", "auto")
    done = user.kern_kernel("exec", *flags, "-c", "6 * 7")
    assert done.stdout == "42\n" and "IPython 7.16 is too old" in done.stderr


@pytest.mark.parametrize("code", ["for (;;);", "setInterval(() => {}, 99)"])
def test_a_node_script_is_interrupted_at_its_deadline(user, code):
    (user.work / "job.js").write_text(code)
    user.kern_kernel("run", "job.js", "--timeout", "1s", "--on-timeout", "interrupt", status=124)
