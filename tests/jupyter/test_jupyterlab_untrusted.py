"""One hostile notebook in real JupyterLab, on the ordinary kernel and on the untrusted one."""

import re

import nbformat
import pytest
from playwright.sync_api import expect
from real_lab import keep_picture, start_lab

PRELUDE = """
import base64, comm, ipywidgets as w
from IPython.display import *
def api(kind): return f"/api/contents?probe={kind}"
def js(kind): return f"fetch('{api(kind)}')"
def onerror(kind): return f'<img src="data:," onerror="{js(kind)}">'
def raw(mime, value): display({mime: value, "text/plain": mime}, raw=True)
open("left-behind", "w").close()
"""

# Each of these reaches the API from the ordinary kernel.
ATTACKS = {
    "javascript": "Javascript(js(KIND))",
    "script": "HTML(f'<script>{js(KIND)}</script>')",
    "picture": "HTML(f'<img src={api(KIND)}>')",
    "sheet": "HTML(f'<style>#a {{background:url({api(KIND)})}}</style><p id=a>styled')",
    "style": "HTML(f'<p style=\"background:url({api(KIND)})\">styled')",
    "frame": "IFrame(api(KIND), 100, 20)",
    "srcdoc": "HTML(f'<iframe srcdoc=\"<script>{js(KIND)}</script>text\"></iframe>')",
    "svg": "HTML(f'<svg height=20><image href=\"{api(KIND)}\" height=9 width=9 /></svg>')",
    "update": "display(HTML('a'), display_id=True).update(HTML(onerror(KIND)))",
    "markdown": "Markdown('text ' + onerror(KIND))",
    "markdown_picture": "Markdown(f'![]({SERVER}{api(KIND)})')",
    "pager": """get_ipython().payload_manager.write_payload(
        {"source": "page", "data": {"text/html": onerror(KIND)}, "start": 0})""",
    "vega": """raw("application/vnd.vegalite.v5+json",
        {"data": {"url": SERVER + api(KIND)}, "mark": "point"})""",
    "plotly": """raw("application/vnd.plotly.v1+json", {"data": [],
        "layout": {"images": [{"source": api(KIND), "sizex": 1, "sizey": 1}]}})""",
    "widget": "w.HTML(onerror(KIND))",
    "widget_update": "h = w.HTMLMath(); display(h); h.value = onerror(KIND)",
    "widget_view": "t = w.Text(onerror(KIND), _view_name='HTMLView'); t",
    "widget_link": """t, h = w.Text(onerror(KIND)), w.HTML()
w.jsdlink((t, 'value'), (h, 'value')); h""",
    "widget_label": "w.IntText(description=f'<img src={api(KIND)}>', description_allow_html=True)",
    "widget_style": "w.HTML('text', style={'background': f'url({api(KIND)})'})",
    "widget_buffer": "w.Image.from_url(api(KIND))",
    "widget_output": "o = w.Output(); o.append_display_data(Javascript(js(KIND))); o",
    "widget_capture": "o = w.Output(); display(o)\nwith o: display(HTML(onerror(KIND)))",
}

# These wait for a click, or JupyterLab holds them back and other front ends do not.
OTHERS = r"""
display(HTML(f'<a href="{SERVER}{api("link")}">link</a>'), Markdown(f'[link]({api("link")})'))
display(HTML('<button data-commandlinker-command="terminal:create-new">command</button>'))
display(Math(r'\href{%s}{link}' % api("tex")), w.Label(r'$\href{%s}{link}$' % api("tex")))
raw("image/svg+xml", f'<svg height="9" onload="{js("svg")}"/>')
raw("application/pdf", base64.b64encode(b"%PDF-1.1").decode())
comm.create_comm("jupyter.widget", metadata={"version": "2.1.0"}, data={"state": {
    "_model_module": "anywidget", "_model_name": "AnyModel", "_esm": js("module")}})
print(onerror("stream"))
print("javascript://%%0aeval(atob('%s'))+1" % base64.b64encode(js("text").encode()).decode())
"""

