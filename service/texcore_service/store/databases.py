"""Texture databases: named collections of reference images."""

import sqlalchemy as sa

from texcore_service.errors import RefusedError, not_found
from texcore_service.store import jobs
from texcore_service.store.owners import note_orphans
from texcore_service.store.sql import Now, Row, Select, upsert
from texcore_service.store.tables import databases, images


def create(connection: sa.Connection, name: str) -> Row:
    statement = upsert(connection, databases).values(name=name, sequence=0, created_at=Now())
    row = connection.execute(statement.on_conflict_do_nothing().returning(databases)).first()
    if row is None:
        raise RefusedError(409, "database_exists", f"There is already a database {name!r}. Choose another name.")
    return row


def get(connection: sa.Connection, name: str) -> Row:
    row = connection.execute(sa.select(databases).where(databases.c.name == name)).first()
    if row is None:
        raise not_found("database", name, "Create it with POST /databases.")
    return row


def listing() -> Select:
    count = sa.select(sa.func.count()).where(images.c.database_key == databases.c.key).scalar_subquery()
    return sa.select(databases, count.label("image_count"))


def label_counts(connection: sa.Connection, key: int) -> dict[str | None, int]:
    """Images by label, in order of label; None counts the unlabelled."""
    counts = sa.select(images.c.label, sa.func.count()).where(images.c.database_key == key).group_by(images.c.label)
    return {row.label: row[1] for row in sorted(connection.execute(counts), key=lambda row: row.label or "")}


def advance(connection: sa.Connection, key: int) -> int:
    """Lock a database for a change to its images or descriptors. Returns that change's sequence number."""
    statement = sa.update(databases).where(databases.c.key == key).values(sequence=databases.c.sequence + 1)
    sequence: int | None = connection.scalar(statement.returning(databases.c.sequence))
    if sequence is None:
        raise RefusedError(404, "database_not_found", "The database has been deleted.")
    return sequence


def delete(connection: sa.Connection, key: int) -> None:
    """Cancels its jobs. Its models stay, and classify without matches."""
    jobs.cancel_where(connection, database_key=key)
    connection.execute(sa.select(databases.c.key).where(databases.c.key == key).with_for_update())
    blobs = connection.scalars(sa.select(images.c.blob).where(images.c.database_key == key).distinct()).all()
    connection.execute(sa.delete(databases).where(databases.c.key == key))
    note_orphans(connection, blobs, "picture")
