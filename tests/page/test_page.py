"""The page at /ui/, in Chromium, on real kernels."""

import json

import nbformat
import pytest
from playwright.sync_api import expect

from support import wait_for
from support.serve import wait_for_file

pytestmark = pytest.mark.xdist_group("page")

# Runs in the page's origin only if a defence has failed.
MARKUP = "<img src=x onerror=\"top.document.title='broken'\">"


def test_the_token_is_asked_for_and_leaves_the_address(page, server):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{server.url}/#token=wrong")
    expect(page.get_by_text("The server refused that token.")).to_be_visible()
    assert page.url == f"{server.url}/ui/"
    page.get_by_label("Token", exact=True).fill(f"{server.url}/ui/#token={server.token}")
    page.keyboard.press("Enter")
    expect(page.locator("#starters button")).to_have_count(2)
    assert all(url.startswith(server.url) and server.token not in url for url in requested)


@pytest.mark.full
def test_a_quick_cell_shows_the_time_that_it_took(ui):
    expect(ui.run("import time").locator(".count")).to_have_text("[1]")
    cell = ui.run("time.sleep(0.015)")
    expect(cell.locator(".count")).to_have_text("[2]")
    number, unit = cell.locator(".note").inner_text().split()
    assert unit == "s" or int(number) >= 15


def test_a_notebook_by_keyboard(ui):
    keys = ui.keyboard
    keys.type("def double(number):\nreturn 2 * number")
    keys.press("Shift+Enter")
    expect(ui.cells.nth(0).locator(".count")).to_have_text("[1]")
    keys.type("'😀😀', dou")
    keys.press("Tab")
    editor = ui.cells.nth(1).locator("textarea")
    expect(editor).to_have_value("'😀😀', double")
    keys.type("(int(inp")
    keys.press("Tab")
    expect(editor).to_have_value("'😀😀', double(int(input")
    keys.type("('How many? '))), 'a'.is")
    keys.press("Tab")
    expect(ui.page.get_by_role("option").first).to_be_visible()
    keys.press("Escape")
    keys.type("lower()")
    keys.press("Shift+Enter")
    expect(ui.page.get_by_label("How many?")).to_be_focused()
    keys.type("21\n")
    expect(ui.cells.nth(1).locator(".output")).to_have_text(["How many? 21", "('😀😀', 42, True)"])

    for key in ["Escape", "m", "Enter"]:
        keys.press(key)
    keys.type("# Notes\n**bold**")
    keys.press("Control+Enter")
    expect(ui.cells.nth(2).locator("h1")).to_have_text("Notes")
    for key in ["Alt+ArrowUp", "Alt+ArrowUp", "ArrowDown", "d", "d"]:
        keys.press(key)
    expect(ui.cells).to_have_count(2)
    keys.press("z")

    saved = nbformat.reads(ui.download("Save notebook").decode(), nbformat.NO_CONVERT)
    nbformat.validate(saved)
    assert [cell.source[:7] for cell in saved.cells] == ["# Notes", "def dou", "'😀😀', d"]
    assert saved.cells[1].source == "def double(number):\n    return 2 * number"
    assert (saved.cells[2].execution_count, saved.metadata.kernelspec.name) == (2, "kern-python")

    ui.reload()
    assert "42" in ui.cells.nth(2).locator(".outputs").inner_text()
    expect(ui.page.locator("#state")).to_have_text("Python · idle")
    ui.button("Add a code cell").click()
    expect(ui.run("double(4)").locator(".output")).to_have_text("8")


