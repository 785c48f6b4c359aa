"""The rows that name each blob, and the notes of those that have lost their last one."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import sqlalchemy as sa

from texcore_service.store.sql import Now, chunks, upsert
from texcore_service.store.tables import databases, heads, images, jobs, orphans, tasks, versions

NAMING_COLUMNS = (
    images.c.blob,
    versions.c.blob,
    versions.c.manifest_blob,
    heads.c.blob,
    jobs.c.input_blob,
    jobs.c.output_blob,
    tasks.c.blob,
)
_NAMED = sa.union(*(sa.select(c).where(c.in_(sa.bindparam("blobs", expanding=True))) for c in NAMING_COLUMNS))

OrphanKind = Literal["found", "deleted", "picture"]
"""Found in storage with no row, or left by a row that was deleted: a reference's, or any other."""


class Owner(NamedTuple):
    title: str
    remedy: str
    sha256: str | None = None
    """Of a blob whose key does not hold it."""


def unnamed(connection: sa.Connection, blobs: Iterable[str]) -> set[str]:
    left = set(blobs)
    for some in chunks(sorted(left)):
        left.difference_update(connection.scalars(_NAMED, {"blobs": some}))
    return left


def note_orphans(connection: sa.Connection, blobs: Iterable[str | None], kind: OrphanKind) -> None:
    """Note for garbage collection those of these blobs that no row names."""
    if found := unnamed(connection, filter(None, blobs)):
        statement = upsert(connection, orphans).values(seen_at=Now(), kind=kind).on_conflict_do_nothing()
        connection.execute(statement, [{"blob": blob} for blob in sorted(found)])


def owner_of(connection: sa.Connection, blob: str) -> Owner | None:
    statement = sa.select(images.c.picture, images.c.sha256, databases.c.name).join(databases)
    if image := connection.execute(statement.where(images.c.blob == blob).limit(1)).first():
        title = f"the image {image.picture!r} of the database {image.name!r}"
        return Owner(title, "upload it again under the same id, or delete it", image.sha256)
    of_head = versions.c.key.in_(sa.select(heads.c.version_key).where(heads.c.blob == blob))
    of_version = sa.or_(versions.c.blob == blob, versions.c.manifest_blob == blob, of_head)
    if version := connection.execute(sa.select(versions).where(of_version)).first():
        title = f"the model {version.name}" + (f"@{version.number}" if version.number else "")
        sha256 = version.record["sha256"] if version.blob == blob else None
        return Owner(title, "delete that version and train or import it again", sha256)
    of_task = jobs.c.key.in_(sa.select(tasks.c.job_key).where(tasks.c.blob == blob))
    of_job = sa.or_(jobs.c.input_blob == blob, jobs.c.output_blob == blob, of_task)
    if id := connection.scalar(sa.select(jobs.c.id).where(of_job)):
        return Owner(f"job {id}", "delete the job and start it again")
    return None
