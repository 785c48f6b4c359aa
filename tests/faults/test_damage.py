"""A damaged blob is named, is never used, and harms nothing else."""

import hashlib

import pytest
import sqlalchemy as sa

from tests.faults.scene import store_of
from tests.support.api import ok, refused, texture_files, unseen
from texcore_service.store import tables
from texcore_service.store.blobs import DamagedBlobError
from texcore_service.store.checking import check

DAMAGE = {
    "truncated": lambda storage, key: storage.put(key, bytes(storage.get(key).bytes())[:-9]),
    "swapped": lambda storage, key: storage.put(key, unseen("brick", 48)),
    "missing": lambda storage, key: storage.delete(key),
}


def image_row(store, database, id):
    statement = sa.select(tables.images).filter_by(id=id).join(tables.databases).filter_by(name=database)
    with store.read() as connection:
        return connection.execute(statement).one()


def faults(store):
    return list(filter(None, check(store)))


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_image_is_neither_served_nor_trained_on(either, damage):
    api, files = either.api, texture_files(48)
    database = api.database(files)
    with store_of(either.settings) as store:
        DAMAGE[damage](store.blobs._store, image_row(store, database, "dots/1.png").blob)
        detail = refused(api.get(f"/databases/{database}/files/dots/1.png"), 500, "damaged_blob")
        assert f"'dots/1.png' of the database '{database}'" in detail
        assert api.ended(ok(api.start_training(database, method="sumdiff")))["error"]["detail"] == detail
        assert api.get(f"/databases/{database}/files/brick/1.png").content == files["brick/1.png"]
        assert faults(store) == [detail]
        ok(api.form(f"/databases/{database}/images", image=files["dots/1.png"], id="dots/1.png"))
        assert faults(store) == []


def test_an_image_whose_key_holds_no_hash_is_checked_against_its_row(own_embedded):
    api, image = own_embedded.api, unseen("dots", 48)
    database = api.database({"a.png": image})
    with store_of(own_embedded.settings) as store:
        row = image_row(store, database, "a.png")
        key = row.blob.partition("-")[0]
        store.blobs._store.rename(row.blob, key)
        with store.write() as connection:
            connection.execute(sa.update(tables.images).filter_by(key=row.key).values(blob=key))
        assert api.get(f"/databases/{database}/files/a.png").content == image
        DAMAGE["swapped"](store.blobs._store, key)
    refused(api.get(f"/databases/{database}/files/a.png"), 500, "damaged_blob")
    api.delete(f"/databases/{database}").raise_for_status()


def test_a_damaged_model_is_named_and_uploads_to_its_database_go_on(own_embedded):
    api = own_embedded.api
    database = api.database(texture_files(48))
    damaged, sound = (api.train(database, method="sumdiff")["name"] for _ in range(2))
    with store_of(own_embedded.settings) as store, store.read() as connection:
        blob = connection.scalar(sa.select(tables.versions.c.blob).filter_by(name=damaged))
        DAMAGE["truncated"](store.blobs._store, blob)
    ok(api.form(f"/databases/{database}/images", image=unseen("dots"), id="new"))
    assert api.classify(sound, unseen("dots"))["matches"][0]["id"] == "new"
    assert f"{damaged}@1" in refused(api.form("/classify-region", model=damaged, image=unseen("dots")), 500)
    refused(api.get(f"/models/{damaged}/export"), 500, "damaged_blob")
    api.delete(f"/models/{damaged}").raise_for_status()


def test_a_blob_can_be_read_in_parts_unless_it_is_damaged(store):
    content = hashlib.shake_128().digest(300_000)
    sound, damaged = store.blobs.put_all([content, content])
    with store.blobs.open(sound) as file:
        file.seek(200_000)
        assert (file.read(5), file.tell(), file.read()) == (content[200_000:200_005], 200_005, content[200_005:])
    store.blobs._store.put(damaged, content[::-1])
    with pytest.raises(DamagedBlobError, match="SHA-256"):
        store.blobs.open(damaged)
