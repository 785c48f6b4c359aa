"""The ids, labels and metadata that matches show. An image's row never changes, so recent ones are kept in memory."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from cachetools import LRUCache

from texcore_service.store import Store
from texcore_service.store.tables import images

CHARACTERS_KEPT = 4 << 20


class Caption(NamedTuple):
    id: str
    label: str | None
    metadata: dict[str, Any]


class Captions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._kept: LRUCache[int, Caption] = LRUCache(CHARACTERS_KEPT, lambda caption: len(repr(caption)))

    def of(self, keys: Sequence[int]) -> dict[int, Caption]:
        """By image key. An image that has been deleted may be missing."""
        with self._lock:
            found = {key: self._kept[key] for key in keys if key in self._kept}
        if missing := [key for key in keys if key not in found]:
            statement = sa.select(images.c.key, *(images.c[name] for name in Caption._fields))
            with self._store.read() as connection:
                rows = connection.execute(statement.where(images.c.key.in_(missing))).all()
            fetched = {key: Caption(*fields) for key, *fields in rows}
            with self._lock:
                self._kept.update(fetched)
            found |= fetched
        return found
