"""The debugger of real JupyterLab in Chromium, used by mouse and keyboard."""

import re
import time

import pytest
from playwright.sync_api import expect
from real_lab import keep_picture, open_notebook, run_cell, start_lab

DEADLINE = 4

CELL = f"""%%kern timeout={DEADLINE}s
price = 12
total = price * 7
print("The total is", total)"""


@pytest.mark.slow
def test_stopping_at_a_breakpoint_for_longer_than_the_deadline(user, page):
    address, _ = start_lab(user, "orders.ipynb", [CELL, "%kern restart"])
    page.set_viewport_size({"width": 1100, "height": 720})
    open_notebook(page, address)
    cell = page.locator(".jp-Notebook .jp-CodeCell").first
    current_line = cell.locator(".jp-DebuggerEditor-highlight")
    variables = page.locator(".jp-DebuggerVariables-body").first
    breakpoints = page.locator(".jp-DebuggerBreakpoint")

    page.locator(".jp-DebuggerBugButton").first.click()
    gutter = cell.locator(".cm-breakpoint-gutter").first
    expect(gutter).to_be_visible()
    line = cell.locator(".cm-line").nth(2).bounding_box()
    page.mouse.click(gutter.bounding_box()["x"] + 5, line["y"] + line["height"] / 2)
    expect(breakpoints).to_have_count(1)

    output = run_cell(page, 0)
    expect(current_line).to_have_text("total = price * 7")
    expect(variables).to_contain_text(re.compile(r"price\W*12"))
    page.locator("[data-command='debugger:next']").first.click()
    expect(current_line).to_contain_text("print")
    expect(variables).to_contain_text(re.compile(r"total\W*84"))
    keep_picture(page, "debugger")
    time.sleep(DEADLINE + 0.5)
    page.locator("[data-command='debugger:continue']").first.click()
    expect(output).to_have_text("The total is 84")
    expect(cell.locator(".jp-InputPrompt")).to_have_text("[1]:")

    page.keyboard.press("Control+s")
    expect(page.locator(".lm-TabBar-tab.jp-mod-dirty")).to_have_count(0)
    page.reload()
    expect(breakpoints).to_have_count(1)
    run_cell(page, 0)
    expect(current_line).to_have_text("total = price * 7")

    page.locator("[data-command='debugger:continue']").first.click()
    expect(cell.locator(".jp-InputPrompt")).to_have_text("[2]:")
    expect(run_cell(page, 1)).to_contain_text("Restarted")
    expect(variables).not_to_contain_text("price")
    run_cell(page, 0)
    expect(current_line).to_have_text("total = price * 7")
