"""The page's tests share one browser, one tab and one server, since each is costly to start."""

import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect

from support import User
from support.page import Ui, chromium
from support.serve import Server

expect.set_options(timeout=60_000)
WINDOW = {"width": 900, "height": 560}  # painting is much of the cost


@pytest.fixture(scope="package")
def browser() -> Iterator[Browser]:
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def page_user(binary: Path) -> Iterator[User]:
    with User(binary) as user:
        yield user


@pytest.fixture(scope="package")
def server(page_user: User) -> Server:
    return Server(page_user, "--shell", "plain", "--prewarm", "0", "--max-upload", "1m")


@pytest.fixture(scope="package")
def shared_tab(browser: Browser) -> Iterator[Page]:
    # The certificate is that of a test's own proxy. Animations would keep the browser painting.
    options = {"viewport": WINDOW, "ignore_https_errors": True, "reduced_motion": "reduce"}
    with browser.new_context(**options) as context:
        context.set_default_timeout(60_000)
        tab = context.new_page()
        tab.on("dialog", lambda dialog: dialog.accept())
        yield tab


@pytest.fixture
def page(shared_tab: Page) -> Iterator[Page]:
    """The tab, with nothing left of the last test. An error in a script fails the test."""
    errors = []

    def note(error):
        errors.append(error)

    shared_tab.on("pageerror", note)
    yield shared_tab
    shared_tab.remove_listener("pageerror", note)
    # The next page replaces this one, since a blank page between would cost a new process.
    if shared_tab.url.endswith("/ui/"):
        shared_tab.evaluate(
            "Storage.prototype.setItem = () => {}; sessionStorage.clear(); localStorage.clear()"
        )
    if shared_tab.viewport_size != WINDOW:
        shared_tab.set_viewport_size(WINDOW)
    assert errors == []


@pytest.fixture
def ui(server: Server, page: Page) -> Iterator[Ui]:
    yield Ui(page, server).visit()
    title = page.title()
    server.stop_kernels()
    assert title == "kern-kernel"


@pytest.fixture
def other_site() -> Iterator[tuple[str, list[str]]]:
    """A loopback server of the test's own, and the paths that it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{site.server_port}", asked
        site.shutdown()
