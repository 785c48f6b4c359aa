"""Heads are fitted once, when they are first needed, whatever has been deleted meanwhile."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.scene import MOMENT, collect, contents, logged, store_of
from tests.support.api import QUICK_FTCM, ok, refused, texture_files, unique, unseen
from tests.support.processes import eventually

ENDLESS_SEED, REFUSED_SEED = 1, 2
FILES = dict(list(texture_files(48).items())[:2])


def train(api, files=FILES, **fields):
    return api.train(api.database(files), method="headed", params=QUICK_FTCM["params"], **fields)


def segment(api, version, **fields):
    return api.form("/segment", model=version["model"], image=unseen("dots", 48), **fields)


def fitted(api, version):
    return [head["name"] for head in ok(api.get(f"/models/{version['model']}"))["heads"] if head["fitted"]]


def head_jobs(api, version):
    return [job for job in ok(api.get("/jobs", params={"kind": "head"}))["items"] if job["subject"] == version["model"]]


def test_a_head_is_fitted_once_for_all_who_need_it_and_no_other_is(either):
    api = either.api
    version = train(api)
    answer = api.classify(version["model"], unseen("dots"))
    assert (fitted(api, version), head_jobs(api, version)) == ([], [])
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda n: segment(api, version, background=n % 2 == 1), range(6)))
    assert [reply.status_code for reply in replies] == [200, 202] * 3
    assert {api.result(reply)["labels_png"] for reply in replies[1::2]} == {ok(replies[0])["labels_png"]}
    assert (fitted(api, version), len(head_jobs(api, version))) == (["pixels"], 1)
    assert ok(api.get(f"/models/{version['model']}"))["heads"][0]["validation"]["images"] == 2
    assert api.classify(version["model"], unseen("dots")) == answer


def test_an_export_has_every_head_and_equals_that_of_a_model_trained_with_them(own_embedded):
    api = own_embedded.api
    late, early = train(api), train(api, heads=["anomalies", "pixels"])
    bare = api.get(f"/models/{late['model']}/export", params={"fit_heads": False}).content
    assert hashlib.sha256(bare).hexdigest() == late["sha256"]
    file = api.get(f"/models/{late['model']}/export").content
    assert hashlib.sha256(file).hexdigest() == ok(api.get(f"/models/{late['model']}"))["sha256"] == early["sha256"]
    assert not head_jobs(api, early)
    whole, partial = (api.result(api.form("/model-imports", name=unique("copy"), file=f)) for f in (file, bare))
    ok(segment(api, whole))
    refused(segment(api, partial), 422, "missing_head")
    refused(api.start_training(late["database"], method="sumdiff", heads=["pixels"]), 422, "unknown_head")


def test_those_who_wait_for_a_head_hold_no_thread_and_learn_of_its_cancelling(own_embedded):
    api = own_embedded.api
    version = train(api, seed=ENDLESS_SEED)
    background = ok(segment(api, version, background=True))
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(segment, api, version)
        (job,) = eventually(lambda: head_jobs(api, version))
        eventually(lambda: logged(own_embedded, "request waits", job))
        assert "texcore_computing_requests 0.0" in api.get("/metrics").text
        ok(api.post(f"/jobs/{job['id']}/cancel"))
        refused(waiting.result(), 409, "head_cancelled")
    assert api.ended(background)["error"]["code"] == "head_cancelled"


def test_a_head_that_the_data_does_not_allow_is_tried_once_and_left_out_of_the_export(own_embedded):
    api = own_embedded.api
    version = train(api, seed=REFUSED_SEED)
    for _ in range(2):
        refused(segment(api, version), 422, "too_little_data")
    assert len(head_jobs(api, version)) == 1
    assert hashlib.sha256(api.get(f"/models/{version['model']}/export").content).hexdigest() == version["sha256"]


@pytest.mark.slow
def test_deleted_images_and_their_features_go_once_the_heads_that_need_them_are_fitted(either):
    api, files = either.api, {f"{label}/1.png": unseen(label, 48, seed=103) for label in ("dots", "brick")}
    version = train(api, files)
    api.delete(f"/databases/{version['database']}").raise_for_status()
    with store_of(either.settings, garbage_seconds=MOMENT) as store:
        collect(store)
        eventually(lambda: fitted(api, version) == ["pixels", "anomalies"])
        eventually(lambda: collect(store) or not set(files.values()) & set(contents(store)))
    assert (either.data_dir / "features").is_dir()
    eventually(lambda: not list(either.data_dir.glob("features/*/??/*")))
    ok(segment(api, version))
