"""The patches that no conformance case covers, and what happens when one does not fit."""

import pytest


def test_a_patch_that_does_not_fit_warns_and_the_import_goes_on(start_shim, tmp_path):
    (tmp_path / ".deps/comm").mkdir(parents=True)
    (tmp_path / ".deps/comm/__init__.py").write_text("VERSION = 99")
    answer = start_shim("newest").run("import comm\ncomm.VERSION")
    assert answer.result == "99"
    assert "patch_comm_class does not fit this version of comm" in answer.stderr
    assert answer.stderr.count("\n") == 1


@pytest.mark.parametrize("name", ["comm", "matplotlib", "getpass"])
def test_a_file_that_shares_a_library_s_name_is_left_alone(start_shim, tmp_path, name):
    (tmp_path / f"{name}.py").write_text("getpass = 1")
    code = f"import {name}\n{name}.getpass"
    answer = start_shim("newest").run(code, file=str(tmp_path / "job.py"))
    assert (answer.result, answer.stderr) == ("1", "")


def test_the_patches_fit_the_standard_library(shim):
    modules = "getpass, inspect, multiprocessing.spawn, pdb, asyncio, traceback, warnings"
    for code in ("async def f(): pass\nawait f()", f"import {modules}"):
        answer = shim.run(code)
        assert (answer.error, answer.stderr) == (None, "")


def test_an_interrupt_leaves_the_debugger(shim):
    shim.start("breakpoint()\npass", allow_stdin=True)
    while (frame := shim.receive()).kind != "input":
        pass
    assert ("ipdb" in frame.fields["prompt"]) == (shim.hello["shell"] == "ipython")
    shim.interrupt()
    while (frame := shim.receive()).kind != "done":
        assert frame.kind != "input"
    assert shim.run("1 + 1").result == "2"


def test_libraries_show_their_output_without_an_ipython_shell(plain):
    answer = plain.run("""
import IPython.display, matplotlib.pyplot, plotly.graph_objects
IPython.display.display(IPython.display.HTML("<b>"))
plotly.graph_objects.Figure().show()
matplotlib.pyplot.plot([1, 2]);
""")
    html, plotly, figure = answer.bundles("display")
    assert html["text/html"] == "<b>"
    assert "application/vnd.plotly.v1+json" in plotly
    assert "image/png" in figure
    assert "does not fit" not in answer.stderr


def test_ipykernel_s_comms_reach_the_host(start_shim):
    answer = start_shim("ipython").run("""
import comm, ipykernel.comm, ipykernel.ipkernel
old = ipykernel.comm.Comm(target_name="old")
new = comm.create_comm(target_name="new")
""")
    opened = [frame.fields["target_name"] for frame in answer.frames if frame.kind == "comm"]
    assert opened == ["old", "new"]
    assert "does not fit" not in answer.stderr


def test_sys_exit_gives_no_advice_about_a_terminal(start_shim):
    answer = start_shim("ipython").run("raise SystemExit(3)")
    assert (answer.error, answer.stderr) == ("SystemExit", "")


def test_the_copy_starts_its_own_worker_processes(plain):
    plain.run("""
import multiprocessing, time
context = multiprocessing.get_context("forkserver")
context.Process(target=time.sleep, args=(60,), daemon=True).start()
""")
    copy, _ = plain.checkpoint()
    plain.resume(copy)
    assert plain.run("multiprocessing.active_children()").result == "[]"
    code = "child = context.Process(target=int)\nchild.start()\nchild.join()\nchild.exitcode"
    assert plain.run(code).result == "0"
