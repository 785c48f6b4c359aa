"""Adding pictures to a database, with their descriptors, in one transaction."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from texcore.images import Image
from texcore.kernels.threads import spread
from texcore.region import Region
from texcore.regions import Selection
from texcore.retrieval.tiles import describe_tiles
from texcore_service.store import Store, Transaction, databases, descriptors, versions
from texcore_service.store.cache import ModelCache
from texcore_service.store.images import checked_id, checked_label, checked_metadata, remove
from texcore_service.store.sql import Now, Row
from texcore_service.store.tables import images


@dataclass
class NewReference:
    id: str
    label: str | None
    selection: Selection | None
    region: Region

    def __post_init__(self) -> None:
        self.id = checked_id(self.id)
        self.label = None if self.label is None else checked_label(self.label)


@dataclass
class NewPicture:
    """A file, and the one or more references that are cut from it."""

    id: str
    data: bytes
    image: Image
    references: list[NewReference]
    metadata: Mapping[str, Any] = field(default_factory=dict)
    layer: Mapping[str, Any] = field(default_factory=dict)
    origin: str | None = None

    def __post_init__(self) -> None:
        self.id = checked_id(self.id)
        checked_metadata(self.metadata)


def add(
    store: Store, cache: ModelCache, database_key: int, pictures: Sequence[NewPicture], transaction: Transaction
) -> list[Row]:
    """Store pictures in one transaction, replacing those of the same ids. They are searchable when it returns."""
    files = [picture.data for picture in pictures]
    stored = zip(store.blobs.put_all(files), (hashlib.sha256(file).hexdigest() for file in files), strict=True)
    latest = {
        reference.id: (reference.region, _columns(picture, reference, *file))
        for picture, file in zip(pictures, stored, strict=True)
        for reference in picture.references
    }
    regions, values = zip(*latest.values(), strict=True)
    described: dict[int, list[descriptors.Tiles]] = {}
    while True:
        # Describing is slow, so it happens outside the lock, and again if a new version appeared meanwhile.
        with store.read() as connection:
            followers = versions.followers(connection, database_key)
        for key in followers.keys() - described.keys():
            model = cache.load(followers[key]).model
            described[key] = spread(lambda region: describe_tiles(model, region), regions)  # noqa: B023
        with transaction() as connection:
            sequence = databases.advance(connection, database_key)
            followers = versions.followers(connection, database_key)
            if followers.keys() <= described.keys():
                remove(connection, database_key, sequence, [*{picture.id for picture in pictures} | latest.keys()])
                statement = sa.insert(images).values(database_key=database_key, created_at=Now())
                found = {row.id: row for row in connection.execute(statement.returning(images), list(values))}
                rows = [found[id] for id in latest]
                for key in followers:
                    tiles = {row.key: tiles for row, tiles in zip(rows, described[key], strict=True)}
                    descriptors.insert(connection, key, sequence, tiles)
                descriptors.mark_behind(connection, database_key, list(followers))
                return rows


def _columns(picture: NewPicture, reference: NewReference, blob: str, sha256: str) -> dict[str, Any]:
    return {
        "id": reference.id,
        "picture": picture.id,
        "label": reference.label,
        "metadata": picture.metadata,
        "blob": blob,
        "sha256": sha256,
        "origin": picture.origin,
        "layer": picture.layer,
        "selection": reference.selection and reference.selection.to_bytes(),
        "width": picture.image.width,
        "height": picture.image.height,
        "bbox": [int(side) for side in reference.region.box],
        "pixels": reference.region.area,
    }
