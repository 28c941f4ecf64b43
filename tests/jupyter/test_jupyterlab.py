"""Real JupyterLab in Chromium, used by mouse and keyboard."""

import functools
import re

import pytest
from playwright.sync_api import expect
from real_lab import keep_picture, open_notebook, run_cell, start_lab

from support import assert_gone, descendants, wait_for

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


def test_a_session_in_jupyterlab(user, page):
    address, server = start_lab(user, "sales.ipynb", CELLS)
    run, dialog = functools.partial(run_cell, page), page.locator(".jp-Dialog")
    cells = page.locator(".jp-Notebook .jp-CodeCell")
    status_bar = page.locator("#jp-main-statusbar")

    def editor(number):
        return cells.nth(number).locator(".cm-content")

    page.set_viewport_size({"width": 1100, "height": 830})
    open_notebook(page, address)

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


@pytest.mark.slow
def test_a_hint_leads_to_a_grant_and_no_variable_is_lost(user, page):
    for folder in ("shop/data", "shop/notebooks", "shop/.git"):
        (user.work / folder).mkdir(parents=True)
    (user.work / "shop/data/sales.csv").write_text("region,units\nnorth,72\nsouth,81\n")
    read = 'pd.read_csv("../data/sales.csv").assign(revenue=lambda t: t.units * price)'
    sources = ["%xmode minimal\nimport pandas as pd\nprice = 12", read, "", read]
    address, server = start_lab(user, "shop/notebooks/sales.ipynb", sources)
    page.set_viewport_size({"width": 1100, "height": 620})
    open_notebook(page, address)

    run_cell(page, 0)
    note = run_cell(page, 1).locator("[data-mime-type$=stderr]", has_text="[kern-kernel:")
    line = re.search("`(.*)`", note.text_content())[1]
    assert line == "%kern allow project"
    page.locator(".jp-CodeCell .cm-content").nth(2).fill(line)
    asked = run_cell(page, 2)
    expect(asked).to_contain_text(f"let cells read and write the project {user.work / 'shop'}?")
    asked.locator(".jp-Stdin-input").fill("always")
    page.keyboard.press("Enter")
    expect(asked).to_contain_text("Cells may now")
    expect(run_cell(page, 3).locator("table.dataframe")).to_contain_text("864")
    keep_picture(page, "grant")

    before = descendants(server.pid)
    page.locator("[data-command='notebook:restart-kernel']").click()
    page.locator(".jp-Dialog .jp-mod-accept").click()
    assert_gone(before)
    wait_for(lambda: descendants(server.pid), "the new kernel")
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")
    run_cell(page, 0)
    expect(run_cell(page, 1).locator("table.dataframe")).to_contain_text("972")
