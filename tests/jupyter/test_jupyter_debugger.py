"""Jupyter's debug protocol over ZeroMQ, and the usage request."""

import contextlib
import json
import sys
from datetime import datetime

import psutil
import pytest
from debug_client import Debugger, by_name
from stock_client import launched

from support import wait_for

PRICES = """\
def with_tax(net):
    tax = net // 5
    return net + tax
"""
EARLIER = """

import prices
def total(items):
    net = sum(items)
    return prices.with_tax(net)
"""
CELL = """\
%%kern timeout=2m
basket = [10, 40]
due = total(basket)
len(basket)
due
"""


@contextlib.contextmanager
def debugged(user, *flags):
    with launched("kern-python", ["--python", sys.executable, *flags], cwd=user.work) as plain:
        yield Debugger(plain.client, plain.manager, plain._log)


@pytest.fixture(scope="module", params=["ipython", "plain"])
def shared_kernel(request, module_user, module_kernels):
    """Each shell on one engine. The box has the host's loopback, where a port would show."""
    (module_user.work / "prices.py").write_text(PRICES)
    engine = {"ipython": "kern", "plain": "builtin"}[request.param]
    flags = "--shell", request.param, "--engine", engine, "--network", "--rollback"
    with debugged(module_user, *flags) as kernel:
        assert kernel.ask("debugInfo")["isStarted"] is False
        assert kernel.run("import sys; 'debugpy' in sys.modules").result == "False"
        assert kernel.run(EARLIER).result is None
        assert by_name(kernel.ask("inspectVariables"))["total"]["type"] == "function"
        assert kernel.ask("debugInfo")["isStarted"] is False
        assert kernel.run("sys.gettrace()").result is None
        yield kernel
        assert kernel.log() == ""


@pytest.fixture
def kernel(shared_kernel):
    shared_kernel.attach()
    yield shared_kernel
    shared_kernel.ask("disconnect", terminateDebuggee=True)


def test_breakpoints_steps_and_variables(kernel, module_user):
    earlier, cell = kernel.break_in_cell(EARLIER, 5), kernel.break_in_cell(CELL, 3)
    request = kernel.send(CELL)
    assert kernel.stop() == (cell, 3)
    assert {"basket", "total"} - set(kernel.locals()) == {"total"}  # it is among the functions
    assert not {"In", "_i1", "_", "exit"} & set(kernel.locals())
    assert kernel.step("continue") == (earlier, 5)
    assert [(f["name"], f["line"]) for f in kernel.frames] == [("total", 5), ("<module>", 3)]
    assert kernel.ask("source", source={"path": earlier}, sourceReference=0)["content"] == EARLIER

    after_a_reload = kernel.ask("debugInfo")
    assert after_a_reload["stoppedThreads"] == [kernel.stopped["threadId"]]
    kept = {entry["source"]: entry["breakpoints"] for entry in after_a_reload["breakpoints"]}
    assert kept == {earlier: [{"line": 5}], cell: [{"line": 3}]}
    # Only root can look into the box's first process, and the others get None.
    sockets = [p.as_dict(["net_connections"])["net_connections"] for p in kernel.processes()[1:]]
    assert [] in sockets and not any(sockets)

    assert kernel.step() == (earlier, 6)
    module = str(module_user.work / "prices.py")
    assert kernel.step("stepIn") == (module, 2)
    assert kernel.ask("source", source={"path": module}, sourceReference=0)["content"] == PRICES
    assert kernel.locals()["net"]["value"] == "50"
    kernel.evaluate("net = 100")
    frame = kernel.frames[0]["id"]
    shown = kernel.ask("richInspectVariables", variableName="net", frameId=frame)
    assert shown["data"] == {"text/plain": "100"}
    kernel.ask("copyToGlobals", srcVariableName="net", dstVariableName="kept", srcFrameId=frame)
    assert kernel.step("stepOut") == (earlier, 6)
    assert kernel.step("stepOut") == (cell, 3)
    assert [kernel.step(), kernel.step("stepIn")] == [(cell, 4), (cell, 5)]
    kernel.go("stepIn")
    outcome = kernel.finish(request)
    assert (outcome.result, outcome.contents("stream")) == ("120", [])

    assert kernel.run("kept").result == "100"  # the step has not carried over
    variables = by_name(kernel.ask("inspectVariables"))
    assert variables["due"]["value"] == "120" and "In" not in variables
    items = kernel.ask("variables", variablesReference=variables["basket"]["variablesReference"])
    assert by_name(items)["1"]["value"] == "40"
    assert {"id": "prices", "name": "prices", "path": module} in kernel.ask("modules")["modules"]


