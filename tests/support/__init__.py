"""What the end-to-end tests share. The fixtures are in tests/conftest.py."""

from .paths import (
    ENGINES,
    EXAMPLES,
    KERN,
    NODE,
    NODE_FLOOR,
    NODE_NEWEST,
    PYTHON,
    PYTHON_CONDA,
    PYTHON_IPYTHON_FLOOR,
    PYTHON_NEWEST,
    PYTHON_OLDEST,
    ROOT,
    TOOLS,
    VENV_BIN,
    program,
)
from .processes import assert_gone, descendants, free_port, kernel_ports, stop, wait_for
from .user import User

__all__ = [
    "ENGINES",
    "EXAMPLES",
    "KERN",
    "NODE",
    "NODE_FLOOR",
    "NODE_NEWEST",
    "PYTHON",
    "PYTHON_CONDA",
    "PYTHON_IPYTHON_FLOOR",
    "PYTHON_NEWEST",
    "PYTHON_OLDEST",
    "ROOT",
    "TOOLS",
    "VENV_BIN",
    "User",
    "assert_gone",
    "descendants",
    "free_port",
    "kernel_ports",
    "program",
    "stop",
    "wait_for",
]
