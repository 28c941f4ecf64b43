"""The page loses nothing, and claims nothing false, across reloads, switches and outages."""

import json
from pathlib import Path
from typing import Any

import pytest
import requests
from playwright.sync_api import Page, expect

from support import ROOT, User, program, wait_for
from support.page import Ui, notebook_of, showing
from support.paths import NODE_NEWEST
from support.processes import free_port, stop
from support.router import Router, Worker
from support.serve import Server, wait_for_file

pytestmark = pytest.mark.xdist_group("page")

# Prints 0, 1, 2 ... until the file "go" is there, and then how many it printed.
COUNT = """import os, time
n = 0
while not os.path.exists('go'): print(n); n += 1; time.sleep(0.03)
print(n)
"""
# Ends after the writes to the browser's copy of a large notebook that have begun.
AWAIT_COPY = """() => new Promise((done) => {
  indexedDB.open("kern-kernel").onsuccess = ({ target: { result } }) => {
    result.transaction("drafts").objectStore("drafts").count().onsuccess = () => done();
  };
})"""
# No timer runs any more, and what is written once the page has begun to go does not land.
CUT_SHORT = """() => {
  for (let id = setTimeout(() => {}); id > 0; id--) clearTimeout(id);
  window.setTimeout = () => {};
  addEventListener("beforeunload", () => (Storage.prototype.setItem = () => {}));
}"""


def assert_counted(cell: dict[str, Any]) -> None:
    numbers = "".join(cell["outputs"][0]["text"]).split()
    assert numbers == list(map(str, range(len(numbers))))


def test_a_reload_during_a_cell_and_at_a_prompt(ui: Ui) -> None:
    shown = "shown = display('old', display_id=True)"
    ui.load(shown, f"{COUNT}shown.update(input('Name? ')); 1 / 0", "print('queued')")
    ui.button("Run all").click()
    cell = ui.cells.nth(1)
    expect(cell.locator(".output")).to_contain_text("3")
    ui.reload()
    expect(ui.page.locator(".count")).to_have_text(["[1]", "[*]", "[*]"])
    expect(ui.state).to_have_text("Python · busy")
    ui.server.put(ui.kernel, "go")
    expect(ui.state).to_have_text("Python · waiting for input")

    ui.reload()
    expect(ui.page.get_by_label("Name?")).to_be_focused()
    ui.keyboard.type("Ada\n")
    expect(cell.locator(".output.error")).to_contain_text("ZeroDivisionError")
    expect(ui.page.locator(".count")).to_have_text(["[1]", "[2]", "[ ]"])
    expect(ui.cells.first.locator(".output")).to_have_text("'Ada'")
    saved = ui.saved()["cells"][1]
    saved["outputs"][0]["text"] = saved["outputs"][0]["text"].removesuffix("Name? Ada\n")
    assert_counted(saved)


def test_a_switch_of_kernels_drops_no_line(ui: Ui) -> None:
    thread = f"{wait_for_file('late')}print('late'); open('printed', 'w')"
    late = f"import threading; threading.Thread(target=exec, args=[{thread!r}, {{}}]).start()"
    cell = ui.run(COUNT + late)
    expect(cell.locator(".output")).to_contain_text("3")
    first = ui.kernel
    ui.button("Start a Python kernel").dblclick()
    expect(ui.page.locator(".kernel")).to_have_count(2)
    expect(ui.run("'n' in dir()").locator(".output")).to_have_text("False")
    ui.server.put(first, "go")
    expect(cell.locator(".count")).to_have_text("[1]")
    assert_counted(ui.saved()["cells"][0])

    ui.server.wait_for_connections(first, 0)
    ui.server.put(first, "late")
    wait_for(lambda: "printed" in ui.server.call("GET", f"/api/kernels/{first}/files").text)
    ui.page.locator(".kernel .pick").first.click()
    expect(cell.locator(".output")).to_contain_text("late")
    assert len(ui.server.kernels()) == 2

    ui.server.call("POST", f"/api/kernels/{first}/restart")
    expect(ui.notice).to_contain_text("The kernel has restarted.")
    ui.server.execute(first, "%kern restart")
    expect(ui.notice).to_contain_text('Another client ran "%kern restart"')


