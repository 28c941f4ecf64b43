import pytest
from package_index import Index


@pytest.fixture
def index():
    served = Index()
    yield served
    served.close()
