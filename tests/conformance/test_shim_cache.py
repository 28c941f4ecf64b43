"""An old copy of the shims leaves the cache, but not while a box uses it."""

import os
import shutil
import subprocess

import pytest

from support import ENGINES

WAITS = """\
import os, time
print("up")
while not os.path.exists("go"): time.sleep(0.01)
!echo needs more of the shim
"""


@pytest.mark.parametrize("engine", ENGINES)
def test_a_mounted_copy_stays_though_nobody_has_locked_it(user, engine):
    """As the first release leaves its copy: moved to a folder of its own, this one has no lock."""
    flags = ("exec", "--engine", engine, "--workspace", ".", "-c")
    user.kern_kernel(*flags, "pass")
    running = user.popen(user.binary, *flags, WAITS, stdout=subprocess.PIPE)
    assert running.stdout.readline() == "up\n"
    (locked,) = (user.home / ".cache/kern-kernel").glob("shim-*")
    mounted, unused = locked.with_name("shim-mounted"), locked.with_name("shim-unused")
    shutil.copytree(locked, unused)
    mounted.mkdir()
    (locked / "python").rename(mounted / "python")
    shutil.rmtree(locked)
    for folder in (mounted, unused):
        os.utime(folder, (0, 0))

    user.kern_kernel(*flags, "open('go', 'w').close()")
    assert mounted.exists() and not unused.exists()
    assert running.communicate(timeout=60)[0] == "needs more of the shim\n"
