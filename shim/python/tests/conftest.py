import pytest
from shim_host import Host

from support import PYTHON, PYTHON_NEWEST, PYTHON_OLDEST

SETUPS = {
    "plain": (PYTHON, "plain"),
    "ipython": (PYTHON, "ipython"),
    "oldest": (PYTHON_OLDEST, "plain"),
    "newest": (PYTHON_NEWEST, "plain"),
}


@pytest.fixture
def start_shim(tmp_path):
    """Starts a shim, by the name of its set-up, in `tmp_path`."""
    hosts = []

    def start(setup):
        python, shell = SETUPS[setup]
        hosts.append(Host(python, tmp_path, shell))
        return hosts[-1]

    yield start
    for host in hosts:
        host.close()


@pytest.fixture(params=["ipython", "oldest", "newest"])
def shim(request, start_shim):
    return start_shim(request.param)


@pytest.fixture
def plain(start_shim):
    return start_shim("plain")
