"""Formulas, charts, styled tables and widgets, on the page and in a report."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import FrameLocator, Page, expect

from support import User, wait_for
from support.page import Ui, notebook_of, showing
from support.serve import Server, wait_for_file

pytestmark = pytest.mark.xdist_group("page")

PROSE = r"""$a*b*c$, $\{x\}$ and \$5 ![dot](fig.svg)

$$
\newcommand{\half}{\frac12}
\begin{pmatrix} 1 \\
- 2 \end{pmatrix}
$$"""
DOT = b'<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'
BARS = {
    "data": {"values": [{"a": "x", "b": 1}, {"a": "}", "b": 2}]},
    "mark": "bar",
    "encoding": {"x": {"field": "a"}, "y": {"field": "b", "type": "quantitative"}},
}
# Altair's default output calls a function like this one, after it has fetched the libraries.
ALTAIR = f"""<script>
  (function(spec, options) {{ vegaEmbed(place, spec, options);
  }})({json.dumps(BARS)}, {{"mode": "vega-lite"}});
</script>"""
CELLS = [
    {"cell_type": "markdown", "source": PROSE},
    r"from IPython.display import Math; Math(r'\half + \href{https://example.org}{x}')",
    "import plotly.graph_objects as go; go.Figure(go.Bar(y=[1, 2, 3]))",
    f"display({{'application/vnd.vegalite.v6.json': {BARS}}}, raw=True)",
    f"display({{'text/html': {ALTAIR!r}}}, raw=True)",
    "import pandas as pd; pd.DataFrame({'n': [1, 9]}).style.highlight_max()",
    "from tqdm.auto import tqdm\nfor _ in tqdm(range(3)): pass",
    "import ipywidgets; ipywidgets.IntSlider(4)",
]


@pytest.fixture(scope="module")
def results(page_user: User) -> Path:
    """The folder with the notebook and the report of one run of CELLS."""
    folder = page_user.work / "rich"
    folder.mkdir()
    (folder / "fig.svg").write_bytes(DOT)
    (folder / "a.ipynb").write_bytes(notebook_of(*CELLS))
    page_user.kern_kernel("run", "a.ipynb", "-o", "out.ipynb", "-o", "out.html", cwd=folder)
    return folder


@pytest.fixture
def requested(page: Page) -> Iterator[list[str]]:
    """The addresses that the tab asks for."""
    addresses = []

    def note(request):
        if not request.url.startswith(("data:", "blob:", "about:")):
            addresses.append(request.url)

    page.on("request", note)
    yield addresses
    page.remove_listener("request", note)


def assert_all_is_drawn(page: Page, table: Page | FrameLocator) -> None:
    typed = page.locator(".katex annotation")
    expect(typed).to_contain_text(["a*b*c", r"\{x\}", r"1 \\ - 2", r"\half"])
    expect(page.locator(".katex .mfrac")).to_have_count(1)
    assert page.locator("main a").count() == 0
    expect(page.get_by_alt_text("dot")).to_have_js_property("naturalWidth", 7)
    charts = page.locator("iframe[title=Chart]")
    for index, (marks, count) in enumerate([(".bars .point", 3), *2 * [(".mark-rect path", 2)]]):
        frame = charts.nth(index)
        frame.scroll_into_view_if_needed()
        expect(frame.content_frame.locator(marks)).to_have_count(count)
        assert frame.content_frame.locator("body").evaluate("() => origin") == "null"
        wait_for(lambda frame=frame: frame.bounding_box()["height"] > 200, "the chart's height")
    highest = table.get_by_role("cell", name="9", exact=True)
    expect(highest).to_have_css("background-color", "rgb(255, 255, 0)")
    assert highest.evaluate("cell => +getComputedStyle(cell).color.match(/[0-9]+/)[0]") < 50
    expect(page.locator("progress")).to_have_js_property("position", 1)
    expect(page.locator(".widgets")).to_contain_text("3/3")
    expect(page.get_by_text("This widget needs JupyterLab")).to_have_count(1)


def test_a_rich_notebook_on_the_page_in_the_dark(
    ui: Ui, results: Path, requested: list[str]
) -> None:
    ui.button("Switch between light and dark").click()
    ui.open("out.ipynb", (results / "out.ipynb").read_bytes())
    ui.page.set_input_files("#upload-file", results / "fig.svg")
    assert_all_is_drawn(ui.page, ui.cells.nth(5).frame_locator("iframe"))
    assert all(address.startswith(ui.server.url) for address in requested)


def test_a_rich_notebook_in_the_report(page: Page, results: Path, requested: list[str]) -> None:
    address = (results / "out.html").as_uri()
    page.goto(address)
    assert_all_is_drawn(page, page)
    assert set(requested) <= {address}


def test_the_report_of_an_untrusted_run_has_no_script(page_user: User) -> None:
    chart = {"application/vnd.plotly.v1+json": {"data": []}}
    styled = {"text/html": "<style>td { color: red }</style><table><td>shown<script></script>"}
    cells = [
        {"cell_type": "markdown", "source": "$a*b*c$"},
        f"display({chart}, {styled}, raw=True)",
    ]
    (page_user.work / "theirs.ipynb").write_bytes(notebook_of(*cells))
    page_user.kern_kernel("run", "theirs.ipynb", "--untrusted", "--shell=plain", "-o", "x.html")
    report = (page_user.work / "x.html").read_text()
    assert "$a*b*c$" in report and "<script" not in report and "script-src" not in report
    assert "<td>shown" in report and "<iframe" not in report


def test_html_that_fills_its_page_or_needs_another_site(
    ui: Ui, requested: list[str], other_site: tuple[str, list[str]]
) -> None:
    site, asked = other_site
    pages = [
        "<div style='height: 100%'>a</div>",
        "<h1>b</h1><style>div { height: 100vh }</style><div></div>",
        f"<script src='{site}/a.js'></script>",
    ]
    broken = {"application/vnd.vegalite.v5+json": {"mark": 1}}
    ui.load(showing(*({"text/html": html} for html in pages)), "")
    frames = ui.page.locator("iframe")
    for frame in [frames.nth(0), frames.nth(1)]:
        wait_for(lambda frame=frame: 450 <= frame.bounding_box()["height"] < 600, "a full height")
    expect(frames.nth(2).content_frame.locator("body")).to_contain_text(f"from {site[7:]}")
    assert asked == []
    assert not any(name in address for address in requested for name in ["katex", "plotly", "vega"])
    cell = ui.run(f"display({broken}, raw=True)")
    expect(cell.frame_locator("iframe").locator("body")).to_contain_text("cannot be drawn")


def test_an_output_that_cannot_be_drawn_spoils_nothing_else(ui: Ui) -> None:
    odd = {"text/html": "<img src=a.png><form><input name=childNodes></form>"}
    ui.load(showing(odd, {"text/plain": "next"}), "")
    expect(ui.cells).to_have_count(2)
    expect(ui.page.locator(".output")).to_contain_text(["cannot be drawn", "next"])


def test_a_picture_is_read_once_however_often_it_is_named(ui: Ui, requested: list[str]) -> None:
    ui.load({"cell_type": "markdown", "source": 3 * "![dot](fig.svg) "})
    ui.page.set_input_files("#upload-file", {"name": "fig.svg", "mimeType": "a/b", "buffer": DOT})
    for index in range(3):
        expect(ui.page.get_by_alt_text("dot").nth(index)).to_have_js_property("naturalWidth", 7)
    assert sum(address.endswith("/fig.svg") for address in requested) == 2  # with the upload


def test_progress_bars_move_and_widgets_keep_to_their_own_output(ui: Ui, server: Server) -> None:
    box = server.sandbox("widgets", shell="ipython")
    ui.page.locator(".sandbox").click()
    cell = ui.run(
        "from tqdm.auto import tqdm\nbar = tqdm(total=4, mininterval=0); bar.update()\n"
        f"tqdm(leave=False, total=0).close()\n{wait_for_file('go')}bar.update(2)"
    )
    bar = cell.locator("progress:visible")
    expect(bar).to_have_js_property("position", 0.25)
    ui.reload()
    box.put("go")
    expect(bar).to_have_js_property("position", 0.75)
    expect(cell.locator(".outputs")).to_contain_text("3/4")

    cell = ui.run(
        "import ipywidgets as w\nprint('earlier')\nout = w.Output(); display(out)\n"
        "with out: print('cleared')\nout.clear_output()\nwith out: print('inside')\n"
        "w.interact(lambda x=2: print('x is', x));"
    )
    expect(cell.locator(".output > pre")).to_have_text(["earlier", "inside", "x is 2"])
    expect(cell.locator(".outputs").first).to_contain_text("This widget needs JupyterLab")
    ui.run("out.append_stdout('appended')")
    expect(cell.locator(".output > pre")).to_have_text(["earlier", "inside", "appended", "x is 2"])

    box.call("POST", "/restart")
    expect(ui.notice).to_contain_text("The kernel has restarted.")
    ui.open("again.ipynb", ui.download("Save notebook"))
    expect(ui.page.locator("#name")).to_have_value("again.ipynb")
    expect(ui.page.locator("progress").first).to_have_js_property("position", 0.75)
    box.call("DELETE", status=204)
