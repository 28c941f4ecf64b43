"""Each test here runs once for each release in releases.txt that this clone has."""

import pytest
from promise_checks import BUILT

from support import TOOLS

# With nothing to compare, the tests are left out rather than skipped. test_promise_checks says so.
collect_ignore_glob = [] if BUILT else ["test_released_*.py"]


@pytest.fixture(scope="session", params=BUILT, ids=lambda commit: commit[:7])
def release(request):
    """The folder with a release's binary and its Go API."""
    return TOOLS / "releases" / request.param


@pytest.fixture
def old(release):
    return release / "kern-kernel"


@pytest.fixture
def new(binary):
    return binary