def test_conditions_exceptions_threads_and_awaits(kernel, module_user):
    module = str(module_user.work / "prices.py")
    kernel.break_in_file(module, {"line": 3, "condition": "net == 7"})
    request = kernel.send(
        "import threading\n"
        "worker = threading.Thread(target=lambda: [total([n]) for n in range(9)])\n"
        "worker.start(); worker.join()"
    )
    assert (kernel.stop(), kernel.evaluate("net")) == ((module, 3), "7")
    kernel.go()
    assert kernel.finish(request).result is None
    forks = "import multiprocessing as m\np = m.get_context('fork').Process(target=total, "
    assert kernel.run(forks + "args=([7],)); p.start(); p.join(); p.exitcode").result == "0"

    code = "import asyncio\nbreakpoint()\nawait asyncio.sleep(0.01)\nafter = 1\nafter"
    path, request = kernel.break_in_cell(code, 4), kernel.send(code)
    assert kernel.stop()[0] == path
    while kernel.frames[0]["line"] < 4:
        assert kernel.step()[0] == path
    kernel.go()
    assert kernel.finish(request).result == "1"

    for kind in ("raised", "userUnhandled"):
        kernel.ask("setExceptionBreakpoints", filters=[kind])
        request = kernel.send("import json\njson.loads('{')")
        kernel.stop()
        assert (kernel.frames[-1]["line"], kernel.stopped["reason"]) == (2, "exception")
        details = kernel.ask("exceptionInfo", threadId=kernel.stopped["threadId"])
        assert "JSONDecodeError" in details["exceptionId"]
        kernel.go()
        assert kernel.finish(request).error == "JSONDecodeError"


def test_an_interrupt_and_a_disconnect_release_stopped_code(kernel):
    code = "reached = 1\nreached = 2"
    path, request = kernel.break_in_cell(code, 2), kernel.send(code)
    kernel.stop()
    kernel.manager.interrupt_kernel()
    outcome = kernel.finish(request)
    assert outcome.error == "KeyboardInterrupt"
    assert "pydevd" not in str(outcome.outputs)
    kernel.event("continued")
    assert kernel.run("reached").result == "1"

    request = kernel.send(code)
    assert kernel.stop() == (path, 2)
    kernel.ask("disconnect")
    assert kernel.finish(request).result is None
    assert kernel.run(code + "\nimport sys; sys.gettrace(), reached").result == "(None, 2)"


def test_bad_requests_are_refused_and_the_session_goes_on(kernel):
    assert "nonsense" in kernel.refusal("nonsense")
    assert '"code"' in kernel.refusal("dumpCell", code=3)
    assert "no file" in kernel.refusal("source", source={"path": "/nowhere.py"})
    assert kernel.refusal("setBreakpoints", source=7, breakpoints="all")
    assert kernel.refusal("stackTrace", threadId=9999)
    assert kernel.refusal("variables", variablesReference=9999)
    assert "cannot name" in kernel.refusal(
        "copyToGlobals", srcVariableName="a", dstVariableName="1", srcFrameId=1
    )
    for content in ({"seq": "one", "command": "threads"}, {"arguments": []}, {}):
        assert kernel.on_control("debug_request", content)["success"] is False
    assert kernel.ask("richInspectVariables", variableName="absent")["data"] == {}
    assert [thread["name"] for thread in kernel.ask("threads")["threads"]] == ["MainThread"]


@pytest.mark.parametrize("ending", ["fault", "%kern rollback here", "%kern restart"])
def test_debugging_ends_with_the_interpreter(kernel, ending):
    code = "import os\nmark = 1\nmark"
    assert "threads" not in kernel.run("%kern checkpoint here").text()
    path = kernel.break_in_cell(code, 3)
    if ending == "fault":
        request = kernel.send(code)
        kernel.stop()
        frame = kernel.frames[0]["id"]
        assert "ended" in kernel.refusal("evaluate", expression="os._exit(3)", frameId=frame)
        kernel.event("continued")
    else:
        request = kernel.send(ending)
    kernel.finish(request)
    kernel.event("terminated")
    state = kernel.ask("debugInfo")
    assert (state["isStarted"], state["breakpoints"], state["stoppedThreads"]) == (False, [], [])
    assert kernel.run(code).result == "1"

    kernel.attach()
    kernel.break_in_cell(code, 3)
    request = kernel.send(code)
    assert kernel.stop() == (path, 3)
    kernel.go()
    assert kernel.finish(request).result == "1"


