"""`run` gives the notebook that papermill gives on ipykernel."""

import contextlib
import subprocess

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell, new_raw_cell
from notebook_files import code, read_valid, write_notebook

from support import VENV_BIN

pytestmark = pytest.mark.xdist_group("run-papermill")

VALUES = {
    "count": "1_000",
    "rate": "1e-7",
    "flag": "True",
    "nothing": "None",
    "limit": "inf",
    "word": "true",
    "text": "it's \"quoted\" \\n\n'''); raise SystemExit # é😀",
}
FILE = """
count: 1
switch: off
day: 2024-01-02
nested: {z: [1, 2.50, ~, "3"], a: 123456789012345678901234567890}
"""
NAMES = ", ".join([*VALUES, "switch", "day", "nested", "zip_code"])

CELLS = [
    new_markdown_cell("# Title ![](attachment:a.png)", attachments={"a.png": {"image/png": "AA"}}),
    code(f"{NAMES} = range({NAMES.count(',') + 1})", "parameters"),
    code(f"print(repr(({NAMES})))\ntext"),
    new_raw_cell("raw"),
    code(""),
    code("print('skipped')", "skip-execution"),
    code("""
        import sys
        from IPython.display import HTML, JSON, clear_output
        print("to stderr", file=sys.stderr, flush=True)
        handle = display("first", display_id=True)
        display(HTML("<b>a\\nb</b>"), metadata={"isolated": True})
        JSON({"big": 2**80, "whole": 1.0})
    """),
    code("handle.display('second'); handle.update(HTML('last'))"),
    code("""
        print("gone", flush=True)
        clear_output()
        print("gone too", flush=True)
        clear_output(wait=True)
        print("kept", flush=True)
        clear_output(wait=True)
    """),
    code("raise ValueError('expected')", "raises-exception"),
    code("""
        import ipywidgets as w
        out, slider, image = w.Output(), w.IntSlider(3), w.Image(value=b"bytes")
        with out:
            print("cleared", flush=True)
            clear_output(wait=True)
            print("inside", flush=True)
            display(HTML("rich"))
        print("outside", flush=True)
        slider.value = 4
        out
    """),
    code("print([o['output_type'] for o in out.outputs])"),
    code("1 / 0"),
    code("print('never')"),
]


def run_reference(user, *arguments):
    """papermill on ipykernel now and then stalls on a busy machine, so it gets three tries."""
    for _ in range(3):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return user.run(VENV_BIN / "papermill", *arguments, status=1, timeout=70)
    pytest.fail("papermill stalled three times")


@pytest.fixture(scope="module")
def notebooks(module_user):
    user = module_user
    source = write_notebook(user.work / "in.ipynb", *CELLS)
    before = source.read_bytes()
    (user.work / "values.yaml").write_text(FILE)
    ours = ["-f", "values.yaml", "-r", "zip_code=007"]
    theirs = ["-f", "values.yaml", "-r", "zip_code", "007"]
    for name, value in VALUES.items():
        ours += ["-p", f"{name}={value}"]
        theirs += ["-p", name, value]
    user.kern_kernel("run", source, "-o", "ours.ipynb", *ours, status=1)
    assert source.read_bytes() == before
    run_reference(user, source, "theirs.ipynb", *theirs)
    return read_valid(user.work / "ours.ipynb"), nbformat.read(user.work / "theirs.ipynb", 4)


def comparable(outputs):
    """Outputs without what differs between two runs of papermill itself."""
    result = []
    for output in map(dict, outputs):
        output.pop("traceback", None)
        output.get("data", {}).get("application/vnd.jupyter.widget-view+json", {}).pop(
            "model_id", 0
        )
        if result and "name" in output and result[-1].get("name") == output["name"]:
            result[-1]["text"] += output["text"]
        else:
            result.append(output)
    return result


def test_cells_match(notebooks):
    def cells(notebook):
        return [
            {
                **cell,
                "id": None if "injected-parameters" in tags else cell.id,
                "metadata": (tags, sorted(cell.metadata.get("execution", {}))),
                "outputs": comparable(cell.get("outputs", [])),
            }
            for cell in notebook.cells
            if "papermill-error-cell-tag" not in (tags := cell.metadata.get("tags", []))
        ]

    ours, theirs = map(cells, notebooks)
    assert len(ours) == len(CELLS) + 1
    for our_cell, their_cell in zip(ours, theirs, strict=True):
        assert our_cell == their_cell


def test_widget_state_matches(notebooks):
    def models(notebook):
        saved = notebook.metadata.widgets["application/vnd.jupyter.widget-state+json"]
        for model in saved["state"].values():
            state = {k: v for k, v in model["state"].items() if not str(v).startswith("IPY_MODEL")}
            yield {**model, "state": state}

    ours, theirs = (sorted(models(n), key=lambda model: model["model_name"]) for n in notebooks)
    assert ours == theirs
    (output,) = (model["state"] for model in ours if model["model_name"] == "OutputModel")
    assert output["outputs"][0]["text"] == "inside\n"


def test_language_info_matches(notebooks):
    ours, theirs = (notebook.metadata.language_info for notebook in notebooks)
    for key in ("name", "version", "mimetype", "file_extension"):
        assert ours[key] == theirs[key]
