"""Fixtures for the end-to-end tests: the real binary, users with private folders, and a browser."""

import collections
import fcntl
import os
import shutil
import signal
import subprocess
import tempfile
import zlib
from pathlib import Path

import pytest

from support import ENGINES, ROOT, User


def pytest_configure():
    """A shell's background job ignores SIGINT, and the programs that tests start would too."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    """Unless FULL_MATRIX is set, leave out `full` tests, and run each case on only one engine.

    A test's cases go to the engines in turn. A test of what a cell cannot do keeps both.
    """
    if os.environ.get("FULL_MATRIX"):
        return
    spare = {item for item in items if item.get_closest_marker("full")}
    cases = collections.defaultdict(lambda: collections.defaultdict(list))
    for item in items:
        engine = item.callspec.params.get("engine") if hasattr(item, "callspec") else None
        if engine in ENGINES and "cannot" not in item.originalname:
            cases[item.path, item.originalname][engine].append(item)
    for (_, name), by_engine in cases.items():
        runs = [sorted(by_engine[engine], key=lambda item: item.name) for engine in ENGINES]
        if len(runs[0]) == len(runs[1]):
            for turn, pair in enumerate(zip(*runs, strict=True), zlib.crc32(name.encode())):
                spare.add(pair[turn % 2])
    items[:] = [item for item in items if item not in spare]


def build(name, tmp_path_factory, worker_id):
    """Build one of our programs once per run, and yield it in a folder that every user can read."""
    shared = tmp_path_factory.getbasetemp()
    if worker_id != "master":
        shared = shared.parent
    built = shared / name
    with open(shared / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not built.exists():
            command = ["go", "build", "-trimpath", "-o", built, f"./cmd/{name}"]
            subprocess.run(command, cwd=ROOT, env={**os.environ, "CGO_ENABLED": "0"}, check=True)
    with tempfile.TemporaryDirectory(prefix="kk-bin-") as folder:
        copy = Path(shutil.copy(built, folder)).resolve()
        for path in (copy, copy.parent):
            path.chmod(0o755)
        yield copy


@pytest.fixture(scope="session")
def binary(tmp_path_factory, worker_id):
    yield from build("kern-kernel", tmp_path_factory, worker_id)


@pytest.fixture(scope="session")
def router_binary(tmp_path_factory, worker_id):
    yield from build("kern-router", tmp_path_factory, worker_id)


@pytest.fixture(scope="session", params=ENGINES)
def engine(request):
    """Runs the test once for each value of --engine."""
    return request.param


@pytest.fixture
def user(binary):
    """Whoever runs the tests, with a new home."""
    with User(binary) as user:
        yield user


@pytest.fixture(scope="module")
def module_user(binary):
    """As `user`, for a kernel or a server that a module's tests share."""
    with User(binary) as user:
        yield user


@pytest.fixture
def ordinary_user(binary):
    """A user who is not root."""
    with User(binary, ordinary=True) as user:
        yield user


@pytest.fixture(params=["self", "ordinary"])
def each_user(request, binary):
    """Runs the test as whoever runs the tests (root, in CI), and as a user who is not root."""
    with User(binary, ordinary=request.param == "ordinary") as user:
        yield user


@pytest.fixture
def install_kernel(user, monkeypatch):
    """`user.install`, with this process in that user's place so that jupyter_client finds it."""
    user.take_place(monkeypatch)
    return user.install


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. It ends with the module; see support.page.chromium."""
    from support.page import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A tab with no cookies or storage."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


@pytest.fixture(scope="module")
def module_kernels(module_user):
    """Install the default kernelspecs, where clients in this process find them."""
    module_user.kern_kernel("install", "--user")
    with pytest.MonkeyPatch.context() as patch:
        module_user.take_place(patch)
        yield