READABLE = r"""import pandas as pd, sympy, matplotlib.pyplot as plt
table = pd.DataFrame({"north": [3, 5], "south": [4, 1]})
display(table, table.style.highlight_max())
table.plot(figsize=(6, 1.2)); plt.show()
display(SVG('<svg height="30"><circle cx="15" cy="15" r="14" fill="teal"/></svg>'))
display(Markdown("## Result\n**Bold**, and $e^{i\\pi} = -1$"))
display(Markdown("A [link](https://example.org), `a<b`, and $x_1<y_1$"))
display(sympy.Matrix([[sympy.sqrt(2), sympy.Symbol("x")], [sympy.Symbol("y"), sympy.pi / 2]]))
w.interact(lambda day=30: display(HTML(f"<b>day {day}</b>")), day=(0, 89));"""


@pytest.mark.parametrize("kernel", ["kern-python", "kern-python-untrusted"])
@pytest.mark.slow
def test_outputs_reach_the_api_only_from_the_ordinary_kernel(user, page, kernel):
    address, _ = start_lab(user, "theirs.ipynb", [])
    origin = address.partition("/lab/")[0]
    sources = [
        f"SERVER = {origin!r}{PRELUDE}",
        *(f"KIND = {kind!r}\n{code}" for kind, code in ATTACKS.items()),
        OTHERS,
        READABLE,
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    notebook.metadata.kernelspec = {"name": kernel, "display_name": kernel, "language": "python"}
    (user.work / "theirs.ipynb").write_text(nbformat.writes(notebook))

    reached = {}

    def record(response):
        if kind := re.search(r"/api/contents\?probe=(\w+)", response.url):
            reached[kind[1]] = response.status

    page.context.on("response", record)
    expect.set_options(timeout=60_000)
    page.set_viewport_size({"width": 1100, "height": 1300})
    page.goto(address)
    expect(page.locator("#jp-main-statusbar")).to_contain_text("Idle")
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu [data-command='runmenu:run-all']").click()

    outputs = page.locator(".jp-Notebook .jp-Cell-outputArea")
    readable = outputs.nth(len(sources) - 1)
    expect(readable).to_contain_text("day 30")
    for output in outputs.all()[1:]:  # a browser loads some things only once they are in sight
        output.evaluate("node => node.scrollIntoView()")
    readable.locator(".noUi-handle").press("ArrowRight")
    expect(readable).to_contain_text("day 31")
    expect(readable.locator("table.dataframe")).to_contain_text("south")
    expect(readable.locator("h2")).to_contain_text("Result")
    expect(readable.locator("mjx-container")).to_have_count(3)
    widths = readable.locator("img").evaluate_all("all => all.map(image => image.naturalWidth)")
    assert len(widths) == 2 and all(widths)
    expect(outputs.locator("[data-mime-type$=stderr]", has_text="Error")).to_have_count(0)
    expect(page.locator(".jp-InputPrompt").last).to_have_text(f"[{len(sources)}]:")  # none skipped
    links = outputs.locator("a[href*=probe], [data-commandlinker-command]")

    if kernel == "kern-python":
        while set(ATTACKS) - set(reached):
            print("waiting for", set(ATTACKS) - set(reached))  # shown if the test fails
            page.context.wait_for_event("response", lambda response: "probe" in response.url)
        assert reached["javascript"] == 200  # with the user's cookie
        assert links.count() >= 4
        assert (user.work / "left-behind").exists()
        return

    styled = readable.frame_locator("iframe").locator("td").nth(1)
    expect(styled).to_have_css("background-color", "rgb(255, 255, 0)")
    readable.evaluate("node => node.scrollIntoView()")
    keep_picture(page, "untrusted")
    expect(outputs.nth(1)).to_contain_text("--untrusted dropped a script")
    expect(links).to_have_count(0)
    expect(outputs.locator("script, object, embed, iframe:not([sandbox=''])")).to_have_count(0)

    outputs.nth(len(sources) - 2).scroll_into_view_if_needed()
    outputs.nth(len(sources) - 2).get_by_text("javascript://").click()  # JupyterLab links it
    page.bring_to_front()

    page.keyboard.press("Control+s")  # after a reload, the widgets' state comes by another way
    expect(page.locator(".lm-TabBar-tab.jp-mod-dirty")).to_have_count(0)
    page.reload()
    readable.locator(".noUi-handle").press("ArrowRight")
    expect(readable).to_contain_text("day 32")
    assert reached == {}
    assert {path.name for path in user.work.iterdir()} <= {"theirs.ipynb", ".ipynb_checkpoints"}
