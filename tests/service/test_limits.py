import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.api import ok, png, refused, texture_files, textures, unseen, zipped
from tests.support.processes import Service

LIMITS = {
    "max_request_bytes": 2_000_000,
    "max_upload_bytes": 3_000_000,
    "max_json_bytes": 100_000,
    "max_pixels": 300_000,
    "max_vertices": 100,
    "max_archive_entries": 20,
    "max_archive_bytes": 5_000_000,
    "max_classes": 5,
    "max_matches": 15,
    "max_queries": 1,
    "segment_job_pixels": 270_000,
    "model_cache_bytes": 1,
}


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("tight"), **LIMITS) as service:
        yield service.api


@pytest.fixture(scope="module")
def version(tight):
    return tight.train(tight.database(texture_files(64)))


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"image": bytes(2_000_001)}, "REQUEST_BYTES"),
        ({"image": png(np.zeros((600, 600), np.uint8))}, "PIXELS"),
        ({"region": [[n, n * n % 60] for n in range(101)]}, "VERTICES"),
        ({"region": "[" * 5000 + "]" * 5000}, "JSON_DEPTH"),
        ({"region": bytes(100_001)}, "JSON_BYTES"),
        ({"region": " " * 100_001}, "JSON_BYTES"),
    ],
)
def test_a_query_past_a_limit_is_refused_with_the_setting_named(tight, version, fields, limit):
    response = tight.form("/classify-region", **{"model": version["name"], "image": unseen("dots"), **fields})
    assert f"MAX_{limit}" in refused(response, 413).upper()
    assert tight.classify(version["name"], unseen("dots"))["matches"]


def test_a_body_of_unstated_length_is_cut_off_at_the_limit(tight):
    chunks = (b" " * 10_000 for _ in range(11))
    refused(tight.post("/databases", content=chunks, headers={"content-type": "application/json"}), 413)


def test_archives_regions_and_classes_have_limits(tight, version):
    database = tight.database()
    for files in ({f"{n}.png": b"" for n in range(21)}, {"a.png": bytes(3_000_001)}):
        refused(tight.form(f"/databases/{database}/archives", archive=zipped(files)), 413)
    regions = [{"bbox": [0, 0, 20, 20]}] * 4
    refused(tight.form("/classify-regions", model=version["name"], image=unseen("dots"), regions=regions), 413)
    refused(tight.start_training(tight.database({f"{n}/a.png": unseen("dots") for n in range(6)})), 413)


def test_a_large_image_is_segmented_by_a_job(tight, version):
    response = tight.form("/segment", model=version["name"], image=png(np.tile(textures(64, 1)["dots"], (8, 9, 1))))
    assert response.status_code == 202
    assert sum(entry["pixels"] for entry in tight.result(response)["classes"]) == 512 * 576


def test_overload_is_answered_with_503_and_retry_after(tight, version):
    image = png(np.tile(textures(64, 1)["dots"], (8, 8, 1)))
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: tight.form("/segment", model=version["name"], image=image), range(16)))
    assert {reply.status_code for reply in replies} == {200, 503}
    assert all(reply.headers["retry-after"] for reply in replies if reply.status_code == 503)


def test_models_that_do_not_fit_the_cache_take_turns_in_it(tight, version):
    def cached_bytes():
        return float(re.search(r"^texcore_model_cache_bytes (.+)$", tight.get("/metrics").text, re.MULTILINE)[1])

    others = [tight.train(version["database"], method="sumdiff")["name"] for _ in range(3)]
    expected, one = tight.classify(version["name"], unseen("dots")), cached_bytes()
    for other in others:
        ok(tight.form("/classify-region", model=other, image=unseen("dots")))
    assert tight.classify(version["name"], unseen("dots")) == expected
    assert cached_bytes() == one
