"""Real clients: JupyterLab with `serve` as its gateway, and the @jupyterlab/services library."""

import json
import subprocess
from pathlib import Path

import nbformat
import pytest
import requests
from playwright.sync_api import expect

from support import NODE, VENV_BIN, free_port, stop, wait_for
from support.serve import Server, text_of

pytestmark = pytest.mark.xdist_group("serve_clients")


@pytest.fixture(scope="module")
def shared_server(module_user):
    return Server(module_user)


@pytest.mark.parametrize("framing", ["v1", "legacy"])
@pytest.mark.slow
def test_jupyterlab_services(server, module_user, framing):
    script = Path(__file__).with_name("services_client.cjs")
    lines = module_user.run(NODE, script, server.url, server.token, framing).stdout.splitlines()
    steps = [line.split()[1] for line in lines if line.startswith("passed ")]
    assert steps == "execute stdin comms interrupt reconnect restart crash sessions".split()


class Lab(Server):
    """JupyterLab has the same kernel routes, so the same client serves."""

    def __init__(self, user, gateway):
        self.token, port = "lab-token", free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.process = user.popen(
            *(VENV_BIN / "jupyter-lab", "--gateway-url", gateway.url, "--port", port),
            *("--ip", "127.0.0.1", "--no-browser", "--allow-root", "--ServerApp.port_retries=0"),
            *("--LabApp.news_url=None", "--LabApp.extension_manager=readonly"),
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            env={"JUPYTER_TOKEN": self.token, "JUPYTER_GATEWAY_AUTH_TOKEN": gateway.token},
            stdout=subprocess.DEVNULL,
        )
        self.open_session()
        wait_for(self.answers, "JupyterLab", timeout=180)

    def answers(self):
        try:
            return self.call("GET", "/api/status")
        except requests.ConnectionError:
            return False


@pytest.fixture(scope="module")
def lab(module_user, shared_server):
    lab = Lab(module_user, shared_server)
    yield lab
    stop(lab.process)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("kern-python", "import os; f'{os.getcwd()} {6 * 7}'"),
        ("kern-node", "`${process.cwd()} ${6 * 7}`"),
    ],
    ids=["python", "node"],
)
@pytest.mark.slow
def test_jupyterlab_runs_cells_through_the_gateway(lab, server, module_user, page, name, code):
    cell = {
        "cell_type": "code",
        "id": "a",
        "source": code,
        "metadata": {},
        "outputs": [],
        "execution_count": None,
    }
    metadata = {"kernelspec": {"name": name, "display_name": name}}
    notebook = {"cells": [cell], "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    (module_user.work / f"{name}.ipynb").write_text(json.dumps(notebook))

    page.goto(f"{lab.url}/lab/workspaces/{name}/tree/{name}.ipynb?token={lab.token}")
    page.locator("#jp-main-statusbar").get_by_text("| Idle").wait_for(timeout=180_000)
    page.locator(".jp-Cell .cm-content").click()
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".jp-OutputArea-output")).to_have_text("'/workspace 42'", timeout=60_000)
    assert [server.kernel(kernel)["name"] for kernel in server.kernels()] == [name]
    page.close()
    lab.stop_kernels()
    assert server.kernels() == []


@pytest.mark.slow
def test_a_matplotlib_widget_is_drawn_through_the_gateway(lab, module_user, page):
    code = "%matplotlib widget\nimport matplotlib.pyplot as plt\nplt.figure(facecolor='red');"
    metadata = {"kernelspec": {"name": "kern-python", "display_name": "Python"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=metadata)
    nbformat.write(notebook, module_user.work / "widget.ipynb")

    page.goto(f"{lab.url}/lab/workspaces/widget/tree/widget.ipynb?token={lab.token}")
    page.locator("#jp-main-statusbar").get_by_text("| Idle").wait_for(timeout=180_000)
    page.locator(".jp-Cell .cm-content").click()
    page.keyboard.press("Shift+Enter")
    is_red = """() => [...document.querySelectorAll(".jupyter-matplotlib canvas")].some((canvas) =>
        canvas.getContext("2d").getImageData(50, 50, 1, 1).data.join() === "255,0,0,255")"""
    page.wait_for_function(is_red, timeout=120_000, polling=250)
    page.close()
    lab.stop_kernels()


def test_the_gateway_survives_what_it_cannot_carry(lab, server):
    """Binary buffers, and messages over 10 MiB, would each end the gateway's connection."""
    assert lab.call("GET", "/kernelspecs/kern-node/logo-64x64.png").content.startswith(b"\x89PNG")
    kernel = lab.start_kernel()
    with lab.connect(kernel) as client:
        code = r"""
import comm
comm.create_comm("any", buffers=[b"\xff"])
print("x" * 12_000_000)
display({"text/html": "y" * 11_000_000}, raw=True)
raise ValueError("z" * 11_000_000)"""
        messages = client.collect(client.execute(code))
        printed = [m for m in messages if m["content"].get("name") == "stdout"]
        assert len(text_of(printed)) == 12_000_001
        contents = {m["type"]: m["content"] for m in messages}
        assert "at most 10 MiB" in contents["display_data"]["data"]["text/plain"]
        assert contents["execute_reply"]["status"] == "error" and "comm_open" in contents

        request = client.execute("import time; print('begun'); time.sleep(300)")
        client.until(lambda m: m["type"] == "stream")
        lab.call("POST", f"/api/kernels/{kernel}/interrupt", 204)
        assert client.collect(request)[-2]["content"]["ename"] == "KeyboardInterrupt"
        lab.call("POST", f"/api/kernels/{kernel}/restart")
        assert client.collect(client.execute("comm"))[-2]["content"]["ename"] == "NameError"
    assert lab.kernels() == server.kernels() == [kernel]
    lab.stop_kernels()
