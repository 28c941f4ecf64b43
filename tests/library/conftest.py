"""The library runs in the tests' own process, which takes the place of a user with a new home."""

import pytest

from support.serve import Server


@pytest.fixture(scope="module", autouse=True)
def as_module_user(module_user):
    with pytest.MonkeyPatch.context() as patch:
        module_user.take_place(patch)
        patch.setenv("KERN_KERNEL_BIN", str(module_user.binary))
        yield


@pytest.fixture(scope="module")
def server(module_user):
    return Server(module_user, "--engine", "builtin", "--max-runs", "8")


@pytest.fixture(scope="module", params=["local", "remote"])
def where(request):
    """The arguments of a Sandbox that say where it runs."""
    if request.param == "local":
        return {"engine": "builtin"}
    server = request.getfixturevalue("server")
    return {"url": server.url, "token": server.token}