def test_run_all_updates_displays_and_stops_at_an_error(ui):
    sources = [
        "shown = display('old', display_id=True)",
        "shown.update('new')",
        "1 / 0",
        "print(4)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    ui.open("all.ipynb", nbformat.writes(notebook).encode())
    expect(ui.cells).to_have_count(4)
    ui.button("Run all").click()
    expect(ui.page.locator(".count")).to_have_text(["[1]", "[2]", "[3]", "[ ]"])
    expect(ui.page.locator(".output")).to_contain_text(["'new'", "ZeroDivisionError"])
    expect(ui.page.locator(".output")).to_have_count(2)

    # Tab passes a cell's seven controls, and is not caught by its editor.
    ui.cells.last.focus()
    for _ in range(8):
        ui.keyboard.press("Tab")
    expect(ui.button("Add a code cell")).to_be_focused()


def test_output_is_live_and_coloured(ui):
    cell = ui.run(
        r"print('\x1b[31mred\x1b[0m <b>plain</b>\n10%\r', end='')"
        f"\n{wait_for_file('go')}print('100%')\n1 / 0"
    )
    expect(cell.locator(".output")).to_have_text("red <b>plain</b> 10%")
    expect(cell.get_by_text("red", exact=True)).to_have_css("color", "rgb(194, 47, 60)")
    expect(ui.page.locator("#state")).to_have_text("Python · busy")
    ui.server.put(ui.kernel, "go")
    expect(cell.locator(".output.error")).to_contain_text("ZeroDivisionError")
    expect(cell.locator(".output").first).to_have_text("red <b>plain</b> 100%")

    flood = ui.run("for i in range(20_000): print(i)")
    expect(flood.locator(".output")).to_contain_text("19999")
    assert flood.locator(".output").inner_text().count("\n") <= 2000
    saved = json.loads(ui.download("Save notebook"))["cells"][1]["outputs"][0]["text"]
    assert saved.split() == list(map(str, range(20_000)))


def test_tables_and_images_in_both_themes(ui):
    cell = ui.run(
        "display({'text/html': '<table><tbody>' + 12 * '<tr><td>1'}, raw=True)\n"
        "import io, PIL.Image; png = io.BytesIO(); PIL.Image.new('RGB', (40, 9)).save(png, 'png')\n"
        "display({'image/png': png.getvalue()}, raw=True)"
    )
    table = cell.frame_locator("iframe").locator("table")
    expect(table.locator("tbody tr")).to_have_count(12)
    expect(cell.locator("img")).to_have_js_property("naturalWidth", 40)

    def fits():
        return (
            0
            <= cell.locator("iframe").bounding_box()["height"] - table.bounding_box()["height"]
            < 30
        )

    wait_for(fits, "the frame to take the table's height")
    expect(table).to_have_css("color", "rgb(27, 39, 51)")
    ui.page.emulate_media(color_scheme="dark")
    expect(table).to_have_css("color", "rgb(221, 227, 234)")
    ui.button("Switch between light and dark").click()
    expect(table).to_have_css("color", "rgb(27, 39, 51)")

    ui.page.emulate_media(color_scheme="light")
    ui.page.set_viewport_size({"width": 380, "height": 700})
    assert ui.page.evaluate("document.documentElement.scrollWidth") == 380
    ui.button("Kernels and files").click()
    expect(ui.page.locator(".kernel")).to_be_visible()


def test_the_ephemeral_switch(ui):
    expect(ui.run("x = 1; open('shared', 'w').write('abc')").locator(".output")).to_have_text("3")
    ui.cells.nth(1).get_by_role("switch").click()
    cell = ui.run("'x' in dir(), open('shared').read()")
    expect(cell.locator(".output")).to_have_text("(False, 'abc')")
    expect(ui.run("%kern checkpoint a").locator(".output")).to_contain_text("saved")
    ui.run("x = 2")
    for line in ["%kern rollback a", "%kern restart"]:
        ui.cells.last.get_by_role("switch").click()
        expect(ui.run(line).locator(".outputs")).to_contain_text("this cell is ephemeral")
    expect(ui.run("x").locator(".output")).to_have_text("2")


def test_kernels_are_listed_and_controlled(ui):
    cell = ui.run(f"x = 1; print('begun')\n{wait_for_file('never')}")
    expect(cell.locator(".output")).to_have_text("begun")
    card = ui.page.locator(".kernel")
    for fact in [
        "Python 3.",
        "busy",
        "MiB of 4 GiB",
        "no network",
        "10 min per cell",
        "512 processes",
    ]:
        expect(card).to_contain_text(fact)
    ui.button("Interrupt this kernel").click()
    expect(cell.locator(".output.error")).to_contain_text("KeyboardInterrupt")

    ui.button("Restart this kernel").click()
    ui.confirm("Restart")
    expect(ui.notice).to_contain_text("The kernel has restarted.")
    expect(ui.run("x").locator(".output.error")).to_contain_text("NameError")

    ui.button("Start a Node kernel").click()
    expect(card).to_have_count(2)
    expect(ui.run("[1, 2].map((n) => n * 2)").locator(".output")).to_have_text("[ 2, 4 ]")
    ui.button("Stop this kernel").first.click()
    ui.confirm("Stop")
    expect(card).to_have_count(1)
    assert ui.server.kernel(ui.kernel)["name"] == "kern-node"

    ui.server.stop_kernels()
    expect(ui.page.locator("#state")).to_have_text("No kernel")
    expect(ui.run("typeof process").locator(".output")).to_have_text("'object'")


def test_the_page_reconnects_mid_cell(ui):
    ui.page.evaluate("""() => {
        const send = WebSocket.prototype.send;
        WebSocket.prototype.send = function (data) { window.socket = this; send.call(this, data); };
    }""")
    cell = ui.run(f"print('before')\n{wait_for_file('go')}print('after')")
    expect(cell.locator(".output")).to_have_text("before")
    ui.page.evaluate("socket.close()")
    ui.server.put(ui.kernel, "go")
    expect(cell.locator(".count")).to_have_text("[1]")
    expect(cell.locator(".output")).to_have_text("before after")


def test_html_from_a_cell_cannot_reach_the_page(ui, other_site):
    site, asked = other_site
    attempts = {
        "parent": "parent.document.title = 'broken'",
        "token": "parent.sessionStorage.getItem('kern-kernel.token')",
        "storage": "sessionStorage.length",
        "address": "top.location.href",
        "navigate": f"top.location = '{site}/top'",
        "popup": f"open('{site}/popup').location",
        "api": "await fetch('../healthz')",
        "network": f"await fetch('{site}/fetch', {{mode: 'no-cors'}})",
    }
    script = "".join(
        f"try {{ {code}; seen.push('{name} WORKED') }} catch {{ seen.push('{name} refused') }}\n"
        for name, code in attempts.items()
    )
    html = f"""<p id="report"></p><img src="{site}/image"><script>(async () => {{
        const seen = []; {script} parent.postMessage({{height: 1e9}}, "*");
        report.textContent = seen.join(); }})()</script>"""
    cell = ui.run(f"display({{'text/html': {html!r}}}, raw=True)")
    report = cell.frame_locator("iframe").locator("#report")
    expect(report).to_have_text(",".join(f"{name} refused" for name in attempts))
    assert cell.locator("iframe").bounding_box()["height"] <= 20_000

    with ui.page.expect_console_message(lambda message: "frame-src" in message.text):
        leaving = f"<script>location = '{site}/frame'</script>"
        ui.run(f"display({{'text/html': {leaving!r}}}, raw=True)")

    damage = "top.document.title='broken'"
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="30" height="9" onload="{damage}"/>'
    markdown = f"""*safe* {MARKUP} <script>{damage}</script> <b id="cells" style="color:red">b</b>
[link](javascript:alert(1)) ![]({site}/markdown) <iframe src="{site}/inner"></iframe>"""
    cell = ui.run(
        f"display({{'image/svg+xml': {svg!r}}}, raw=True)\n"
        f"display({{'text/markdown': {markdown!r}}}, raw=True)"
    )
    expect(cell.locator(".output > img")).to_have_js_property("naturalWidth", 30)
    expect(cell.locator(".prose em")).to_have_text("safe")
    assert (
        cell.locator(".prose")
        .locator("script, iframe, [onerror], [href], [src], [id], [style]")
        .count()
        == 0
    )
    assert asked == []


def test_files_go_both_ways_and_names_are_text(ui):
    name = f"{MARKUP} #1?.html"
    content = f"<script>document.title='broken'</script>{MARKUP}".encode()
    ui.page.set_input_files(
        "#upload-file", {"name": name, "mimeType": "text/html", "buffer": content}
    )
    paths = ui.page.locator(".file .path")
    expect(paths).to_have_text([name])
    ui.run(f"import shutil; shutil.copy({name!r}, '<b>copy')")
    expect(paths).to_have_text(["<b>copy", name])
    assert ui.page.locator("#files").locator("img, b").count() == 0
    assert ui.download("Download <b>copy") == content

    # Even with the token in its address, a browser saves the file and does not show it.
    address = f"{ui.server.url}/api/kernels/{ui.kernel}/files/<b>copy?token={ui.server.token}"
    with ui.page.expect_download():
        ui.page.evaluate(
            "address => Object.assign(document.createElement('a'), {href: address}).click()",
            address,
        )

    ui.button(f"Delete {name}").click()
    expect(ui.page.locator("#confirm-title")).to_have_text(f"Delete {name}?")
    ui.confirm("Delete")
    assert b"shutil" in ui.download("Save the notebook in the workspace")
    expect(paths).to_have_text(["<b>copy", "Untitled.ipynb"])
    ui.button("New notebook").click()
    expect(ui.cells).to_have_count(1)
    ui.button("Open Untitled.ipynb").click()
    expect(ui.cells).to_have_count(2)


PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg"
    "=="
)
UNUSUAL = {
    "cells": [
        {
            "attachments": {"a b.png": {"image/png": PIXEL}},
            "cell_type": "markdown",
            "metadata": {"__proto__": {"x": 1}},
            "source": "![dot](attachment:a%20b.png)\r\nä 😀",
        },
        {"cell_type": "raw", "metadata": {"format": "text/x-rst"}, "source": ["a\n", "b"]},
        {"cell_type": "future", "metadata": {}, "extra": [None]},
        {
            "cell_type": "code",
            "execution_count": 7,
            "metadata": {"tags": ["parameters"]},
            "outputs": [
                {
                    "data": {"application/json": {"n": 2**64 + 1}},
                    "metadata": {},
                    "output_type": "display_data",
                },
                {"output_type": "future", "payload": {}},
                {"name": "stdout", "output_type": "stream", "text": ["1\r2\n"]},
            ],
            "source": ["1"],
        },
    ],
    "metadata": {
        "vendor": [2**53 + 1, 1.0, -0.0, 1e-07, 1e22, float("inf"), "NaN"],
        "years": {"10": 1, "9": 2},
    },
    "nbformat": 4,
    "nbformat_minor": 2,
    "unknown": True,
}


