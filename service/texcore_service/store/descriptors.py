"""Descriptor rows: the truth that each process's index is a copy of."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import sqlalchemy as sa

from texcore.arrays import Array
from texcore_service.store import Store
from texcore_service.store.sql import Row
from texcore_service.store.tables import descriptors, images, removals, versions

Tiles = tuple[Array, Array]
"""The vectors and the boxes of one reference."""

REMOVALS_KEPT_SECONDS = 24 * 3600
PAGE_ROWS = 2000


def insert(connection: sa.Connection, version_key: int, sequence: int, tiles: Mapping[int, Tiles]) -> None:
    """`tiles` is by image key. The caller holds the database's lock, which gave it `sequence`."""
    rows = [
        {"image_key": key, "vectors": vectors.astype("<f4").tobytes(), "boxes": boxes.astype("<i4").tobytes()}
        for key, (vectors, boxes) in tiles.items()
    ]
    if rows:
        connection.execute(sa.insert(descriptors).values(version_key=version_key, sequence=sequence), rows)


def tiles_of(row: Row) -> Tiles:
    boxes = np.frombuffer(row.boxes, "<i4").reshape(-1, 4)
    return np.frombuffer(row.vectors, "<f4").reshape(len(boxes), -1 if len(boxes) else 0), boxes


def lacking(version: Row) -> sa.ColumnElement[bool]:
    """True of the images that a version has yet to describe."""
    described = sa.exists().where(descriptors.c.version_key == version.key, descriptors.c.image_key == images.c.key)
    return sa.and_(images.c.database_key == version.database_key, ~described)


def mark_behind(connection: sa.Connection, database_key: int, followers: Sequence[int]) -> None:
    """Note that the other versions of a database lack the images that were just added."""
    others = sa.and_(versions.c.database_key == database_key, versions.c.key.not_in(followers), ~versions.c.behind)
    connection.execute(sa.update(versions).where(others).values(behind=True))


def mark_caught_up(connection: sa.Connection, version: Row) -> None:
    """Unless more images have come. The caller holds the database's lock."""
    behind = connection.scalar(sa.select(sa.exists().where(lacking(version))))
    connection.execute(sa.update(versions).where(versions.c.key == version.key).values(behind=behind))


def pages(store: Store, version_key: int, since: int = 0) -> Iterator[Sequence[Row]]:
    """Rows of the changes after `since`, in order, with their images' ids, labels and metadata."""
    order = (descriptors.c.sequence, descriptors.c.image_key)
    statement = sa.select(descriptors, images.c.id, images.c.label, images.c["metadata"]).join(images)
    statement = statement.where(descriptors.c.version_key == version_key).order_by(*order).limit(PAGE_ROWS)
    after = descriptors.c.sequence > since
    while True:
        with store.read() as connection:
            rows = connection.execute(statement.where(after)).all()
        yield rows
        if len(rows) < PAGE_ROWS:
            return
        after = sa.tuple_(*order) > (rows[-1].sequence, rows[-1].image_key)


def removed_since(connection: sa.Connection, database_key: int, since: int) -> Sequence[int]:
    statement = sa.select(removals.c.image_key).where(
        removals.c.database_key == database_key, removals.c.sequence > since
    )
    return connection.scalars(statement).all()
