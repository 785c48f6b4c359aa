"""A database's references as they stood at one moment, so that every part of a job sees the same ones."""

import base64
import hashlib
import json
import threading
import zlib
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache, cached

from texcore.images import Image, open_image
from texcore.references import Placement, Reference
from texcore.region import Box, Region
from texcore.regions import Selection
from texcore_service.replies import ClassCount, TrainingData
from texcore_service.store import Store
from texcore_service.store.sql import Row
from texcore_service.store.tables import images

DECODED_BYTES_KEPT = 512 << 20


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
    return sorted(map(item_of, rows), key=lambda item: item.id)


def to_bytes(items: list[Item]) -> bytes:
    return zlib.compress(json.dumps(items).encode(), 1)


def from_bytes(data: bytes) -> list[Item]:
    return [Item(*fields) for fields in json.loads(zlib.decompress(data))]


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
        kept: LRUCache[str, Image] = LRUCache(DECODED_BYTES_KEPT, _kept_bytes)
        self._open = cached(kept, lambda item: item.blob, condition=threading.Condition())(
            lambda item: open_image(store.blobs.get(item.blob), limits=store.settings, **item.layer)
        )

    def region(self, item: Item) -> Region:
        return self._open(item).region(
            Selection.from_bytes(base64.b64decode(item.selection)) if item.selection else None
        )

    def _shape(self, item: Item) -> tuple[int, int]:
        image = self._open(item)
        return image.height, image.width

    def _window(self, item: Item, box: Box) -> Region:
        return self._open(item).region(Selection(box, np.ones((box.height, box.width), bool)))

    def references(self, items: list[Item]) -> list[Reference]:
        return [
            Reference(
                item.id,
                item.label,
                (item.bbox[3], item.bbox[2]),
                item.pixels,
                partial(self.region, item),
                item.metadata,
                Placement(
                    f"{item.sha256}{json.dumps(item.layer, sort_keys=True)}",
                    partial(self._shape, item),
                    Box(*item.bbox),
                    partial(self._window, item),
                ),
            )
            for item in items
        ]


def _kept_bytes(image: Image) -> int:
    """An estimate for the file and its pixels. The largest picture is still kept, alone."""
    return min(8 * image.width * image.height + 10_000, DECODED_BYTES_KEPT)