def test_output_that_the_server_did_not_keep_is_marked(ui: Ui) -> None:
    cell = ui.run(f"print('before')\n{wait_for_file('go')}print('lost')")
    expect(cell.locator(".output")).to_have_text("before")
    kernel = ui.kernel
    ui.page.goto("about:blank")
    ui.server.wait_for_connections(kernel, 0)
    for _ in range(33):  # the server keeps messages for 32 clients that are away
        with ui.server.connect(kernel):
            pass
    ui.server.wait_for_connections(kernel, 0)
    ui.server.put(kernel, "go")
    ui.visit()
    expect(cell.locator(".outputs")).to_contain_text("Output may be missing here")
    expect(cell.locator(".count")).not_to_have_text("[*]")


def test_the_last_edit_is_kept_when_the_browser_cuts_the_page_short(ui: Ui) -> None:
    ui.page.evaluate(CUT_SHORT)
    ui.cells.first.locator("textarea").fill("typed = 'last'")
    ui.reload()
    expect(ui.cells.first.locator("textarea")).to_have_value("typed = 'last'")


@pytest.mark.full
def test_a_backlog_that_overflows_leaves_what_the_cell_had_shown(ui: Ui) -> None:
    flood = "for name in 'stdout', 'stderr': getattr(sys, name).write('x' * 34 * 2**20)"
    cell = ui.run(f"import sys; display('before')\n{wait_for_file('go')}{flood}")
    expect(cell.locator(".output")).to_have_text("'before'")
    kernel = ui.kernel
    ui.page.goto("about:blank")
    ui.server.wait_for_connections(kernel, 0)
    ui.server.put(kernel, "go")
    ui.server.execute(kernel, "'after the flood'")
    ui.visit()
    expect(cell.locator(".count")).to_have_text("[1]")
    expect(cell.locator(".output").first).to_have_text("'before'")
    expect(cell.locator(".output").nth(1)).to_contain_text("Output may be missing here")


def test_a_reload_keeps_a_notebook_of_10_mb(ui: Ui, tmp_path: Path) -> None:
    bulk = [showing({"text/plain": f"part {i}", "application/x": "x" * 2**20}) for i in range(10)]
    (tmp_path / "big.ipynb").write_bytes(notebook_of(*bulk, ""))
    ui.page.set_input_files("#open-file", tmp_path / "big.ipynb")
    expect(ui.cells).to_have_count(11)
    cell = ui.run(f"{COUNT}'done'")
    expect(cell.locator(".output")).to_contain_text("3")
    ui.page.evaluate(AWAIT_COPY)
    ui.keyboard.type("typed = 1")
    ui.reload()
    expect(ui.cells.last.locator("textarea")).to_have_value("typed = 1")
    ui.server.put(ui.kernel, "go")
    expect(cell.locator(".count")).to_have_text("[1]")
    cells = ui.saved()["cells"]
    assert [cell["outputs"] for cell in cells[:10]] == [cell["outputs"] for cell in bulk]
    assert_counted(cells[10])
    assert cells[10]["outputs"][1]["data"] == {"text/plain": "'done'"}


def test_a_temporary_workspace_is_not_called_saved(ui: Ui) -> None:
    ui.cells.first.locator("textarea").fill("precious")
    assert b"precious" in ui.download("Save the notebook in the workspace")
    ui.expect_toast("until the kernel stops")
    expect(ui.page.locator("#temporary")).to_contain_text("These files are deleted when")
    ui.server.stop_kernels()
    expect(ui.notice).to_contain_text("Its variables and files are gone")
    assert b"precious" in ui.download("Save notebook")


