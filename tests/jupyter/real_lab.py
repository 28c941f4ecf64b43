"""Starts real JupyterLab, and works a notebook in it.

Set SCREENSHOTS to a folder to keep pictures; those in docs/images come from there.
"""

import json
import os
import re
from pathlib import Path

import nbformat
from playwright.sync_api import expect
from stock_client import is_listening

from support import VENV_BIN, free_port, wait_for

SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "completer-extension/manager": {"providerTimeout": 60_000},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


def start_lab(user, notebook, sources):
    """Write a notebook that names no kernel, and return its address and the server."""
    user.kern_kernel("install", "--user")
    cells = list(map(nbformat.v4.new_code_cell, sources))
    (user.work / notebook).write_text(nbformat.writes(nbformat.v4.new_notebook(cells=cells)))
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
    return f"http://127.0.0.1:{port}/lab/tree/{notebook}?token=test", server


def open_notebook(page, address, kernel="Python \\(kern sandbox\\)"):
    expect.set_options(timeout=60_000)
    page.goto(address)
    dialog = page.locator(".jp-Dialog")
    choice = dialog.locator("option", has_text=re.compile(kernel)).first
    dialog.locator("select").select_option(label=choice.text_content())
    dialog.locator(".jp-mod-accept").click()
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")
    page.keyboard.press("Control+b")  # hides the file browser


def run_cell(page, number):
    """Run a cell from the keyboard, and return its output area."""
    cell = page.locator(".jp-Notebook .jp-CodeCell").nth(number)
    cell.locator(".cm-content").click()
    page.keyboard.press("Control+Enter")
    return cell.locator(".jp-Cell-outputArea")


def keep_picture(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png")
