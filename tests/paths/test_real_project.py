"""A project as a data scientist has it gives the same outputs in a box as on ipykernel."""

import json
import shutil
import sysconfig

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from support import PYTHON, PYTHON_CONDA, program

PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "churn"
version = "1.0"
"""

CELLS = [
    "import csv, os, pathlib, subprocess, sys\n"
    "print(os.getcwd(), pathlib.Path.home(), sys.prefix)\n"
    "rows = list(csv.DictReader(open('../data/sales.csv')))\n"
    "rows, open(pathlib.Path.cwd().parent / 'data/latest.csv').read()",
    "import churn\nchurn.total(rows), os.path.realpath(churn.__file__)",
    "from dotenv import load_dotenv\nload_dotenv(), os.environ['REGION']",
    "def git(*args): return subprocess.check_output(['git', *args], text=True)\n"
    "print(git('rev-parse', 'HEAD', '--show-toplevel'), git('status', '--short', '../data'))",
    "os.makedirs('../models', exist_ok=True)\n"
    "pathlib.Path('model.tmp').write_text(str(churn.total(rows)))\n"
    "os.replace('model.tmp', '../models/model.txt')\n"
    "pathlib.Path('../models/model.txt').resolve()",
]


@pytest.fixture(scope="module")
def project(module_user):
    top = module_user.home / "Mes projets/café churn"
    for name, text in {
        "pyproject.toml": PYPROJECT,
        ".env": "REGION=north\n",
        "data/sales.csv": "item,price\ntea,3\ncake,4\n",
        "src/churn/__init__.py": "def total(rows): return sum(int(r['price']) for r in rows)\n",
        "notebooks/README": "",
    }.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
    (top / "data/latest.csv").symlink_to(top / "data/sales.csv")
    git = [program("git"), "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        module_user.run(*git, *command, cwd=top)
    return top


@pytest.fixture(scope="module", params=["venv", "conda"])
def environment(request, module_user, project):
    """An interpreter, and the cells that make the project's package importable in it."""
    if request.param == "conda":
        return PYTHON_CONDA, ["import sys\nsys.path.append('../src')"]
    python = project / ".venv/bin/python"
    module_user.run(PYTHON, "-m", "venv", "--without-pip", project / ".venv")
    [site] = project.glob(".venv/lib/*/site-packages")
    (site / "tools.pth").write_text(sysconfig.get_path("purelib"))
    conda_site = PYTHON_CONDA.parents[1] / "lib/python3.11/site-packages"
    for package in ("dotenv", "editables"):
        shutil.copytree(conda_site / package, site / package)
    pip = [python, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    module_user.run(*pip, "-e", project)
    return python, []


def outputs_on(user, project, kernel, first_cells):
    """Run the notebook as nbconvert does, and return its outputs and what it wrote."""
    shutil.rmtree(project / "models", ignore_errors=True)
    path = project / "notebooks/churn.ipynb"
    nbformat.write(new_notebook(cells=list(map(new_code_cell, first_cells + CELLS))), path)
    user.jupyter("execute", "--inplace", f"--kernel_name={kernel}", path)
    outputs = [
        output.get("text") or output.data["text/plain"]
        for cell in nbformat.read(path, as_version=4).cells
        for output in cell.outputs
    ]
    return "".join(outputs), (project / "models/model.txt").read_text()


@pytest.fixture(scope="module")
def expected(module_user, project, environment):
    python, first_cells = environment
    spec = module_user.jupyter_data / "kernels/reference/kernel.json"
    spec.parent.mkdir(parents=True, exist_ok=True)
    argv = [str(python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": argv, "display_name": "reference", "language": "python"}))
    return outputs_on(module_user, project, "reference", first_cells)


@pytest.mark.slow
def test_a_project_runs_as_on_ipykernel(module_user, project, environment, expected, engine):
    python, first_cells = environment
    # A cell could have written the project's tools.pth, so what that names needs a grant.
    grants = ["--allow", "project", "--allow", f"read={sysconfig.get_path('purelib')}"]
    kernel = module_user.install("--engine", engine, "--python", python, *grants)
    assert outputs_on(module_user, project, kernel, first_cells) == expected
    assert "(True, 'north')" in expected[0] and expected[1] == "7"
