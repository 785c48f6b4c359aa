"""Services of their own, with short leases, for tests that break them. Each test leaves them running again."""

from pathlib import Path

import pytest

from tests.faults.scene import store_of
from tests.support.processes import Service
from tests.support.servers import Cluster

IMPATIENT = {"lease_seconds": 3, "sweep_seconds": 0.25, "PYTHONPATH": Path(__file__).with_name("quick_heads")}


@pytest.fixture(scope="package")
def own_embedded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("faults-embedded"), **IMPATIENT) as service:
        yield service


@pytest.fixture(scope="package")
def own_cluster(servers, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("faults-cluster"), servers, **IMPATIENT) as service:
        yield service


@pytest.fixture(params=["embedded", "cluster"])
def either(request):
    return request.getfixturevalue(f"own_{request.param}")


@pytest.fixture(autouse=True)
def no_job_left_running(request):
    """So that one failure does not fail the tests after it."""
    used = [request.getfixturevalue(n) for n in ("either", "own_embedded", "own_cluster") if n in request.fixturenames]
    yield
    for service in used:
        for job in service.api.get("/jobs").json()["items"]:
            service.api.post(f"/jobs/{job['id']}/cancel")


@pytest.fixture(params=["sqlite", "postgres"])
def fresh_settings(request, tmp_path):
    """Of an installation that nothing has used yet."""
    on_servers = request.getfixturevalue("servers").settings() if request.param == "postgres" else {}
    return {"data_dir": tmp_path, **on_servers}


@pytest.fixture
def store(fresh_settings):
    with store_of(fresh_settings) as store:
        yield store
