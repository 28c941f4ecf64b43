"""Real JupyterLab in Chromium, used by mouse and keyboard.

Set SCREENSHOTS to a folder to keep pictures of it; docs/images/jupyterlab.png is one of them.
"""

import json
import os
import re
from pathlib import Path

import nbformat
import pytest
from playwright.sync_api import expect
from stock_client import is_listening

from support import VENV_BIN, assert_gone, descendants, free_port, wait_for

CELLS = [
    """import numpy as np, pandas as pd
t = np.arange(90)
sales = pd.DataFrame({"north": 60 + t / 2 + 8 * np.sin(t / 5), "south": 80 + 9 * np.cos(t / 7)})
sales.head(3).round(1)""",
    "sales.plot(figsize=(9, 1.7));",
    """from ipywidgets import interact
interact(lambda day=30: print(f"day {day}: {sales.north[day]:.1f}"), day=(0, 89));""",
    "%%kern ephemeral timeout=1s\nwhile True: pass",
    "name = input('Your name: '); print('Hello,', name)",
    "import time; print('asleep'); time.sleep(300)",
    "",
    "'name' in globals()",
    "%%kern timeout=1s\nwhile True: pass",
    "'behind the timeout'",
]

SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "completer-extension/manager": {"providerTimeout": 60_000},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


@pytest.fixture
def lab(user):
    """The address of a notebook that names no kernel, and the server."""
    user.kern_kernel("install", "--user")
    (user.work / "sales.ipynb").write_text(
        nbformat.writes(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS))))
    )
    for plugin, values in SETTINGS.items():
        path = user.home / f".jupyter/lab/user-settings/@jupyterlab/{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    port = free_port()
    server = user.popen(
        *(VENV_BIN / "jupyter-lab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        *(f"--port={port}", "--ServerApp.port_retries=0", "--IdentityProvider.token=test"),
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    )
    wait_for(lambda: is_listening(port), "JupyterLab")
    return f"http://127.0.0.1:{port}/lab/tree/sales.ipynb?token=test", server


def keep_picture(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png")


def test_a_session_in_jupyterlab(lab, page):
    address, server = lab
    expect.set_options(timeout=60_000)
    cells = page.locator(".jp-Notebook .jp-CodeCell")
    status_bar = page.locator("#jp-main-statusbar")

    def editor(number):
        return cells.nth(number).locator(".cm-content")

    def run(number):
        editor(number).click()
        page.keyboard.press("Control+Enter")
        return cells.nth(number).locator(".jp-Cell-outputArea")

    page.set_viewport_size({"width": 1100, "height": 830})
    page.goto(address)
    dialog = page.locator(".jp-Dialog")
    choice = dialog.locator("option", has_text=re.compile("Python.*kern\\b")).first
    dialog.locator("select").select_option(label=choice.text_content())
    dialog.locator(".jp-mod-accept").click()
    expect(status_bar).to_contain_text("Idle")
    page.keyboard.press("Control+b")  # hides the file browser

    expect(run(0).locator("table.dataframe")).to_contain_text("south")
    expect(run(1).locator("img")).to_have_count(1)
    assert cells.nth(1).locator("img").evaluate("image => image.naturalWidth") > 300

    widget = run(2)
    expect(widget).to_contain_text("day 30: 72.8")
    widget.locator(".noUi-handle").press("ArrowRight")
    expect(widget).to_contain_text("day 31: 74.8")
    expect(widget).not_to_contain_text("day 30")

    expect(run(3)).to_contain_text("SandboxTimeout")
    cells.nth(0).scroll_into_view_if_needed()
    keep_picture(page, "jupyterlab")

    greeting = run(4)
    greeting.locator(".jp-Stdin-input").fill("Ada")
    page.keyboard.press("Enter")
    expect(greeting).to_contain_text("Hello, Ada")

    sleeper = run(5)
    expect(sleeper).to_contain_text("asleep")
    page.locator("[data-command='notebook:interrupt-kernel']").click()
    expect(sleeper).to_contain_text("KeyboardInterrupt")

    editor(6).click()
    page.keyboard.type("name.is")
    page.keyboard.press("Tab")
    page.locator(".jp-Completer-item", has_text="istitle").click()
    expect(editor(6)).to_have_text("name.istitle")
    expect(run(7)).to_contain_text("True")

    before = descendants(server.pid)
    page.locator("[data-command='notebook:restart-kernel']").click()
    dialog.locator(".jp-mod-accept").click()
    assert_gone(before)
    wait_for(lambda: descendants(server.pid), "the new kernel")
    expect(status_bar).to_contain_text("Idle")
    expect(run(7)).to_contain_text("False")
    expect(cells.nth(7).locator(".jp-InputPrompt")).to_have_text("[1]:")

    lost = re.compile("SandboxTimeout.*1s.*variables are gone.*files are kept", re.S)
    editor(8).click()
    for key in ("Escape", "Shift+ArrowDown", "Control+Enter"):  # runs it and the next
        page.keyboard.press(key)
    expect(cells.nth(9)).to_have_class(re.compile("jp-mod-multiSelected"))
    expect(cells.nth(8)).to_contain_text(lost)
    expect(cells.nth(9).locator(".jp-InputPrompt")).to_have_text("[ ]:")
    keep_picture(page, "timeout")

    processes = descendants(server.pid)
    server.terminate()
    assert_gone(processes)
