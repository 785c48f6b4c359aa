"""The ids, labels and metadata that matches show. Recent ones are kept in memory until their database changes."""

import functools
import json
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from cachetools import LRUCache

from texcore_service.store import Store
from texcore_service.store.descriptors import METADATA_TEXT
from texcore_service.store.sql import chunks
from texcore_service.store.tables import images

CHARACTERS_KEPT = 4 << 20


class Caption(NamedTuple):
    id: str
    label: str | None
    metadata: dict[str, Any]
    metadata_bytes: int
    sequence: int
    """It was read after this change to its database."""


class Captions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._kept: LRUCache[int, Caption] = LRUCache(CHARACTERS_KEPT, lambda c: 100 + len(c.id) + c.metadata_bytes)

    def of(self, keys: Sequence[int], sequence: int) -> dict[int, Caption]:
        """By image key, as of that change to their database or later. An image that has been deleted is missing."""
        with self._lock:
            found = {key: kept for key in keys if (kept := self._kept.get(key)) and kept.sequence >= sequence}
        if missing := [key for key in keys if key not in found]:
            statement = sa.select(images.c.key, images.c.id, images.c.label, METADATA_TEXT)
            parse = functools.cache(json.loads)
            with self._store.read() as connection:
                rows = connection.execute(statement.where(images.c.key.in_(missing)))
                fetched = {key: Caption(id, label, parse(text), len(text), sequence) for key, id, label, text in rows}
            with self._lock:
                self._kept.update(fetched)
            found |= fetched
        return found

    def pictures(self, keys: Sequence[int]) -> dict[int, str]:
        """By image key, the id of the picture that it was cut from."""
        statement = sa.select(images.c.key, images.c.picture)
        with self._store.read() as connection:
            return {
                key: picture
                for some in chunks(keys)
                for key, picture in connection.execute(statement.where(images.c.key.in_(some)))
            }