def test_opening_and_saving_loses_nothing(ui):
    text = json.dumps(UNUSUAL, indent=1, ensure_ascii=False) + "\n"
    for encoding in ["utf-8", "utf-8-sig", "utf-16"]:
        ui.open(f"{encoding}.ipynb", text.encode(encoding))
        expect(ui.page.get_by_label("Notebook name")).to_have_value(f"{encoding}.ipynb")
        assert ui.download("Save notebook").decode() == text
    expect(ui.page.get_by_alt_text("dot")).to_have_js_property("naturalWidth", 1)
    expect(ui.cells.nth(3)).to_contain_text(str(2**64 + 1))

    for content, words in [
        (text[:200], "cut off"),
        ("{\n<<<<<<< HEAD\n", "merge-conflict"),
        ("<!DOCTYPE html>", "web page"),
        ('{"nbformat": 3}', "old format"),
        ('{"nbformat": 4, "cells": [1]}', "cell 1"),
    ]:
        ui.open("bad.ipynb", content.encode())
        expect(ui.page.locator(".toast").last).to_contain_text(words)
    expect(ui.cells).to_have_count(4)


SITE = b"""
document.body.append(origin, " ", await (await fetch("/version")).text());
try { await fetch(API + "/healthz"); } catch { document.body.append(" apart"); }
new WebSocket(`ws://${location.host}/`).onmessage = (event) => { document.title = event.data; };
"""


