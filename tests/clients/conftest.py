import pytest

from tests.support.api import texture_files
from tests.support.processes import Service
from texcore_service.client import Client


@pytest.fixture(scope="session")
def client(embedded):
    with Client(embedded.url, "") as client:
        yield client


@pytest.fixture(scope="session")
def trained(embedded):
    """A small FTCM model. Tests leave it and its database as they are."""
    return embedded.api.train(embedded.api.database(texture_files()))


@pytest.fixture(scope="session")
def model(trained):
    return trained["name"]


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A service that wants a key, computes one request at a time, and may be restarted."""
    with Service(tmp_path_factory.mktemp("guarded"), api_key="sesame", max_queries=1) as service:
        yield service


@pytest.fixture
def folder_of(tmp_path):
    def write(files):
        for name, content in files.items():
            path = tmp_path / "photos" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return tmp_path / "photos"

    return write
