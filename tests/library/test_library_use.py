"""What the library adds to kern-sandbox's API."""

import json
import re
from pathlib import Path

import pytest

from kern_kernel import Result, Sandbox, SandboxError
from support import EXAMPLES, PYTHON_OLDEST, ROOT, TOOLS

pytestmark = pytest.mark.xdist_group("library-use")

LIBRARY = ROOT / "clients/python"


@pytest.fixture(scope="module")
def box(where):
    with Sandbox(workspace_max_bytes=1 << 20, **where) as box:
        yield box


def test_shell_checkpoints_and_restart(box):
    with box.kernel(timeout_s=60) as kernel:
        assert kernel.shell("mkdir src && cd src; export A=1; echo shared > /tmp/t")
        assert kernel.shell("echo $A $PWD").stdout == "1 /workspace/src\n"
        assert kernel.shell("sleep 60", timeout_s=0.1).fault.type == "timeout"
        assert kernel.run_code("x = open('/tmp/t').read()") and not kernel.ended
        kernel.checkpoint("a")
        kernel.run_code("x = 2")
        kernel.rollback("a")
        assert kernel.run_code("x").for_model() == "'shared\\n'"
        for name in ("missing", "a\nx = 3"):
            with pytest.raises(SandboxError, match="missing|no spaces"):
                kernel.rollback(name)
        assert kernel.run_code("import os; os.abort()").state_lost and kernel.ended
        kernel.restart()
        assert kernel.run_code("1") and not kernel.ended
    assert kernel.ended


def test_node(box):
    assert box.run_code("console.log(6 * 7)", language="node").stdout == "42\n"
    with box.kernel(language="node") as kernel:
        kernel.run_code("const x = 6")
        assert kernel.run_code("x * 7").for_model() == "42"


def test_rollback_is_for_python_and_leaves_node_usable():
    with Sandbox(rollback=True, engine="builtin", prewarm=0) as box:
        with box.kernel() as python, box.kernel(language="node") as node:
            assert python.run_code("x = 6") and node.run_code("x = 7")
            assert python.run_code("while True: x = 0", timeout_s=0.1).fault.type == "timeout"
            assert [each.run_code("x").for_model() for each in (python, node)] == ["6", "7"]


def test_for_model_is_short_and_whole(box):
    text = box.run_code("print('line\\n' * 10_000); open('out', 'w'); 1 / 0").for_model()
    assert len(text) < 13_000 and text.count("ZeroDivisionError") == 1
    assert text.endswith("[files: created out]\n[exit 1]")
    assert ".kern-output" not in str(box.list_files())


def test_a_hint_is_not_the_codes_own_output(box):
    result = box.run_code("import not_installed")
    assert len(result.runtime_notes) > 1 and result.code_stderr.startswith("Traceback")


def test_a_cell_cannot_raise_its_limits(box):
    assert "can only lower" in box.run_code("%%kern timeout=5m\n1").stderr
    full = box.run_code("open('big', 'w').write('x' * (2 << 20))")
    assert full.fault.type == "workspace_full" and "workspace_max_bytes" in full.fault.message
    assert box.run_code("import os; os.remove('big')")  # in a box that started meanwhile
    with pytest.raises(SandboxError):
        box.write_file("big", b"x" * (2 << 20))


def test_bad_text_and_a_failing_callback_lose_nothing(box):
    for code in ("'\ud800'", "\0", b"1"):
        with pytest.raises(SandboxError, match="code"):
            box.run_code(code)
    with pytest.warns(RuntimeWarning, match="ZeroDivisionError"):
        assert box.run_code("print(1)", on_stdout=lambda _: 1 / 0).stdout == "1\n"


@pytest.mark.parametrize(
    "option",
    [
        {"persist": True},
        {"persist_ttl_s": 1},
        {"pyc_cache": True},
        {"enforce_limits": False},
        {"tmpfs": {"/scratch": "1m"}},
        {"cap_drop": ()},
        {"user": "node"},
        {"apparmor": "strict"},
        {"security_profile": "untrusted"},
        {"memory_mb": "512"},
        {"pids": 0},
        {"prewarm": 0.5},
        {"cpus": float("nan")},
        {"env": {"A": 1}},
        {"allow": ["everything"]},
    ],
    ids=str,
)
def test_what_cannot_be_honoured_is_refused_by_name(where, option):
    with pytest.raises(SandboxError, match=f"^{next(iter(option))} "):
        Sandbox(**option, **where).__enter__()


def test_an_argument_that_would_do_nothing_is_refused(box):
    for option in ({"name": "chat-1"}, {"labels": {"team": "a"}}):
        with pytest.raises(SandboxError, match=f"^{next(iter(option))} .* url"):
            Sandbox(**option)
    with pytest.raises(SandboxError, match=r"^timeout_s cannot be changed"):
        box.timeout_s = 1


def test_notes_name_arguments_and_not_flags(where):
    with Sandbox(max_output_bytes=2000, **where) as box, box.kernel() as kernel:
        streamed = []
        cut = kernel.run_code("print('x' * 3000)", on_stderr=streamed.append)
        assert b"Raise it with max_output_bytes." in b"".join(streamed)
        assert cut.truncated and "passed max_output_bytes" in cut.for_model()
        hinted = kernel.run_code("open('/srv/data/sales.csv')")
        for text in (hinted.stderr, hinted.for_model()):
            assert re.search(r'To allow it, add "[^"]+" to the allow option\.', text)
            assert ("The server needs `--allow " in text) == ("url" in where)
        assert 'the shell "ipython"' in kernel.run_code("%prun 1").for_model()
        own = "import sys; sys.stderr.write('use --memory'); raise OSError('--disk')"
        assert re.fullmatch(r"use --memory\n.*OSError: --disk\n", kernel.run_code(own).stderr, re.S)


def test_a_notebook_shows_results_but_runs_none_of_their_script(box, capsys):
    from IPython.core.formatters import DisplayFormatter

    data = {"text/html": "<script>1</script>", "application/javascript": "1", "image/png": "AAAA"}
    shown, _ = DisplayFormatter().format(Result(data))
    assert sorted(shown) == ["image/png", "text/html", "text/plain"]
    assert shown["text/html"].startswith("<iframe sandbox ") and "<script" not in shown["text/html"]
    DisplayFormatter().format(box.run_code("print('said'); display(42); 1 / 0"))
    out, err = capsys.readouterr()
    assert out.startswith("said\n") and "42" in out and "ZeroDivisionError" in err


def test_cells_run_on_the_callers_own_python(module_user):
    script = "import sys, kern_kernel; print(kern_kernel.run_code('import sys; sys.prefix')"
    script += ".for_model() == repr(sys.prefix))"
    done = module_user.run(PYTHON_OLDEST, "-c", script, env={"PYTHONPATH": LIBRARY})
    assert done.stdout == "True\n"


@pytest.mark.slow
def test_the_agent_examples(module_user):
    script = Path(__file__).with_name("scripted_agents.py")
    env = {"PYTHONPATH": f"{LIBRARY}:{EXAMPLES / 'agents'}"}
    done = module_user.run(TOOLS / "agents/bin/python", script, env=env, timeout=240)
    assert json.loads(done.stdout.splitlines()[-1]) == ["42"] * 3