def test_a_sandboxes_site_runs_in_an_origin_of_its_own(page, server):
    box = server.sandbox("site", language="bash")
    box.put("index.html", b'<script type="module" src="/assets/x.js"></script>')
    box.put("assets/x.js", SITE.replace(b"API", json.dumps(server.url).encode()))
    box.put("plain.html", b"<script>document.title = origin</script>")
    box.put("version", b"1")
    port = box.serve(5173)
    page.goto(port["url"])
    expect(page.locator("body")).to_have_text(port["browser_url"].rstrip("/") + " 1 apart")
    box.put("version", b"2")
    expect(page).to_have_title("2")
    # A server behind TLS has no such origin to offer, unless its operator gives a domain.
    page.set_extra_http_headers({"X-Forwarded-Proto": "https"})
    page.goto(port["url"] + "plain.html")
    expect(page).to_have_title("null")
    box.call("DELETE", status=204)


def test_a_stopped_sandbox_shows_its_files_and_runs_the_notebook(ui, server):
    page, boxes = ui.page, [server.sandbox(f"chat-{i}") for i in range(51)]
    box = server.sandbox("report", labels={"team": MARKUP})
    cell = nbformat.v4.new_code_cell("open('up.txt').read()")
    box.put("a.ipynb", json.dumps(nbformat.v4.new_notebook(cells=[cell])).encode())
    expect(page.locator("#sandbox-count")).to_have_text("first 50 of 52")
    page.get_by_label("Search sandboxes").fill("TEAM=<img")
    expect(page.locator(".sandbox")).to_have_text([f"reportstoppedteam={MARKUP}"])
    page.locator(".sandbox").click()
    page.set_input_files("#upload-file", {"name": "up.txt", "mimeType": "a/b", "buffer": b"sent"})
    assert ui.download("Download up.txt") == b"sent"
    ui.button("Open a.ipynb").click()
    expect(page.get_by_label("Notebook name")).to_have_value("a.ipynb")
    assert (box.model()["state"], server.kernels()) == ("stopped", [])

    ui.button("Run all").click()
    expect(page.locator(".output")).to_have_text("'sent'")
    expect(page.locator("#state")).to_have_text("report · idle")
    box.call("POST", "/stop")
    expect(page.locator("#state")).to_have_text("report · stopped")
    assert box.model()["state"] == "stopped"
    for one in [box, *boxes]:
        one.call("DELETE", status=204)
    expect(page.locator("#state")).to_have_text("No kernel")
