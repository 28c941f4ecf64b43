"""The page at /ui/, as a person uses it."""

import contextlib
import json
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

from .paths import program
from .processes import wait_for


@contextlib.contextmanager
def chromium():
    """Headless Chromium that reaches loopback only.

    Playwright holds the thread's event loop while this lives, so other tests cannot run meanwhile.
    """
    flags = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-gpu",
        "--disable-quic",
        "--disable-sync",
        "--no-first-run",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE *localhost, EXCLUDE 127.0.0.1",
    ]
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


def notebook_of(*cells, **metadata):
    """Return a notebook's bytes. A cell is its code, or the fields that differ from that."""
    blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [{**blank, **({"source": cell} if isinstance(cell, str) else cell)} for cell in cells]
    notebook = {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
    return json.dumps(notebook).encode()


def showing(*bundles):
    """Return a cell that has these displays as its outputs."""
    outputs = [{"output_type": "display_data", "data": data, "metadata": {}} for data in bundles]
    return {"source": "shown", "outputs": outputs}


# A toast that is no failure goes after a few seconds, which a test on a loaded machine may miss.
RECORD_TOASTS = """() => {
  window.toasted = "";
  const note = ({ addedNodes }) => addedNodes.forEach((node) => (toasted += node.textContent));
  const observer = new MutationObserver((changes) => changes.forEach(note));
  observer.observe(document.getElementById("toasts"), { childList: true });
}"""


class Ui:
    def __init__(self, page, server):
        self.page, self.server, self.keyboard = page, server, page.keyboard
        self.cells = page.locator(".cell")
        self.state, self.notice = page.locator("#state"), page.locator("#notice")

    def visit(self, url=None):
        """Load the page. The query makes that a load even if the tab is there already."""
        self.page.goto(f"{url or self.server.url}/ui/?new#token={self.server.token}")
        self._await_load()
        return self

    def _await_load(self) -> None:
        expect(self.page.locator("#starters button")).to_have_count(2)
        self.page.evaluate(RECORD_TOASTS)

    def expect_toast(self, words: str) -> None:
        """Wait until some toast since the last load has had these words."""
        wait_for(lambda: words in self.page.evaluate("() => toasted"), f"a toast with {words!r}")

    def reload(self):
        self.page.reload()
        self._await_load()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def confirm(self, verb):
        self.page.get_by_role("dialog").get_by_role("button", name=verb).click()

    def run(self, code):
        """Run code in the last cell, and return that cell."""
        cell = self.cells.nth(self.cells.count() - 1)
        cell.locator("textarea").fill(code)
        self.keyboard.press("Shift+Enter")
        return cell

    def open(self, name, content):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self.page.set_input_files("#open-file", file)

    def load(self, *cells, **metadata):
        """Open a notebook of these cells."""
        self.open("loaded.ipynb", notebook_of(*cells, **metadata))
        expect(self.page.locator("#name")).to_have_value("loaded.ipynb")

    def saved(self):
        return json.loads(self.download("Save notebook"))

    def download(self, name):
        with self.page.expect_download() as download:
            self.button(name).click()
        return Path(download.value.path()).read_bytes()

    @property
    def kernel(self):
        return wait_for(self.server.kernels, "a kernel")[0]
