import pytest

from tests.support.processes import Service


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    """The service on SQLite and a folder."""
    with Service(tmp_path_factory.mktemp("embedded")) as service:
        yield service


@pytest.fixture(scope="session", params=["embedded"])
def service(request):
    """Each set-up in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def api(service):
    return service.api
