"""A database's references as they stood at one moment, so that every part of a job sees the same ones."""

import base64
import hashlib
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa

from texcore.features.cache import NO_CACHE, FeatureCache
from texcore.images import Image
from texcore.model import Model
from texcore.references import Placement, Reference
from texcore.region import Box, Region
from texcore.regions import Selection
from texcore.retrieval.large import describe_samples
from texcore.retrieval.tiles import describe_tiles
from texcore_service.replies import ClassCount, TrainingData
from texcore_service.store import Store
from texcore_service.store.descriptors import Tiles
from texcore_service.store.files import OpenImages, reading_of
from texcore_service.store.sql import Row
from texcore_service.store.tables import images


class Item(NamedTuple):
    id: str
    label: str | None
    sha256: str
    layer: Mapping[str, Any]
    selection: str | None
    metadata: Mapping[str, Any]
    blob: str
    bbox: list[int]
    pixels: int


def item_of(row: Row) -> Item:
    selection = row.selection and base64.b64encode(row.selection).decode()
    return Item(row.id, row.label, row.sha256, row.layer, selection, row.metadata, row.blob, row.bbox, row.pixels)


def take(connection: sa.Connection, database_key: int) -> list[Item]:
    """In order of id, so the order of uploading makes no difference to a model."""
    rows = connection.execute(sa.select(images).where(images.c.database_key == database_key))
    return sorted(_sharing_metadata(map(item_of, rows)), key=lambda item: item.id)


def to_bytes(items: list[Item]) -> bytes:
    """Metadata that an item shares with the one before is written as null."""
    before = [None, *(item.metadata for item in items)]
    rows = [
        (*item[:5], None, *item[6:]) if item.metadata is last else item
        for item, last in zip(items, before, strict=False)
    ]
    return zlib.compress(json.dumps(rows).encode(), 1)


def from_bytes(data: bytes) -> list[Item]:
    return _sharing_metadata(Item(*fields) for fields in json.loads(zlib.decompress(data)))


def _sharing_metadata(items: Iterable[Item]) -> list[Item]:
    """The shapes of one picture follow each other, and hold one copy."""
    shared: list[Item] = []
    for item in items:
        same = shared and (
            item.metadata is None or (item.blob, item.metadata) == (shared[-1].blob, shared[-1].metadata)
        )
        shared.append(item._replace(metadata=shared[-1].metadata) if same else item)
    return shared


def summary(database: str, items: list[Item]) -> TrainingData:
    counts = Counter(item.label for item in items if item.label is not None)
    contents = [(item.id, item.label, item.sha256, item.layer, item.selection) for item in items]
    return TrainingData(
        database=database,
        image_count=len(items),
        classes=[ClassCount(label=label, image_count=count) for label, count in sorted(counts.items())],
        sha256=hashlib.sha256(json.dumps(contents).encode()).hexdigest(),
    )


class Loader:
    """Loads items' regions, keeping the pictures that it decoded last: many references may share one."""

    def __init__(self, store: Store) -> None:
        self._images = OpenImages(store)

    def region(self, item: Item) -> Region:
        """For the whole of a picture that is too large to read, the middle one of its samples."""
        if samples := item.layer.get("samples"):
            return self._window(item, Box(*samples[len(samples) // 2][:4]))
        selection = Selection.from_bytes(base64.b64decode(item.selection)) if item.selection else None
        region = self._open(item).region(selection)
        # In schema 0001 a fourth band of data may have masked the picture, so the row's box can be the smaller.
        return region if list(region.box) == item.bbox else region.crop(Box(*item.bbox).relative_to(region.box))

    def tiles(self, model: Model, item: Item, cache: FeatureCache = NO_CACHE) -> Tiles:
        if samples := item.layer.get("samples"):
            return describe_samples(model, self._open(item), samples, cache)
        return describe_tiles(model, self.region(item), cache)

    def references(self, items: list[Item]) -> list[Reference]:
        """One for each item, except that a picture that is too large to read gives one for each of its samples."""
        return [reference for item in items for reference in self._references(item)]

    def _references(self, item: Item) -> Iterator[Reference]:
        picture, window = item.sha256 + reading_of(item.layer), partial(self._window, item)
        for *sides, area in item.layer.get("samples") or [(*item.bbox, item.pixels)]:
            box = Box(*sides)
            load = partial(window, box) if "samples" in item.layer else partial(self.region, item)
            placement = Placement(picture, partial(self._shape, item), box, window)
            yield Reference(item.id, item.label, (box.height, box.width), area, load, item.metadata, placement)

    def _open(self, item: Item) -> Image:
        return self._images.open(item.blob, item.layer)

    def _shape(self, item: Item) -> tuple[int, int]:
        image = self._open(item)
        return image.height, image.width

    def _window(self, item: Item, box: Box) -> Region:
        return self._open(item).window(box)
