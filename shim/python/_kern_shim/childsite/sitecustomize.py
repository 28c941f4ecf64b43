"""Gives child interpreters the `.pth` files of installed packages, as PYTHONPATH does not."""

import os
import site
import sys

sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
if "KERN_KERNEL_DEPS" in os.environ:
    site.addsitedir(os.environ["KERN_KERNEL_DEPS"])

# The interpreter may have a sitecustomize of its own, which this one hid.
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ModuleNotFoundError:
    sys.modules[__name__] = _this
