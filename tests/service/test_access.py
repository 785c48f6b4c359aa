import json
import subprocess

import pytest

from tests.support.api import Api, ok, refused, texture_files, unseen
from tests.support.processes import TEXCORE, Service, environment
from texcore_service.api.access import Keys
from texcore_service.settings import Settings
from texcore_service.store import Store


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example:8000"}, "foreign_host"),
        ({"Host": "127.0.0.1.example"}, "foreign_host"),
        ({"Origin": "https://site.example"}, "foreign_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "foreign_origin"),
        ({"Origin": "null"}, "foreign_origin"),
        ({"X-Forwarded-For": "203.0.113.7"}, "forwarded_request"),
        ({"Forwarded": "for=203.0.113.7"}, "forwarded_request"),
    ],
)
def test_without_a_key_other_sites_are_refused(embedded, headers, code):
    refused(embedded.api.get("/databases", headers=headers), 403, code)


@pytest.mark.parametrize("host", ["localhost", "localhost:8000", "[::1]:8000", "[::1]"])
def test_without_a_key_the_services_own_page_is_served(embedded, host):
    ok(embedded.api.get("/databases", headers={"Host": host, "Origin": f"http://{host}"}))


def test_a_read_key_reads_and_queries_and_only_the_write_key_writes(tmp_path):
    with Service(tmp_path, api_key="write-secret", read_key="read-secret") as service:
        reader, stranger, guesser = (Api(service.url, key) for key in ("read-secret", None, "write-secre"))
        database = service.api.database()
        for api in (stranger, guesser):
            for path in ("/databases", "/metrics", f"/databases/{database}/thumbnails/a"):
                refused(api.get(path), 401, "key_required")
            refused(api.form("/preview", image=unseen("dots")), 401)
        assert stranger.get("/health/ready").is_success
        ok(reader.get(f"/databases/{database}", headers={"Host": "textures.example"}))
        assert reader.form("/preview", image=unseen("dots")).is_success
        query = {"model": service.api.train(service.api.database(texture_files(48)))["name"], "image": unseen("dots")}
        ok(reader.form("/segment", **query, headers={"X-Forwarded-For": "203.0.113.7"}))
        stored = set(service.data_dir.glob("blobs/*/*/*"))
        refused(reader.form("/segment", **query, background=True), 403, "read_only_key")
        assert set(service.data_dir.glob("blobs/*/*/*")) == stored
        refused(reader.delete(f"/databases/{database}"), 403, "read_only_key")
        refused(reader.form(f"/databases/{database}/images", image=unseen("dots")), 403, "read_only_key")
    assert "secret" not in service.log.read_text()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "textures.example"])
def test_off_loopback_a_key_is_made_kept_and_shown_on_request(tmp_path, host):
    first, second = (Keys.of(Store(Settings(data_dir=tmp_path)), host) for _ in range(2))
    assert first == second
    assert len(first.write) >= 32
    if host == "0.0.0.0":
        shown = subprocess.check_output([TEXCORE, "key"], env=environment({"data_dir": tmp_path}), text=True)
        assert shown.strip() == first.write


def test_logs_are_json_lines_that_carry_the_request_id_and_keep_text_as_text(embedded):
    response = embedded.api.get("/databases/a%0Aforged", headers={"X-Request-ID": "trace-7"})
    assert response.headers["x-request-id"] == "trace-7"
    ok(embedded.api.get("/databases"))
    lines = [json.loads(line) for line in embedded.log.read_text().splitlines()]
    assert [line["path"] for line in lines if line.get("request_id") == "trace-7"] == ["/databases/a\nforged"]


def test_metrics_count_requests_by_route(api, trained):
    api.get(f"/databases/{trained['database']}")
    metrics = api.get("/metrics").text
    assert 'texcore_request_seconds_count{method="GET",route="/databases/{name}",status="200"}' in metrics
    assert 'texcore_jobs{state="succeeded"}' in metrics
