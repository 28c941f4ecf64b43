"""These tests run in the cluster's network: `make test-cluster`, or see cluster.py."""

import os

import cluster
import pytest
import release


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    # They delete pods, so they must never meet a real cluster's credentials.
    if os.environ.get("KUBECONFIG") != cluster.environment()["KUBECONFIG"]:
        raise pytest.UsageError("run tests/cluster with `make test-cluster`")
    for item in items:
        item.add_marker(pytest.mark.timeout(4 * release.PATIENCE))


@pytest.fixture(scope="session")
def installed() -> None:
    release.install()
