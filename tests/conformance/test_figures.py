"""Agents get every open matplotlib figure, and notebooks what the backend shows."""

import json

import nbformat
import pytest

from support import PYTHON

# Each cell, and how many pictures it gives.
CELLS = [
    ("import matplotlib\nmatplotlib.use('Agg')\nimport matplotlib.pyplot as plt", 0),
    ("a, b = plt.figure(figsize=(1, 1)), plt.figure(figsize=(1, 1))\n_ = a.text(0, 0, 'a')", 2),
    ("a.savefig('unchanged.png')", 0),
    ("a.text(0, 1, 'changed')\na.savefig('changed.png')", 1),
    ("b.text(0, 0, 'b')\nb", 1),
    ("a.text(1, 0, r'$\\broken{$')\nb.text(1, 0, 'drawn')\n1 / 0", 1),
    ("plt.close('all')\nplt.switch_backend('svg')\n_ = plt.figure().text(0, 0, 'c')", 1),
]


@pytest.mark.parametrize("shell", ["plain", "ipython"])
def test_open_figures_are_returned_whatever_the_backend(module_user, shell):
    requests = "".join(json.dumps({"code": code}) + "\n" for code, _ in CELLS)
    flags = ("--python", PYTHON, "--shell", shell, "--timeout", "90s")
    done = module_user.kern_kernel("repl", "--json", *flags, input=requests, status=None)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    pictures = [sum("image/png" in bundle for bundle in result["results"]) for result in results]
    assert pictures == [count for _, count in CELLS]
    assert "figure 1 could not be drawn" in results[5]["stderr"]


def test_a_notebook_shows_what_ipykernel_does(module_user):
    cells = [nbformat.v4.new_code_cell(code) for code in (CELLS[0][0], CELLS[1][0], "%absent")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), module_user.work / "agg.ipynb")
    module_user.kern_kernel("run", "agg.ipynb", "-o", "agg.ipynb", "--python", PYTHON, status=1)
    saved = nbformat.read(module_user.work / "agg.ipynb", as_version=4)
    kinds = [[output.output_type for output in cell.outputs] for cell in saved.cells]
    assert kinds == [[], [], ["stream"]]  # a UsageError is only text
