"""The page at /ui/, as a person uses it."""

from pathlib import Path

from .processes import wait_for


class Ui:
    def __init__(self, page, server):
        self.page, self.server, self.keyboard = page, server, page.keyboard
        self.cells = page.locator(".cell")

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

    def download(self, name):
        with self.page.expect_download() as download:
            self.button(name).click()
        return Path(download.value.path()).read_bytes()

    @property
    def kernel(self):
        return wait_for(self.server.kernels, "a kernel")[0]
