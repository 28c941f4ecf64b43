"""Routers and workers take seconds to stop politely, so those that a test leaves are killed."""

import pytest


@pytest.fixture
def user(user):
    yield user
    user.kill()


@pytest.fixture
def ordinary_user(ordinary_user):
    yield ordinary_user
    ordinary_user.kill()


@pytest.fixture(scope="module")
def module_user(module_user):
    yield module_user
    module_user.kill()
