"""A full disk is called one, ends the jobs that meet it, and can be freed by deleting."""

import errno
import shutil
import sqlite3
import time
from contextlib import closing

import pytest
import sqlalchemy as sa

from tests.faults.scene import MOMENT, contents, store_of
from tests.support.api import ok, refused, texture_files, unseen, zipped
from tests.support.processes import Service, eventually
from texcore_service.store import databases, garbage, jobs, space


@pytest.mark.slow
def test_on_a_full_disk_writes_are_refused_and_deleting_frees_it_at_once(own_embedded, tmp_path):
    api, files = own_embedded.api, {f"{label}/1.png": unseen(label, 48, seed=104) for label in ("dots", "brick")}
    database, other = api.database(files), api.database(texture_files(48))
    model = api.train(other, method="sumdiff")["name"]
    shutil.copytree(own_embedded.data_dir / "blobs", tmp_path / "data/blobs")
    with closing(sqlite3.connect(own_embedded.data_dir / "texcore.db")) as live:
        live.execute("VACUUM INTO ?", [str(tmp_path / "data/texcore.db")])

    with Service(tmp_path, min_free_bytes=2**60, sweep_seconds=0.25) as full, store_of(full.settings) as store:
        api = full.api
        refused(api.form(f"/databases/{database}/images", image=unseen("dots")), 507, "storage_full")
        refused(api.form(f"/databases/{database}/archives", archive=zipped(files)), 507, "storage_full")
        assert api.ended(ok(api.start_training(database)))["error"]["code"] == "storage_full"
        assert api.classify(model, unseen("dots"))["matches"]
        api.delete(f"/databases/{database}/images/dots/1.png").raise_for_status()
        eventually(lambda: files["dots/1.png"] not in contents(store))
        api.delete(f"/databases/{database}").raise_for_status()
        eventually(lambda: files["brick/1.png"] not in contents(store))


def test_deleting_frees_space_at_once_after_a_job_found_too_little(store):
    blob = store.blobs.put(b"an archive")
    for error, left in ((None, [b"an archive"]), (space.FULL.model_dump(), [])):
        with store.write() as connection:
            job = jobs.submit(connection, jobs.Order("archive", "cloth", None, {}, blob))
            jobs.end(connection, job.key, "failed", error=error)
        time.sleep(MOMENT)
        garbage.collect_if_full(store)
        assert contents(store) == left


def test_sqlite_is_given_its_reserve_when_the_disk_fills_and_saves_another_later(tmp_path, monkeypatch):
    with store_of({"data_dir": tmp_path}) as store:
        sizes = []
        for name, free in (("roomy", 1 << 30), ("full", 0), ("freed", 1 << 30)):
            monkeypatch.setattr(space, "free_bytes", lambda folder, free=free: free)
            with store.write() as connection:
                databases.create(connection, name)
            sizes.append(sum(path.stat().st_size for path in tmp_path.glob("reserved-space")))
    assert sizes == [space.RESERVE_BYTES, 0, space.RESERVE_BYTES]


def test_a_full_database_is_told_from_one_that_cannot_be_reached(store):
    with pytest.raises(sa.exc.OperationalError) as raised, store.write() as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA max_page_count = 1")
            databases.create(connection, "x" * 100_000)
        else:
            connection.exec_driver_sql("DO $$ BEGIN RAISE disk_full; END $$")
    assert space.is_full(raised.value)
    assert not space.is_full(OSError(errno.EIO, "Input/output error"))
