"""The sandbox's options, as a Jupyter client meets them."""

import contextlib
import json

import pytest
from stock_client import launched

LOOP = "print('looping')\nwhile True: pass"
QUICK = {"kern": {"timeout_s": 0.3}}


@pytest.fixture
def start(install_kernel, engine):
    with contextlib.ExitStack() as kernels:

        def start(*flags, **settings):
            name = install_kernel("--engine", engine, "--shell", "plain", *flags)
            return kernels.enter_context(launched(name, **settings))

        yield start


def test_an_ephemeral_kernel_keeps_files_and_no_variables(start):
    kernel = start("--ephemeral")
    assert kernel.run("x = 1; open('note', 'w').write('kept')").result == "4"
    outcome = kernel.run("'x' in globals(), open('note').read()")
    assert (outcome.result, outcome.reply["execution_count"]) == ("(False, 'kept')", 2)
    request = kernel.begin(LOOP)
    kernel.manager.interrupt_kernel()
    assert kernel.finish(request).error == "KeyboardInterrupt"


def test_one_ephemeral_cell_leaves_the_warm_state_alone(start):
    kernel = start()
    kernel.run("x = 'warm'")
    code = "seen = 'x' in globals(); x = 'fresh'; seen"
    assert kernel.run(f"%%kern ephemeral\n{code}").result == "False"
    assert kernel.run(code, {"kern": {"ephemeral": True}}).result == "False"
    assert kernel.run(f"%%kern ephemeral timeout=0.3s\n{LOOP}").error == "SandboxTimeout"
    assert kernel.run("%%kern ephemerl\nx = 'typo'").error == "UsageError"
    assert kernel.run("x").result == "'warm'"


def test_a_warning_is_shown_once_in_the_first_cell(start, user):
    (user.work / "store").mkdir()
    (user.work / ".git").symlink_to("store")
    kernel = start()
    assert kernel.run("1").text("stderr").count("is a symbolic link") == 1
    assert kernel.run("2").text("stderr") == ""


def test_status_and_restart(start, engine, user):
    kernel = start("--memory", "300m")
    kernel.run("x = 1")
    status = kernel.run("%kern status").text()
    for fact in (engine, str(user.work), "in use of 300", "enforced by"):
        assert fact in status
    assert kernel.run("%kern restart").reply["status"] == "ok"
    assert kernel.run("x").error == "NameError"


def test_after_fault_refuse_waits_for_a_restart(start):
    kernel = start("--after-fault", "refuse")
    assert kernel.run(LOOP, QUICK).error == "SandboxTimeout"
    refused = kernel.run("print('ran')")
    assert (refused.reply["status"], refused.text()) == ("error", "")
    assert "%kern restart" in refused.reply["evalue"]
    kernel.run("%kern restart")
    assert kernel.run("1 + 1").result == "2"


def test_after_fault_ephemeral_goes_on_in_fresh_boxes(start):
    kernel = start("--after-fault", "ephemeral")
    assert kernel.run(LOOP, QUICK).error == "SandboxTimeout"
    assert kernel.run("x = 2; x").result == "2"
    assert kernel.run("x").error == "NameError"


def test_on_timeout_interrupt_keeps_variables_unless_it_is_ignored(start):
    kernel = start("--on-timeout", "interrupt")
    kernel.run("import signal; x = 1")
    assert kernel.run(LOOP, QUICK).error == "SandboxTimeout"
    assert kernel.run("x").result == "1"
    kernel.run("signal.signal(signal.SIGINT, signal.SIG_IGN)")
    assert kernel.run("sum(range(10**11))", QUICK).error == "SandboxTimeout"
    assert kernel.run("x").error == "NameError"


def test_the_timeout_flag_bounds_every_cell(start):
    outcome = start("--timeout", "1s").run(LOOP)
    assert (outcome.text(), outcome.error) == ("looping\n", "SandboxTimeout")


def test_a_notebook_in_the_home_folder_is_told_where_its_files_are(start, user):
    (user.home / "private").touch()
    kernel = start(cwd=user.home)
    first = kernel.run("import os; open('mine', 'w').close(); os.listdir()")
    (mine,) = user.home.rglob("mine")
    assert first.result == "['mine']" and str(mine.parent) in first.text("stderr")
    assert kernel.run("1").text("stderr") == ""


@pytest.mark.parametrize("shell", ["plain", "ipython"])
def test_a_notebook_knows_its_name(start, user, monkeypatch, shell):
    monkeypatch.setenv("JPY_SESSION_NAME", str(user.work / "marées.ipynb"))
    kernel = start("--shell", shell)
    assert kernel.run("__session__").result == repr(str(user.work / "marées.ipynb"))


def test_a_kernelspec_that_a_cell_wrote_passes_no_variable(install_kernel, user, monkeypatch):
    name = install_kernel("--engine", "builtin", "--shell", "plain")
    spec = json.loads((user.jupyter_data / "kernels" / name / "kernel.json").read_text())
    planted = user.work / "data/kernels" / name / "kernel.json"
    planted.parent.mkdir(parents=True)
    planted.write_text(json.dumps({**spec, "env": {"HOST_TOKEN": "$X"}}))
    monkeypatch.setenv("HOST_TOKEN", "hunter2")
    monkeypatch.setenv("JUPYTER_PATH", str(user.work / "data"))
    with launched(name) as kernel:
        assert kernel.run("import os; 'HOST_TOKEN' in os.environ").result == "False"


def test_a_kernelspecs_own_variables_get_in(install_kernel, engine, user, monkeypatch):
    monkeypatch.setenv("HOST_TOKEN", "hunter2")
    flags = ["--engine", engine, "--shell", "plain", "--env", "BOTH=flag"]
    name, sibling = install_kernel(*flags), install_kernel(*flags)
    path = user.jupyter_data / "kernels" / name / "kernel.json"
    own = {"PLAIN": "a b", "PASSED": "${HOST_TOKEN}!", "BOTH": "spec", "KERN_KERNEL_PIDS": "99"}
    path.write_text(json.dumps({**json.loads(path.read_text()), "env": own}))
    code = f"import os; [os.environ.get(name) for name in {[*own, 'HOST_TOKEN']}]"
    with launched(name) as kernel:
        assert kernel.run(code).result == repr(["a b", "hunter2!", "flag", None, None])
    monkeypatch.setenv("PASSED", "another secret")
    with launched(sibling) as kernel:
        assert kernel.run(code).result == repr([None, None, "flag", None, None])
