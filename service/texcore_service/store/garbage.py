"""Removing blobs that nothing names.

A fresh blob is left alone, since its row may be about to commit. An older one is noted as an orphan, and deleted at
a later pass, once every job that began before the note has ended: such a job may still read a deleted image.
"""

from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sa

from texcore_service.errors import RefusedError
from texcore_service.store import Store, heads, snapshot
from texcore_service.store.descriptors import REMOVALS_KEPT_SECONDS
from texcore_service.store.jobs import ACTIVE
from texcore_service.store.sql import Now, chunks, upsert
from texcore_service.store.tables import facts, images, jobs, orphans, removals, tasks, versions
from texcore_service.store.tables import heads as head_table

NAMING_COLUMNS = (
    images.c.blob,
    versions.c.blob,
    versions.c.manifest_blob,
    head_table.c.blob,
    jobs.c.input_blob,
    jobs.c.output_blob,
    tasks.c.blob,
)


def collect_if_due(store: Store) -> None:
    """Of all the processes that call this, one collects in each `garbage_seconds`."""
    with store.write() as connection:
        turn = str(int(connection.scalars(sa.select(Now())).one() / store.settings.garbage_seconds))
        claim = upsert(connection, facts).values(name="garbage_turn", value=turn)
        claim = claim.on_conflict_do_update(index_elements=["name"], set_={"value": turn}, where=facts.c.value != turn)
        if connection.scalar(claim.returning(facts.c.name)) is None:
            return
        connection.execute(sa.delete(removals).where(removals.c.created_at < Now() - REMOVALS_KEPT_SECONDS))
    _delete_old_orphans(store)
    store.blobs.delete_unfinished()
    for batch in store.blobs.batches(store.settings.garbage_seconds / 2):
        if found := _unnamed(store, batch):
            with store.write() as connection:
                statement = upsert(connection, orphans).values(seen_at=Now()).on_conflict_do_nothing()
                connection.execute(statement, [{"blob": blob} for blob in found])


def _delete_old_orphans(store: Store) -> None:
    maybe_in_use = sa.exists().where(jobs.c.state.in_(ACTIVE), jobs.c.created_at <= orphans.c.seen_at)
    old = orphans.c.seen_at < Now() - store.settings.garbage_seconds / 2
    with store.read() as connection:
        noted = connection.scalars(sa.select(orphans.c.blob).where(old, ~maybe_in_use)).all()
    for batch in chunks(sorted(set(noted) - _awaiting_heads(store, set(noted)))):
        for blob in _unnamed(store, batch):
            store.blobs.delete(blob)
        with store.write() as connection:
            connection.execute(sa.delete(orphans).where(orphans.c.blob.in_(batch)))


def _awaiting_heads(store: Store, blobs: set[str]) -> set[str]:
    """Those that a version needs for heads that it lacks. These are fitted now, so that a later pass can delete all."""
    if not blobs:
        return set()
    with store.read() as connection:
        published = connection.execute(sa.select(versions).where(versions.c.number.is_not(None))).all()
    needed: set[str] = set()
    for version in filter(heads.unfitted, published):
        with suppress(RefusedError):  # the version has been deleted, or its list of references is damaged
            items = snapshot.from_bytes(store.blobs.get(version.manifest_blob))
            if deleted := blobs.intersection(item.blob for item in items):
                needed |= deleted
                with store.write() as connection:
                    for name in heads.unfitted(version):
                        heads.request(connection, version.key, name)
    return needed


def _unnamed(store: Store, blobs: Sequence[str]) -> set[str]:
    named = sa.union(*(sa.select(column).where(column.in_(blobs)) for column in NAMING_COLUMNS))
    with store.read() as connection:
        return set(blobs) - set(connection.scalars(named))
