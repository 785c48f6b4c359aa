import pytest

from tests.support.api import texture_files


@pytest.fixture(scope="session")
def trained(api):
    """A version of a small FTCM model. Tests leave it and its database as they are."""
    return api.train(api.database(texture_files()))


@pytest.fixture(scope="session")
def model(trained):
    return trained["name"]
