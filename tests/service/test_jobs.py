import csv
import io

from tests.support.api import ok, png, refused, texture_files, textures, unique, zipped
from tests.support.processes import eventually

SLOW_FTCM = {"method": "ftcm", "params": {"rounds": 200, "samples": 100_000}}


def test_a_job_shows_rising_progress_and_can_be_cancelled(api, trained):
    name = unique("model")
    response = api.start_training(trained["database"], name, **SLOW_FTCM)
    assert response.status_code == 202
    path, seen = response.headers["location"], [0]

    def moved_twice():
        seen.append(ok(api.get(path))["progress"])
        return len(set(seen)) > 3

    eventually(moved_twice)
    assert seen == sorted(seen)
    assert ok(api.get(path, params={"wait": 0.05}))["state"] == "running"
    cancelled = ok(api.post(f"{path}/cancel"))
    assert (cancelled["state"], cancelled["progress"] < 1) == ("cancelled", True)
    api.train(trained["database"], method="sumdiff")
    assert ok(api.get(path)) == cancelled
    refused(api.get(f"/models/{name}"), 404)


def test_jobs_are_listed_newest_first_and_can_be_deleted(api, trained):
    first, second = (api.ended(ok(api.start_training(trained["database"], method="sumdiff"))) for _ in range(2))
    listed = ok(api.get("/jobs", params={"kind": "training", "state": "succeeded", "limit": 2}))["items"]
    assert [job["id"] for job in listed] == [second["id"], first["id"]]
    assert ok(api.post(f"/jobs/{first['id']}/cancel")) == first
    assert api.delete(f"/jobs/{first['id']}").status_code == 204
    refused(api.get(f"/jobs/{first['id']}"), 404, "job_not_found")
    assert ok(api.get(f"/models/{first['result']['model']}")) == first["result"]


def test_an_idempotency_key_starts_one_job_for_one_request(api):
    route, key = f"/databases/{api.database()}/archives", {"Idempotency-Key": unique("key")}
    archive = zipped(texture_files(32))
    job = api.ended(ok(api.form(route, key, archive=archive)))
    assert ok(api.form(route, key, archive=archive)) == job
    refused(api.form(route, key, archive=zipped(texture_files(16))), 422, "idempotency_key_reused")


def test_a_comparison_gives_rows_a_table_and_a_report_in_which_labels_stay_text(api):
    labels = ["<img src=x onerror=alert(1)>", "=1+1"]
    pictures = textures(192, 0).values()
    database = api.database({f"{label}/1.png": png(pixels) for label, pixels in zip(labels, pictures, strict=False)})
    methods = ["wavelet", {"method": "sumdiff", "grid": {"levels": [8, 16]}}]
    response = api.post("/comparisons", json={"database": database, "protocol": "cross-validation", "methods": methods})
    assert [row["method"] for row in api.result(response)["rows"]] == ["wavelet", "sumdiff", "sumdiff"]
    route = f"/comparisons/{response.json()['id']}"
    assert len(list(csv.DictReader(io.StringIO(api.get(f"{route}/rows.csv").text)))) == 3
    report = api.get(f"{route}/report.html").text
    assert "&lt;img" in report
    assert "<img src=x" not in report


def test_a_comparison_that_cannot_run_is_refused_when_asked_for(api, trained):
    lone = api.database({"a/1.png": png(textures(32, 0)["dots"])})
    assert "class" in refused(api.post("/comparisons", json={"database": lone, "protocol": "irregular-regions"}), 422)
    request = {"database": trained["database"], "protocol": "mosaics", "methods": ["wavelet"]}
    assert "segment" in refused(api.post("/comparisons", json=request), 422)
    job = ok(api.get("/jobs", params={"kind": "training"}))["items"][0]
    refused(api.get(f"/comparisons/{job['id']}/report.html"), 409, "no_such_result")
