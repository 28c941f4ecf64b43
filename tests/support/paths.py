"""Where the checkout and the tools from `make tools` are."""

import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
TOOLS = (ROOT / ".tools").resolve()
VENV_BIN = TOOLS / "venv/bin"

KERN = VENV_BIN / "kern"
PYTHON = VENV_BIN / "python"  # with IPython, numpy, pandas and matplotlib
PYTHON_OLDEST = TOOLS / "python-oldest/bin/python"  # the standard library alone
PYTHON_IPYTHON_FLOOR = TOOLS / "ipython-floor/bin/python"  # the oldest Python and IPython
PYTHON_NEWEST = TOOLS / "python-newest/bin/python"  # conda, with numpy and no IPython
PYTHON_CONDA = TOOLS / "python-conda/bin/python"  # conda, with ipykernel and dotenv
NODE = TOOLS / "node-oldest/bin/node"
NODE_FLOOR = TOOLS / "node-floor/bin/node"  # the oldest that is accepted
NODE_NEWEST = TOOLS / "node-newest/bin/node"

ENGINES = ["builtin", "kern"]


def program(*names):
    """Return the first of these system programs on PATH, or skip the test. CI installs them all."""
    for name in names:
        if path := shutil.which(name):
            return path
    pytest.skip(f"install {names[0]} to run this test")
