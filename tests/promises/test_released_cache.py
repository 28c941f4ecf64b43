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
def test_a_mounted_copy_stays_though_nobody_has_locked_it(user, old, engine):
    flags = ("exec", "--engine", engine, "--workspace", ".", "-c")
    user.run(old, *flags, "pass")
    running = user.popen(old, *flags, WAITS, stdout=subprocess.PIPE)
    assert running.stdout.readline() == "up\n"
    (mounted,) = (user.home / ".cache/kern-kernel").glob("shim-*")
    unused = shutil.copytree(mounted, mounted.with_name("shim-unused"))
    for folder in (mounted, unused):
        os.utime(folder, (0, 0))

    user.kern_kernel(*flags, "open('go', 'w').close()")
    assert mounted.exists() and not unused.exists()
    assert running.communicate(timeout=60)[0] == "needs more of the shim\n"
