import pytest

from support.serve import Server


@pytest.fixture(scope="module")
def shared_server(module_user):
    return Server(module_user, "--shell", "plain")


@pytest.fixture
def server(shared_server):
    """The module's server, with `plain` kernels. A test's kernels are stopped after it."""
    yield shared_server
    shared_server.stop_kernels()


@pytest.fixture
def kernel(server):
    return server.start_kernel()
