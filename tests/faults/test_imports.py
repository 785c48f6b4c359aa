"""An import's tasks, run one at a time in the test, so that it can be stopped between any two steps."""

import numpy as np
import pytest
import sqlalchemy as sa

from tests.support.api import png, zipped
from texcore.images import open_image
from texcore_service.store import databases, images, jobs, snapshot, tables, tasks, uploads
from texcore_service.store.uploads import NewPicture, NewReference
from texcore_worker import runner
from texcore_worker.assignment import Assignment
from texcore_worker.handlers import archive
from texcore_worker.resources import Resources


@pytest.fixture
def submit(store, monkeypatch):
    monkeypatch.setattr(archive, "BATCH", (2, 1000))

    def submit(name, count):
        blob = store.blobs.put(zipped({f"oak/{n}.png": png(np.full((8, 8), n, np.uint8)) for n in range(count)}))
        with store.write() as connection:
            key = databases.create(connection, name).key
            request = {"allow_empty": False, "replace": True}
            return jobs.submit(connection, jobs.Order("archive", name, key, request, blob))

    return submit


def claimed(store):
    found = tasks.claim(store, "test")
    return found and Assignment(Resources(store), *found)


def state(store, job):
    with store.read() as connection:
        return jobs.get(connection, job.id)


def test_a_restart_keeps_what_users_changed_meanwhile(store, submit):
    job = submit("woods", 6)
    runner._run(claimed(store))
    dying = claimed(store)
    archive.plan(dying).stages[0].run(0, dying.outputs, dying.progress)  # stored, but not yet reported as done
    with store.write() as connection:
        images.delete(connection, job.database_key, "oak/0.png")
        connection.execute(sa.update(tables.images).values(label="ash"))
    tasks.release(store, "test", died=False)
    while assignment := claimed(store):
        runner._run(assignment)
    with store.read() as connection:
        assert databases.label_counts(connection, job.database_key) == {"ash": 1, "oak": 4}
    assert (state(store, job).state, state(store, job).result["added"]) == ("succeeded", 6)


def test_a_small_job_ends_before_a_large_import_that_began_first(store, submit):
    large = submit("large", 10)
    for _ in range(2):
        runner._run(claimed(store))
    small = submit("small", 1)
    while state(store, small).state != "succeeded":
        runner._run(claimed(store))
    assert (state(store, large).state, state(store, large).result["added"]) == ("running", 2)


def test_a_snapshot_holds_the_metadata_of_a_pictures_shapes_once(store):
    image = open_image(data := png(np.zeros((8, 8), np.uint8)))
    references = [NewReference(f"a#{n}", "oak", None, image.region()) for n in range(200)]
    metadata = {"notes": np.random.default_rng(1).bytes(29_000).hex()}
    with store.write() as connection:
        key = databases.create(connection, "shapes").key
    uploads.add(store, Resources(store).models, key, [NewPicture("a", data, image, references, metadata)], store.write)
    with store.read() as connection:
        saved = snapshot.to_bytes(snapshot.take(connection, key))
    assert len(saved) < 58_000
    assert all(item.metadata == metadata for item in snapshot.from_bytes(saved))
