"""The tour, off a terminal, on one, and as a report in a browser."""

import re
import shutil

import pexpect
import pytest
from notebook_files import code, read_valid, write_notebook

from support import EXAMPLES, PYTHON_OLDEST


@pytest.fixture
def tour(user):
    return shutil.copy(EXAMPLES / "tour.ipynb", user.work)


@pytest.mark.parametrize(
    "flags",
    [
        ("--engine", "builtin", "--python", PYTHON_OLDEST),
        ("--engine", "kern", "--shell", "ipython"),
    ],
    ids=["bare-python", "ipython"],
)
def test_tour(user, tour, flags):
    done = user.kern_kernel("run", tour, *flags)
    for line in (
        r"There are 168 primes below 1000\.",
        r"\[971, 977, 983, 991, 997\]",
        r" +6 +44 +26%",
        r"\[picture: image/svg\+xml, .*\]",
        r"write to /etc +refused: .*",
        r"change its own Python +refused: .*",
        r"write to its private /tmp +allowed",
        r"In a fresh box, primes is defined: False",
        r"Back in the kernel, primes is defined: True",
    ):
        assert re.search(f"^{line}$", done.stdout, re.MULTILINE), line
    assert re.fullmatch(r"kern-kernel: ran 9 code cells in \S+ s\n", done.stderr)
    assert [path.name for path in user.work.iterdir()] == ["tour.ipynb"]
    assert read_valid(user.work / "tour.ipynb") == read_valid(EXAMPLES / "tour.ipynb")


def test_terminal_has_live_output_and_a_progress_bar(user):
    waiting = "import time\nprint('live')\ntime.sleep(60)"
    source = write_notebook(user.work / "a.ipynb", code("1"), code(waiting))
    argv = ["run", str(source), "--shell", "plain"]
    terminal = pexpect.spawn(str(user.binary), argv, env=user.env, encoding="utf-8", timeout=50)
    with terminal:
        terminal.expect_exact("[2] import time …")
        terminal.expect(r"live\r\n.*50% .*\(1/2\)")
        terminal.sendintr()
        terminal.expect("kern-kernel: interrupted")
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 130


def test_report_stands_alone_and_runs_nothing(user, tour, page):
    notebook = read_valid(user.work / "tour.ipynb")
    act = "document.title='changed'"
    markup = f"</main><script>{act}</script><img src='a.png' onerror=\"{act}\"><b>last</b>"
    write_notebook(tour, *notebook.cells, code(f"display({{'text/html': {markup!r}}}, raw=True)"))
    user.kern_kernel("run", tour, "-o", "tour.html", "-p", "limit=100", "--shell", "plain")

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    url = (user.work / "tour.html").as_uri()
    page.goto(url)
    assert page.title() == "A tour of kern-kernel"
    assert "There are 25 primes below 100." in page.inner_text("main")
    assert page.inner_text("main section:last-child b") == "last"
    assert page.locator("table").count() == 2
    assert page.locator("img").evaluate("img => img.naturalHeight") == 175
    assert [r for r in requests if not r.startswith("data:")] == [url]