@pytest.mark.slow
def test_a_router_that_cannot_reach_its_worker(
    page: Page, page_user: User, router_binary: Path
) -> None:
    workers = [Worker(page_user) for _ in range(2)]
    router = Router(page_user, router_binary, workers)
    ui = Ui(page, router).visit()
    cell = ui.run(f"{COUNT}'done'")
    expect(cell.locator(".output")).to_contain_text("3")
    ui.reload()
    router.put(ui.kernel, "go")
    expect(cell.locator(".count")).to_have_text("[1]")
    assert_counted(ui.saved()["cells"][0])
    expect(ui.notice).to_be_hidden()

    router.sandbox("lasting")
    router.sandbox("brief", labels={"kern-kernel/temporary": ""})
    page.locator(".sandbox", has_text="brief").click()
    assert b"done" in ui.download("Save the notebook in the workspace")
    expect(page.locator("#temporary")).to_contain_text("the program that made this sandbox")
    page.locator(".sandbox", has_text="lasting").click()
    ui.button("Save the notebook in the workspace").click()
    ui.expect_toast("is saved in the workspace")

    holder, other = sorted(workers, key=lambda worker: not worker.kernels())
    holder.kill()
    expect(page.locator(".kernel .state")).to_have_text("unknown")
    expect(page.locator("#sandbox-count")).to_contain_text("a worker does not answer")
    other.kill()
    expect(ui.state).to_have_text("No server")
    router.process.kill()


@pytest.mark.slow
def test_a_server_behind_a_tls_proxy_stops_and_returns(page: Page, page_user: User) -> None:
    folder, port, outer, api = page_user.work / "kept", free_port(), free_port(), free_port()
    (folder / "sub").mkdir(parents=True)
    file = folder / "sub" / "a.ipynb"
    file.write_bytes(notebook_of("print('before')\n" + wait_for_file("never"), ""))
    flags = ["--shell=plain", "--prewarm=0", "--workspace", folder, f"--listen=127.0.0.1:{port}"]
    server = Server(page_user, *flags)
    page_user.run(
        *(program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"),
        *("-subj", "/CN=localhost", "-keyout", "key.pem", "-out", "cert.pem"),
    )
    proxy = page_user.popen(
        *(NODE_NEWEST, ROOT / "node_modules/.bin/configurable-http-proxy", "--no-include-prefix"),
        *("--ip=127.0.0.1", f"--port={outer}", "--api-ip=127.0.0.1", f"--api-port={api}"),
        *("--ssl-key=key.pem", "--ssl-cert=cert.pem", "--log-level=error"),
    )

    def add_route():
        try:
            route = f"http://127.0.0.1:{api}/api/routes/team/kern"
            return requests.post(route, json={"target": server.url}, proxies={"http": ""}).ok
        except requests.ConnectionError:
            return False

    wait_for(add_route, "the proxy")
    ui = Ui(page, server).visit(f"https://localhost:{outer}/team/kern")
    ui.button("Open sub/a.ipynb").click()
    expect(ui.cells).to_have_count(2)
    ui.cells.last.locator("textarea").fill("added")
    ui.keyboard.press("Control+s")
    expect(page.locator("#unsaved")).to_be_hidden()
    assert json.loads(file.read_text())["cells"][1]["source"] == ["added"]
    assert server.kernels() == []

    file.write_bytes(notebook_of("theirs"))
    ui.keyboard.press("Control+s")
    expect(page.locator("#confirm-text")).to_contain_text("It has changed")
    ui.confirm("Cancel")
    assert b"theirs" in file.read_bytes()

    ui.cells.first.locator("textarea").press("Control+Enter")
    expect(ui.cells.first.locator(".output")).to_have_text("before")
    server.process.kill()
    server.process.wait()
    expect(page.locator("#offline")).to_be_visible()
    expect(page.locator(".kernel .state")).to_have_text("unknown")
    expect(ui.state).to_have_text("No server")
    assert b"before" in ui.download("Save notebook")

    ui.server = Server(page_user, *flags)
    expect(ui.notice).to_contain_text("The kernel was stopped")
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator(".kernel")).to_have_count(0)
    expect(page.locator(".file .path")).to_have_text(["sub/a.ipynb"])
    expect(ui.cells.first.locator(".outputs")).to_contain_text("The page lost its kernel")
    cell = ui.run("display({'text/html': '<b>framed</b>'}, {'text/latex': '$x^2$'}, raw=True)")
    expect(cell.frame_locator("iframe").locator("b")).to_have_text("framed")
    expect(cell.locator(".katex")).to_be_visible()

    stop(ui.server.process)
    expect(ui.state).to_have_text("No server")
    expect(page.locator(".kernel .state[data-state=idle]")).to_have_count(0)
    stop(proxy)
