"""Notebooks for the tests of `run`, written and checked by Jupyter's own library."""

import json
import textwrap

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}


def code(source, *tags):
    return new_code_cell(textwrap.dedent(source).strip(), metadata={"tags": list(tags)})


def write_notebook(path, *cells):
    nbformat.write(new_notebook(cells=list(cells), metadata={"kernelspec": KERNELSPEC}), path)
    return path


def read_valid(path):
    """Read a notebook that must be valid as it stands, and laid out as Jupyter would."""
    text = path.read_text()
    assert list(nbformat.validator.iter_validate(json.loads(text))) == []
    notebook = nbformat.reads(text, as_version=4)
    assert nbformat.writes(notebook) + "\n" == text
    return notebook


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)
