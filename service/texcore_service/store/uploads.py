"""Adding pictures to a database, with their descriptors, in one transaction."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any

import sqlalchemy as sa
import structlog

from texcore.errors import LimitError
from texcore.images import Image
from texcore.kernels.threads import spread
from texcore.model import Model
from texcore.region import Region
from texcore.regions import Selection
from texcore.retrieval.large import Sample, choose_samples, describe_samples
from texcore.retrieval.tiles import describe_tiles
from texcore_service.pictures import Layer, StoredFile, on_page
from texcore_service.store import Store, Transaction, databases, descriptors, versions
from texcore_service.store.blobs import DamagedBlobError, sha256_of
from texcore_service.store.cache import ModelCache
from texcore_service.store.images import checked_id, checked_label, checked_metadata, remove
from texcore_service.store.owners import note_orphans
from texcore_service.store.sql import Now, Row
from texcore_service.store.tables import images

MAX_SHARED_METADATA_BYTES = 32 << 20
DERIVED_KEYS = ("effective_pixel_size", "windowed", "samples")


@dataclass
class NewReference:
    id: str
    label: str | None
    selection: Selection | None
    region: Region | None
    """None for the whole of a picture that is too large to read."""
    metadata: Mapping[str, Any] | None = None
    """In place of the picture's."""

    def __post_init__(self) -> None:
        self.id = checked_id(self.id)
        self.label = None if self.label is None else checked_label(self.label)


@dataclass
class NewPicture:
    """A file, and the one or more references that are cut from it."""

    id: str
    file: bytes | IO[bytes] | StoredFile
    image: Image
    references: list[NewReference]
    metadata: Mapping[str, Any] = field(default_factory=dict)
    layer: Layer = field(default_factory=dict)
    origin: str | None = None

    def __post_init__(self) -> None:
        self.id = checked_id(self.id)
        check_shared_metadata(self.metadata, len(self.references))
        whole = any(reference.region is None for reference in self.references)
        self.samples: list[Sample] = choose_samples(self.image) if whole else []

    def layer_of(self, reference: NewReference) -> Layer:
        layer = {key: value for key, value in self.layer.items() if key not in DERIVED_KEYS}
        derived = self.image.pixel_size, self.image.windowed or self.layer.get("windowed"), self.samples
        layer |= {key: value for key, value in zip(DERIVED_KEYS, derived, strict=True) if value}
        return on_page(layer, reference.selection.page if reference.selection else None)


def check_shared_metadata(metadata: Mapping[str, Any], references: int) -> None:
    """Each reference of a picture has a copy, so that it can be edited alone."""
    size = len(json.dumps(checked_metadata(metadata))) if metadata else 0
    if size * references > MAX_SHARED_METADATA_BYTES:
        raise LimitError(
            "metadata_too_large",
            f"The metadata takes {size:,} bytes for each of {references:,} shapes, past the limit of "
            f"{MAX_SHARED_METADATA_BYTES:,} in all. Keep only what you filter on or need with matches.",
        )


def add(
    store: Store,
    cache: ModelCache,
    database_key: int,
    pictures: Sequence[NewPicture],
    transaction: Transaction,
    before_writing: Callable[[sa.Connection], None] = lambda connection: None,
) -> list[Row]:
    """Store pictures in one transaction, replacing those of the same ids. `before_writing` runs under its lock.

    They are searchable when it returns, unless they are more work than one query may be: a job then describes them.
    """
    files = [one.file for one in pictures if not isinstance(one.file, StoredFile)]
    blobs = iter(store.blobs.put_all(files) if files else ())
    stored = [
        one.file[:2] if isinstance(one.file, StoredFile) else (b := next(blobs), sha256_of(b)) for one in pictures
    ]
    latest = {
        reference.id: (picture, reference, _columns(picture, reference, *file))
        for picture, file in zip(pictures, stored, strict=True)
        for reference in picture.references
    }
    at_once = len(latest) <= store.settings.max_query_regions
    described: dict[int, list[descriptors.Tiles]] = {}
    while True:
        # Describing is slow, so it happens outside the lock, and again if a new version appeared meanwhile.
        with store.read() as connection:
            followers = versions.followers(connection, database_key)
        for key in followers.keys() - described.keys():
            model = _loaded(cache, followers[key]) if at_once else None
            described[key] = spread(partial(_tiles, model), latest.values()) if model else []
        with transaction() as connection:
            sequence = databases.advance(connection, database_key)
            followers = versions.followers(connection, database_key)
            if followers.keys() <= described.keys():
                before_writing(connection)
                left = remove(connection, database_key, sequence, [*{one.id for one in pictures} | latest.keys()])
                statement = sa.insert(images).values(database_key=database_key, created_at=Now()).returning(images)
                found = {row.id: row for row in connection.execute(statement, [new[2] for new in latest.values()])}
                rows = [found[id] for id in latest]
                current = {key: tiles for key in followers if (tiles := described[key])}
                for key, tiles in current.items():
                    descriptors.insert(connection, key, sequence, dict(zip((r.key for r in rows), tiles, strict=True)))
                descriptors.mark_behind(connection, database_key, list(current))
                note_orphans(connection, left, "picture")
                return rows


def _loaded(cache: ModelCache, blob: str) -> Model | None:
    try:
        return cache.load(blob).model
    except DamagedBlobError as error:
        structlog.get_logger().error("a damaged model cannot describe an upload", cause=str(error))
        return None


def _tiles(model: Model, new: tuple[NewPicture, NewReference, object]) -> descriptors.Tiles:
    picture, reference, _ = new
    if reference.region is None:
        return describe_samples(model, picture.image, picture.samples)
    return describe_tiles(model, reference.region)


def _columns(picture: NewPicture, reference: NewReference, blob: str, sha256: str) -> dict[str, Any]:
    image, region = picture.image, reference.region
    return {
        "id": reference.id,
        "picture": picture.id,
        "label": reference.label,
        "metadata": picture.metadata if reference.metadata is None else reference.metadata,
        "blob": blob,
        "sha256": sha256,
        "origin": picture.origin,
        "layer": picture.layer_of(reference),
        "selection": reference.selection and reference.selection.to_bytes(),
        "width": image.width,
        "height": image.height,
        "bbox": [int(side) for side in (region or image).box],
        "pixels": region.area if region else image.width * image.height,
    }
