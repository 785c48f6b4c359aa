"""Blobs that nothing names are removed, and no others."""

import os

import pytest

from tests.faults.scene import ENDLESS, MOMENT, collect, contents, fitting, store_of
from tests.support.api import ok, texture_files, unseen
from tests.support.processes import Service, eventually
from texcore_service.store import garbage


@pytest.mark.slow
def test_what_was_deleted_goes_and_all_else_still_works(either):
    api, files, deleted = either.api, texture_files(), unseen("dots", seed=101)
    database = api.database(files | {"dots/deleted.png": deleted})
    old, model = api.train(database)["model"], api.train(database, method="ftcm", params={"rounds": 1})["model"]
    old_file, model_file = (api.get(f"/models/{name}/export").content for name in (old, model))
    imported = api.result(api.form("/model-imports", name="imported", file=model_file))["model"]
    segmenting = api.ended(ok(api.form("/segment", model=model, image=unseen("brick"), background=True)))
    overlay = f"/jobs/{segmenting['id']}/segmentation?format=overlay"
    paths = [overlay, f"/models/{model}/export", f"/models/{imported}/export", f"/models/{model}/references"]
    paths += [f"/databases/{database}/files/{id}" for id in files]
    before = [api.get(path).raise_for_status().content for path in paths]

    with store_of(either.settings, garbage_seconds=MOMENT) as store:
        copies = contents(store).count(old_file)
        api.delete(f"/databases/{database}/images/dots/deleted.png").raise_for_status()
        api.delete(f"/models/{old}").raise_for_status()
        store.blobs.put(b"from a request that died before its commit")
        collect(store)
        assert not {deleted, b"from a request that died before its commit"} & set(contents(store))
        assert contents(store).count(old_file) < copies
    assert [api.get(path).content for path in paths] == before


@pytest.mark.slow
def test_a_deleted_image_is_kept_until_the_jobs_that_saw_it_have_ended(either):
    api, deleted = either.api, unseen("dots", seed=102)
    database = api.database(texture_files() | {"dots/deleted.png": deleted})
    job = ok(api.start_training(database, **ENDLESS))
    fitting(either, job)
    api.delete(f"/databases/{database}/images/dots/deleted.png").raise_for_status()
    with store_of(either.settings, garbage_seconds=MOMENT) as store:
        collect(store)
        assert deleted in contents(store)
        ok(api.post(f"/jobs/{job['id']}/cancel"))
        collect(store)
        assert deleted not in contents(store)


def test_a_fresh_blob_is_not_even_noted(store):
    store.blobs.put(b"its row is about to commit")
    garbage.collect_if_due(store)
    with store.read() as connection:
        assert not connection.execute(garbage.orphans.select()).all()


def test_another_installation_in_the_same_storage_is_left_alone(fresh_settings, store, tmp_path):
    store.blobs.put(b"not theirs")
    theirs = {"database_url": f"sqlite:///{tmp_path}/other.db", "garbage_seconds": MOMENT}
    with store_of(fresh_settings, **theirs) as other:
        other.blobs.put(b"theirs")
        collect(other)
        assert (contents(store), contents(other)) == ([b"not theirs"], [])


@pytest.mark.slow
def test_a_running_service_collects_by_itself(tmp_path):
    with Service(tmp_path, garbage_seconds=1) as service, store_of(service.settings) as store:
        store.blobs.put(b"unnamed")
        eventually(lambda: not any(store.blobs.batches(0)))


def test_a_write_that_was_killed_long_ago_leaves_nothing(tmp_path):
    with store_of({"data_dir": tmp_path}, garbage_seconds=MOMENT) as store:
        old, in_progress = (tmp_path / "blobs" / f"{store.blobs.put(b'')}#1" for _ in range(2))
        for path in (old, in_progress):
            path.write_bytes(b"half")
        os.utime(old, (0, 0))
        collect(store)
    assert (old.exists(), in_progress.exists()) == (False, True)
