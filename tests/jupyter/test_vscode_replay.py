"""A replay of what VS Code's Jupyter extension does to a local kernel. It is not VS Code itself.

The steps follow the extension's source as of July 2026. The code that they run is ours, written to
use the same parts of IPython.
"""

import contextlib
import json
import os
import re
import signal

import psutil
import pytest
from debug_client import Debugger
from jupyter_client.connect import write_connection_file
from stock_client import PATIENCE, attached, is_listening, launched

from support import PYTHON_OLDEST, assert_gone, descendants, kernel_ports, wait_for

WIDGETS_VERSION = "import ipywidgets as _w; print('widgets', _w.__version__); del _w"

START_UP = """
import IPython, sys
sys.modules['vscode'] = type(IPython)('vscode')
__vsc_ipynb_file__ = '/somewhere/on the host.ipynb'
%config Completer.use_jedi = False
"""

# The Interactive Window reads the code and store_history from each call of run_cell.
WRAP_RUN_CELL = """
import types
def _wrap(inner, seen):
    def run_cell(*args, **kwargs):
        if args[2] if len(args) > 2 else kwargs['store_history']:
            seen.append(args[1])
        return inner(*args, **kwargs)
    return types.MethodType(run_cell, get_ipython())
get_ipython().run_cell = _wrap(get_ipython().run_cell.__func__, wrapped := [])
"""

ANSWER = "application/vnd.vscode.bg.execution.0.result"

ON_A_THREAD = f"""
def __jupyter_exec_background__():
    import threading
    from IPython.display import display
    shown = display({{'application/vnd.vscode.bg.execution.0': ''}}, raw=True, display_id=True)
    def ask():
        names = %who_ls
        return CALL
    work = lambda: shown.update({{{ANSWER!r}: ask()}}, raw=True)
    threading.Thread(target=work, daemon=True).start()
__jupyter_exec_background__()
del __jupyter_exec_background__
"""


class VSCode(Debugger):
    CLIENT = "vscode"

    def hidden(self, code):
        outcome = self.run(code, store_history=False, stop_on_error=False)
        assert outcome.reply["status"] == "ok", outcome.reply
        return outcome

    def cell(self, code):
        cell_id = {"cellId": "vscode-notebook-cell:/notebook.ipynb#W0"}
        return self.send(code, cell_id, store_history=True, stop_on_error=False, allow_stdin=True)

    def on_a_thread(self, call):
        """Ask as completion does. The answer updates a display, perhaps after the idle."""
        request = self.send(ON_A_THREAD.replace("CALL", call), store_history=False)
        placeholder = self.wait(request, lambda m: m["msg_type"] == "display_data")["content"]
        answer = self.wait(request, lambda m: m["msg_type"] == "update_display_data")["content"]
        assert answer["transient"] == placeholder["transient"]
        assert self.finish(request).reply["status"] == "ok"
        return answer["data"][ANSWER]

    def start_debugging(self, code, line, just_my_code):
        """Start as Debug Cell and Run by Line do, and return the cell's file and its request."""
        version = self.hidden("import ipykernel; print(ipykernel.__version__)").text()
        assert int(re.fullmatch(r"(\d+)\.\d+\.\d+\n", version)[1]) >= 6  # or it refuses
        self.attach(request="attach", justMyCode=just_my_code, __mode=0, __cellIndex=0)
        self.ask("setExceptionBreakpoints", filters=["uncaught"])
        assert self.hidden("import debugpy\ndebugpy.debug_this_thread()").contents("stream") == []
        path = self.break_in_cell(code, line)
        request = self.cell(code)
        self.ask("configurationDone")
        return path, request

    def stop_debugging(self, path):
        self.hidden(f"__import__('os').remove({path!r})")
        self.ask("disconnect", restart=False)
        self.event("terminated")


@pytest.fixture
def vscode(user, engine):
    """Launch from the kernelspec with no server, no JPY_PARENT_PID and no heartbeat."""
    name = user.install("--engine", engine)
    spec = json.loads((user.jupyter_data / "kernels" / name / "kernel.json").read_text())
    assert os.path.isabs(spec["argv"][0]) and "interpreter" not in spec["metadata"]
    path, info = write_connection_file(
        str(user.home / "kernel v3.json"), ip="127.0.0.1", key=b"k", **kernel_ports()
    )
    argv = [path if arg == "{connection_file}" else arg for arg in spec["argv"]]
    with open(user.home / "log", "w") as log:
        process = user.popen(*argv, stderr=log)
    wait_for(lambda: is_listening(info["shell_port"]) and is_listening(info["iopub_port"]))

    with attached(path) as plain:
        editor = VSCode(plain.client, log=log)
        editor.kernel_process = process
        assert editor.on_control("kernel_info_request")["language_info"]["name"] == "python"
        assert editor.finish(editor.client.kernel_info()).reply["supported_features"] == [
            "debugger"
        ]
        yield editor


