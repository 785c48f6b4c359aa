"""Descriptor rows: the truth that each process's index is a copy of."""

import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from texcore.arrays import Array
from texcore.retrieval.shard import Entry
from texcore_service.store import Store
from texcore_service.store.sql import Row, chunks
from texcore_service.store.tables import descriptors, images, removals, versions

Tiles = tuple[Array, Array]
"""The vectors and the boxes of one reference."""

REMOVALS_KEPT_SECONDS = 24 * 3600
PAGE_ROWS = 2000
PAGE_BYTES = 32 << 20
METADATA_TEXT = sa.cast(images.c["metadata"], sa.Text)
"""Read unparsed, so that the regions of one picture can share one parsed copy."""


class Described(NamedTuple):
    image_key: int
    id: str
    label: str | None
    vectors: bytes
    boxes: bytes
    metadata: dict[str, Any]

    @property
    def entry(self) -> Entry:
        return Entry(self.image_key, *tiles_of(self), self.label, self.metadata)


def insert(connection: sa.Connection, version_key: int, sequence: int, tiles: Mapping[int, Tiles]) -> None:
    """`tiles` is by image key. The caller holds the database's lock, which gave it `sequence`."""
    rows = [
        {"image_key": key, "vectors": vectors.astype("<f4").tobytes(), "boxes": boxes.astype("<i4").tobytes()}
        for key, (vectors, boxes) in tiles.items()
    ]
    if rows:
        connection.execute(sa.insert(descriptors).values(version_key=version_key, sequence=sequence), rows)


def tiles_of(row: Described) -> Tiles:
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


def touch(connection: sa.Connection, sequence: int, image_keys: Sequence[int]) -> None:
    """Have every index read these images again. The caller holds the database's lock, which gave it `sequence`."""
    for some in chunks(image_keys):
        connection.execute(sa.update(descriptors).where(descriptors.c.image_key.in_(some)).values(sequence=sequence))


def pages(store: Store, version_key: int, since: int = 0) -> Iterator[list[Described]]:
    """The changes after `since`, in order. A page holds at most `PAGE_BYTES`, and one row more."""
    order = (descriptors.c.sequence, descriptors.c.image_key)
    changes = sa.select().select_from(descriptors.join(images)).where(descriptors.c.version_key == version_key)
    size = sa.func.length(descriptors.c.vectors) + sa.func.length(METADATA_TEXT)
    sizes = changes.add_columns(*order, size).order_by(*order).limit(PAGE_ROWS)
    contents = changes.add_columns(
        images.c.key, images.c.id, images.c.label, descriptors.c.vectors, descriptors.c.boxes, METADATA_TEXT
    ).order_by(*order)
    after = descriptors.c.sequence > since
    while True:
        with store.read() as connection:
            listed = connection.execute(sizes.where(after)).all()
        page_numbers = np.cumsum([row[2] for row in listed]) // PAGE_BYTES
        for last in dict(zip(page_numbers.tolist(), listed, strict=True)).values():
            end, parse = tuple(last[:2]), functools.cache(json.loads)
            with store.read() as connection:
                rows = connection.execute(contents.where(after, sa.tuple_(*order) <= end))
                page = [Described._make((*row[:-1], parse(row[-1]))) for row in rows]
            yield page
            after = sa.tuple_(*order) > end
        if len(listed) < PAGE_ROWS:
            return


def removed_since(connection: sa.Connection, database_key: int, since: int) -> Sequence[int]:
    statement = sa.select(removals.c.image_key).where(
        removals.c.database_key == database_key, removals.c.sequence > since
    )
    return connection.scalars(statement).all()
