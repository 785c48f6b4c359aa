import os
import re

import pytest

from tests.support.processes import Service
from tests.support.servers import Cluster, Servers, missing_servers

MISSING_PEER = re.compile(r"could not import '(?!playwright)")


def refuse_skip(report):
    """With TEXCORE_TEST_REQUIRE_ALL, only the `importorskip` of a peer library may skip."""
    if os.environ.get("TEXCORE_TEST_REQUIRE_ALL") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if not MISSING_PEER.search(reason):
            report.outcome, report.longrepr = "failed", f"TEXCORE_TEST_REQUIRE_ALL is set. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refuse_skip((yield))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Whatever needs a browser, or Postgres, Redis and S3, is slow."""
    for item in items:
        set_ups = [
            value for value in getattr(getattr(item, "callspec", None), "params", {}).values() if type(value) is str
        ]
        if {"browser", "server_programs", "cluster", "postgres"} & {*item.fixturenames, *set_ups}:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def server_programs():
    if reason := missing_servers():
        pytest.skip(reason)


@pytest.fixture(scope="session")
def servers(server_programs, tmp_path_factory):
    """Postgres, Redis and SeaweedFS. A test that stops one starts it again."""
    with Servers(tmp_path_factory.mktemp("servers")) as servers:
        yield servers


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    """The service on SQLite and a folder."""
    with Service(tmp_path_factory.mktemp("embedded")) as service:
        yield service


@pytest.fixture(scope="session")
def cluster(servers, tmp_path_factory):
    """The service on Postgres, Redis and S3, with one Celery worker."""
    with Cluster(tmp_path_factory.mktemp("cluster"), servers) as service:
        yield service


@pytest.fixture(scope="session", params=["embedded", "cluster"])
def service(request):
    """Each set-up in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def api(service):
    return service.api