def debug_a_cell_and_run_it_by_line(vscode):
    """The extension counts a cell's lines from the first that is not blank."""
    vscode.finish(vscode.cell("def double(n):\n    return 2 * n"))
    code = "\n\nimport json\nsize = double(len(json.dumps([1])))\nprint(size)\nsize"

    path, request = vscode.start_debugging(code, 3, just_my_code=False)
    assert vscode.stop() == (path, 3)
    assert [thread["name"] for thread in vscode.ask("threads")["threads"]] == ["MainThread"]
    assert (vscode.locals()["size"]["value"], vscode.evaluate("size + 1")) == ("6", "7")
    vscode.go()
    assert vscode.finish(request).result == "6"
    vscode.stop_debugging(path)

    # Run by Line steps in, and goes on by itself wherever that leads out of the cell.
    path, request = vscode.start_debugging(code, 1, just_my_code=True)
    stops = [vscode.stop()]
    while stops[-1] != (path, 4):
        stops.append(vscode.step("stepIn"))
    assert [line for file, line in stops if file == path] == [1, 2, 2, 3, 4]
    assert len(stops) == 6  # the other is in `double`
    vscode.go("stepIn")
    assert vscode.finish(request).text() == "6\n"
    vscode.stop_debugging(path)


def complete_and_list_variables(vscode):
    found = vscode.on_a_thread("get_ipython().kernel.do_complete('harvest_t', 9)")
    assert (found["matches"], found["cursor_start"]) == (["harvest_total"], 0)
    described = vscode.on_a_thread("get_ipython().kernel.do_inspect('harvest_total', 13, 0)")
    assert "42" in described["data"]["text/plain"]
    assert "harvest_total" in vscode.on_a_thread("names")


def test_completion_and_variables_need_no_ipython(module_user, module_kernels):
    with launched("kern-python", ["--python", str(PYTHON_OLDEST)], cwd=module_user.work) as plain:
        vscode = VSCode(plain.client)
        vscode.finish(vscode.cell("harvest_total = 42"))
        complete_and_list_variables(vscode)
        assert vscode.finish(vscode.cell("import IPython")).error == "ModuleNotFoundError"


def test_launch_start_up_completion_debugging_and_stop(vscode):
    assert vscode.hidden(WIDGETS_VERSION).text().startswith("widgets 8.")
    assert vscode.hidden(START_UP + WRAP_RUN_CELL).contents("stream") == []

    first = vscode.finish(vscode.cell("harvest_total = 42; __vsc_ipynb_file__"))
    assert (first.result, first.reply["execution_count"]) == ("'/somewhere/on the host.ipynb'", 1)
    assert vscode.hidden("print(wrapped)").text() == "['harvest_total = 42; __vsc_ipynb_file__']\n"
    assert "harvest_total" in vscode.hidden("%who_ls").result

    complete_and_list_variables(vscode)

    def interrupt_by_message():
        assert vscode.on_control("interrupt_request")["status"] == "ok"

    def interrupt_by_signal():
        vscode.kernel_process.send_signal(signal.SIGINT)
        for process in descendants(vscode.kernel_process.pid):
            process.send_signal(signal.SIGINT)

    for interrupt in (interrupt_by_message, interrupt_by_signal):
        request = vscode.cell("print('looping')\nwhile True: pass")
        vscode.wait(request, lambda m: m["msg_type"] == "stream")
        interrupt()
        assert vscode.finish(request).reply["ename"] == "KeyboardInterrupt"
        assert vscode.finish(vscode.cell("harvest_total")).result == "42"
    debug_a_cell_and_run_it_by_line(vscode)
    assert vscode.log() == ""

    # Stop sends no shutdown_request: it kills every descendant, and then sends SIGTERM.
    box = descendants(vscode.kernel_process.pid)
    for process in box:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    assert_gone(box)
    assert vscode.finish(vscode.client.kernel_info()).reply["status"] == "ok"
    assert not [p for p in descendants(vscode.kernel_process.pid) if p not in box]
    vscode.kernel_process.terminate()
    assert vscode.kernel_process.wait(PATIENCE) == 0
