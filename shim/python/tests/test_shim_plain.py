"""What the plain shell does in IPython's place."""

import random

import pytest


def test_each_figure_is_shown_once(plain):
    def pictures(code):
        answer = plain.run(code)
        assert (answer.error, answer.stderr) == (None, "")
        bundles = answer.bundles("result") + answer.bundles("display")
        return sum(bundle.get("image/png", "").startswith("iVBOR") for bundle in bundles)

    assert pictures("import matplotlib.pyplot as plt\nplt.plot([1, 2]);") == 1
    assert pictures("pass") == 0
    assert pictures("plt.plot([1]); plt.show(); plt.plot([2]); plt.show()") == 2
    assert pictures("figure, axes = plt.subplots()\nfigure") == 1
    assert pictures("figure, axes = plt.subplots()\nfigure.show()") == 1
    assert pictures("figure, axes = plt.subplots()\ndisplay(figure)\naxes.plot([1]);") == 2
    assert pictures("plt.plot([1]); plt.savefig('a.png'); plt.close()") == 0
    assert pictures("plt.figure();") == 0
    assert pictures("figure") == 1
    assert plain.run("plt.title('$\\\\nonsense$');").error == "ValueError"
    assert pictures("pass") == 0


def test_libraries_that_expect_ipython_still_show(plain):
    answer = plain.run("""
from IPython.display import HTML, clear_output, display
import plotly.graph_objects as go
display(HTML("<b>x</b>"))
clear_output()
go.Figure().show()
""")
    assert [frame.kind for frame in answer.frames] == ["display", "clear", "display", "done"]
    html, figure = answer.bundles("display")
    assert html["text/html"] == "<b>x</b>"
    assert list(figure) == ["application/vnd.plotly.v1+json"]


def test_a_broken_form_costs_only_itself(plain):
    answer = plain.run("""
class Half:
    def _repr_html_(self): raise KeyError("style")
    def _repr_latex_(self): return 5
    def __repr__(self): return "Half()"
Half()
""")
    assert answer.bundles("result") == [{"text/plain": "Half()"}]
    assert answer.stderr == "Half._repr_html_ raised KeyError: 'style'\n"


def test_completion(plain, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/rain.csv").touch()
    plain.run("table = {'rain': ['wet']}\ndef brew(strength=1): raise SystemError")
    for code, completed in {
        "table['r": "table['rain",
        "table['rain'][0].upp": "table['rain'][0].upper",
        "brew(stren": "brew(strength=",
        "import zipf": "import zipfile",
        "from xml.etree import ElementT": "from xml.etree import ElementTree",
        "open('data/r": "open('data/rain.csv",
        "'a'.startsw": "'a'.startswith",
        "brew().x": None,
    }.items():
        done = plain.ask("complete", code=code, cursor_pos=len(code))
        found = [code[: done["cursor_start"]] + match for match in done["matches"]]
        assert found == ([completed] if completed else [])


@pytest.mark.parametrize("setup", ["oldest", "newest"])
def test_is_complete(start_shim, setup):
    shim = start_shim(setup)
    for code, status in {
        "": "complete",
        "for n in x:\n    n": "incomplete",
        "for n in x:\n    n\n": "complete",
        "f(1,\n  2)": "complete",
        "await x": "complete",
        "!ls": "complete",
        "'''open": "incomplete",
        "%%bash\nls": "incomplete",
        "import = 1": "invalid",
    }.items():
        assert shim.ask("is_complete", code=code)["status"] == status, code


@pytest.mark.parametrize("setup", ["plain", "ipython"])
def test_history(start_shim, setup):
    shim = start_shim(setup)
    for code in ("a = 1", "a + 1", "a = 1"):
        shim.run(code)

    def history(kind, **query):
        return shim.ask("history", hist_access_type=kind, raw=True, **query)["history"]

    assert history("tail", n=1) == [[1, 3, "a = 1"]]
    assert history("range", session=0, start=2, stop=3, output=True) == [[1, 2, ["a + 1", "2"]]]
    assert history("search", pattern="a = ?", unique=True) == [[1, 3, "a = 1"]]
    assert history("range", session=-1) == history("tail", n=0) == []


@pytest.mark.parametrize("setup", ["oldest", "newest"])
def test_readers_of_code_take_any_text(start_shim, setup):
    """Seeded. Valid Python is never translated, lines keep their numbers, and nothing raises."""
    shim = start_shim(setup)
    shim.run("""
import warnings
from _kern_shim.core import escapes
from _kern_shim.plain import assist
warnings.simplefilter("ignore")
def check(source):
    translated = escapes.translate(source)
    assert source.lstrip().startswith("%%") or "?" in source or (
        translated.count("\\n") == source.count("\\n")), source
    try:
        compile(source, "", "exec", 0x400)
    except (SyntaxError, ValueError):
        pass
    else:
        assert translated == source, source
    done = assist.complete({"a": {"b": 1}}, source, len(source) // 2)
    assert 0 <= done["cursor_start"] <= done["cursor_end"] <= len(source), source
    assist.explain({"a": 1}, source, len(source) // 2, 1)
    assist.is_complete(source)
""")
    chance = random.Random(3)
    words = [*"a1!%?=()[].'\"#\\:;, \t\n\n\n\0é", "'''", "%a", "!=", "a = ", "if a:", "%%"]
    sources = ["".join(chance.choices(words, k=chance.randrange(9))) for _ in range(4000)]
    assert shim.run(f"for source in {sources!r}: check(source)").done == {}