def test_a_front_end_that_carries_on_gets_its_breakpoints_back(kernel):
    """JupyterLab ignores `terminated`, and asks for the variables after each cell."""
    path = kernel.break_in_cell(CELL, 3)
    kernel.run("import os; os._exit(3)")
    kernel.ask("inspectVariables")
    request = kernel.send(CELL)
    assert kernel.stop() == (path, 3)
    kernel.ask("disconnect")
    kernel.finish(request)
    assert "off" in kernel.refusal("dumpCell", code=CELL)


FORGERY = """\
import json, os, time
event = json.dumps({"type": "event", "event": "stopped", "body": {"threadId": 1}}) + "\\n"
for fd in set(range(3, 200)) - {61, 62, 63}:
    try: os.write(fd, event.encode())
    except OSError: pass
time.sleep(20)
"""


def test_only_a_stop_holds_the_deadline_and_untrusted_values_are_filtered(
    module_user, module_kernels
):
    with debugged(module_user, "--untrusted", "--shell", "plain") as kernel:
        kernel.attach()
        html = "<b>safe</b><script>alert(1)</script><img src=x onerror=alert(2)>"
        forms = {"text/html": html, "application/javascript": "alert(3)"}
        code = f"page = type('Page', (), dict(_repr_mimebundle_=lambda *_, **__: {forms}))()\n"
        code += "__import__('time').sleep(60)"
        kernel.break_in_cell(code, 2)
        request = kernel.send(code, {"kern": {"timeout_s": 3}})
        kernel.stop()
        shown = kernel.ask("richInspectVariables", variableName="page")["data"]
        assert "<b>safe</b>" in shown["text/html"] and "alert" not in json.dumps(shown)
        assert kernel.evaluate("__import__('time').sleep(3.5) or 'alive'") == "'alive'"
        kernel.go()
        assert kernel.finish(request).error == "SandboxTimeout"

        kernel.attach()
        kernel.ask("disconnect")
        assert kernel.run(FORGERY, {"kern": {"timeout_s": 0.5}}).error == "SandboxTimeout"


def test_without_debugpy(user, install_kernel):
    user.run(sys.executable, "-m", "venv", "--without-pip", user.home / "bare")
    python = str(user.home / "bare/bin/python")
    for flags, offered in (((), True), (("--ephemeral",), False), (("--python", python), False)):
        name = install_kernel(*flags)
        spec = json.loads((user.jupyter_data / "kernels" / name / "kernel.json").read_text())
        assert spec["metadata"]["debugger"] is offered
    assert "has no debugpy" in user.kern_kernel("doctor", "--python", python).stdout

    with launched(name) as plain:
        kernel = Debugger(plain.client)
        info = kernel.on_control("kernel_info_request")
        assert (info["debugger"], info["supported_features"]) == (False, [])
        assert "pip install debugpy" in kernel.refusal("initialize", adapterID="kern")
        assert "pip install debugpy" in kernel.refusal("inspectVariables")


def test_usage_and_metadata(module_user, module_kernels):
    with debugged(module_user, "--memory", "700m") as kernel:
        kernel.run("get_ipython().events.register('pre_run_cell', (cells := []).append)")
        request = kernel.send("held = b'x' * (90 << 20); cells[0].cell_meta", {"tags": ["a"]})
        reply = kernel.client.get_shell_msg(timeout=60)
        assert datetime.fromisoformat(reply["metadata"]["started"]) <= reply["header"]["date"]
        result = kernel.wait(request, lambda m: m["msg_type"] == "execute_result")
        assert result["content"]["data"]["text/plain"] == "{'tags': ['a']}"

        kernel.begin("print('busy')\nwhile True: pass")
        wait_for(lambda: kernel.on_control("usage_request")["kernel_cpu"] > 0, "some CPU load")
        usage = kernel.on_control("usage_request")
        memory = usage["host_virtual_memory"]
        assert 90 << 20 < usage["kernel_memory"] == memory["used"] < memory["total"] == 700 << 20
        assert memory["percent"] == pytest.approx(100 * memory["used"] / memory["total"], abs=0.1)
        assert set(memory) >= {"active", "available", "free", "inactive", "wired"}
        assert 1 <= usage["cpu_count"] <= psutil.cpu_count()
