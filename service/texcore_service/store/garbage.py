"""Removing blobs that nothing names.

A blob is noted as an orphan when its last row is deleted, or when it is found with no row and is too old for one to be
about to commit. It is deleted at a later pass, once every job that began before the note has ended: such a job may
still read a deleted image.
"""

import time
import uuid
from contextlib import suppress

import sqlalchemy as sa

from texcore_service.errors import RefusedError
from texcore_service.store import Store, heads, owners, snapshot
from texcore_service.store.blobs import DamagedBlobError
from texcore_service.store.descriptors import REMOVALS_KEPT_SECONDS
from texcore_service.store.indexes import drop_unused
from texcore_service.store.jobs import ACTIVE
from texcore_service.store.space import FULL
from texcore_service.store.sql import Now, Row, chunks, upsert
from texcore_service.store.tables import facts, jobs, orphans, removals, versions

PICTURES_ERASED = "pictures_erased"
"""A fact that changes whenever a picture's blob is deleted, so that workers drop what they computed from it."""


def collect_if_due(store: Store) -> None:
    """Of all the processes that call this, one collects in each `garbage_seconds`."""
    with store.write() as connection:
        turn = str(int(connection.scalars(sa.select(Now())).one() / store.settings.garbage_seconds))
        claim = upsert(connection, facts).values(name="garbage_turn", value=turn)
        claim = claim.on_conflict_do_update(index_elements=["name"], set_={"value": turn}, where=facts.c.value != turn)
        if connection.scalar(claim.returning(facts.c.name)) is None:
            return
        connection.execute(sa.delete(removals).where(removals.c.created_at < Now() - REMOVALS_KEPT_SECONDS))
    for version in _delete_orphans(store, orphans.c.seen_at < Now() - store.settings.garbage_seconds / 2):
        with suppress(RefusedError), store.write() as connection:  # the version may have been deleted
            heads.settle(connection, version)
    store.blobs.delete_unfinished()
    for batch in store.blobs.batches(store.settings.garbage_seconds / 2):
        with store.read() as connection:
            found = owners.unnamed(connection, batch)
        if found:
            with store.write() as connection:
                owners.note_orphans(connection, found, "found")
    drop_unused(store)


def collect_if_full(store: Store) -> None:
    """On a disk that is full, or was too full for a recent write, what users delete goes at once."""
    seconds = store.settings.garbage_seconds
    failed = sa.exists().where(
        jobs.c.state == "failed", jobs.c.ended_at > Now() - seconds, jobs.c.error["code"].as_string() == FULL.code
    )
    with store.read() as connection:
        refused = time.monotonic() - store.full_at < seconds or connection.scalar(sa.select(failed))
    if refused or store.blobs.is_short_of_space():
        _delete_orphans(store, orphans.c.kind != "found")
        drop_unused(store)


def _delete_orphans(store: Store, due: sa.ColumnElement[bool]) -> list[Row]:
    """Keeps those that a version needs for heads that it lacks, and returns such versions."""
    maybe_in_use = sa.exists().where(jobs.c.state.in_(ACTIVE), jobs.c.created_at <= orphans.c.seen_at)
    with store.read() as connection:
        kinds = {row.blob: row.kind for row in connection.execute(sa.select(orphans).where(due, ~maybe_in_use))}
        published = connection.execute(sa.select(versions).where(versions.c.number.is_not(None))).all() if kinds else []
    doomed, waiting = set(kinds), []
    for version in filter(heads.unfitted, published):
        with suppress(DamagedBlobError):
            items = snapshot.from_bytes(store.blobs.get(version.manifest_blob))
            if needed := kinds.keys() & {item.blob for item in items}:
                doomed -= needed
                waiting.append(version)
    for batch in chunks(sorted(doomed)):
        with store.read() as connection:
            unnamed = owners.unnamed(connection, batch)
        for blob in unnamed:
            store.blobs.delete(blob)
        with store.write() as connection:
            connection.execute(sa.delete(orphans).where(orphans.c.blob.in_(batch)))
            if any(kinds[blob] == "picture" for blob in unnamed):
                mark = {"value": uuid.uuid4().hex}
                statement = upsert(connection, facts).values(name=PICTURES_ERASED, **mark)
                connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=mark))
    return waiting
