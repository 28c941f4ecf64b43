"""The MCP tools that read, edit and run a notebook."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from support import wait_for
from support.mcp import serve

pytestmark = pytest.mark.xdist_group("mcp-notebooks")


@pytest.fixture(scope="module")
def server(module_user):
    with serve(module_user, "--workspace", module_user.work) as server:
        yield server


@pytest.fixture
def path(module_user, request):
    return module_user.work / f"{request.node.originalname}.ipynb"


def load(path):
    notebook = nbformat.read(path, nbformat.NO_CONVERT)
    nbformat.validate(notebook)
    return notebook


def test_a_notebook_is_made_run_mended_and_read(server, path):
    def edit(**arguments):
        return server.text("edit_cell", path=path.name, **arguments)

    picture = "display({'image/png': 'iVBORw0KGgo' + 'A' * 5001}, raw=True)"
    for source in ["x = 6; print('set')", "x * y", picture]:
        edit(action="insert", source=source)
    edit(action="insert", cell=1, cell_type="markdown", source="# Title")
    failed = server.text("run_cells", True, path=path.name)
    assert "set" in failed and "--- cell 3" in failed and "NameError" in failed
    assert [c.get("execution_count") for c in load(path).cells] == [None, 1, 2, None]

    assert "cleared its outputs" in edit(cell=load(path).cells[2].id, source="x * 7")
    assert load(path).cells[2].outputs == []
    result = server.call("run_cells", path=path.name, first=3)
    assert [part.type for part in result.content] == ["image", "text"]
    cells = load(path).cells
    assert cells[1].outputs[0].text == "set\n" and cells[2].outputs[0].data["text/plain"] == "42"
    assert [c.get("execution_count") for c in cells] == [None, 1, 2, 3]
    assert server.run("x") == "6"

    text = server.text("read_notebook", path=path.name)
    assert f"--- cell 3 (code, id {cells[2].id})\nx * 7\n[output]\n42\n" in text
    assert "[picture: image/png" in text and "AAAA" not in text
    edit(cell="2", cell_type="raw", source="no code")
    assert "3 cells" in edit(action="delete", cell=1)
    assert [c.cell_type for c in load(path).cells] == ["raw", "code", "code"]


def test_a_long_notebook_comes_in_pages_with_no_pasted_pictures(server, path):
    cells = [new_markdown_cell(f"![](data:image/png;base64,{'A' * 99_999})")]
    cells += [new_code_cell("#" * 1000) for _ in range(100)]
    nbformat.write(new_notebook(cells=cells), path)
    text = server.text("read_notebook", path=path.name)
    assert "AAAA" not in text and len(text) < 65_000
    rest = server.text("read_notebook", path=path.name, first=text.rsplit("=", 1)[1].strip("]"))
    assert (text + rest).count("--- cell") == 101


def test_an_edit_made_while_cells_run_is_kept(server, path):
    wait = (
        "import os, time\nopen('began', 'w')\nwhile not os.path.exists('go'): time.sleep(0.01)\n1"
    )
    notebook = new_notebook(cells=[new_code_cell(wait), new_code_cell("2")], metadata={"a": "b"})
    nbformat.write(notebook, path)
    call = server.start("run_cells", path=path.name)
    wait_for((path.parent / "began").exists)
    notebook.cells[1].source = "3"
    notebook.cells.insert(0, new_markdown_cell("new"))
    nbformat.write(notebook, path)
    (path.parent / "go").touch()
    assert "changed in the file while it ran" in call.result().content[-1].text
    saved = load(path)
    assert [(c.source, len(c.get("outputs", []))) for c in saved.cells] == [
        ("new", 0),
        (wait, 1),
        ("3", 0),
    ]
    assert saved.metadata == {"a": "b"}


def test_bad_requests_are_named_and_change_nothing(server, path):
    nbformat.write(new_notebook(cells=[new_code_cell("1"), new_code_cell("2")]), path)
    before = path.read_bytes()
    (path.parent / "script.py").write_text("1")
    (path.parent / "cut.ipynb").write_bytes(before[:50])
    for tool, arguments, said in [
        ("edit_cell", {"cell": 0, "source": ""}, "numbered from 1"),
        ("edit_cell", {"cell": 3, "action": "delete"}, "has 2 cells"),
        ("edit_cell", {"cell": 1}, '"source" is required'),
        ("edit_cell", {"source": ""}, '"cell" is required'),
        ("edit_cell", {"path": "script.py", "cell": 1, "source": ""}, "is a script"),
        ("edit_cell", {"path": "cut.ipynb", "action": "insert", "source": ""}, "cut.ipynb: "),
        ("run_cells", {"first": 2, "last": 1}, "comes after"),
        ("read_notebook", {"path": "../x.ipynb"}, "unsafe path"),
    ]:
        assert said in server.text(tool, True, **{"path": path.name, **arguments})
    assert path.read_bytes() == before
    assert (path.parent / "cut.ipynb").read_bytes() == before[:50]
