"""Stands in for pip and uv in a box. Usage: python -E -S _kern_install.py TOOL ARGUMENT..."""

import sys

from _kern_shim.installer.main import main

sys.exit(main(sys.argv[1], sys.argv[2:]))
