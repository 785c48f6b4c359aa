"""Models with the heads that are fitted on demand."""

import threading
from collections.abc import Callable, Collection

from cachetools import LRUCache, cached

from texcore.model import Model
from texcore_service.errors import RefusedError
from texcore_service.store import Store, heads, versions
from texcore_service.store.cache import ModelCache
from texcore_service.store.heads import HeadPendingError

LOADED_BYTES_PER_ARRAY_BYTE = 3


class Heads:
    """`wake` calls on that many workers."""

    def __init__(self, store: Store, models: ModelCache, wake: Callable[[int], None] = lambda tasks: None) -> None:
        self._store, self._models, self._wake = store, models, wake
        budget = store.settings.model_cache_bytes
        loaded: LRUCache[object, Model] = LRUCache(budget, lambda model: min(_loaded_bytes(model), budget))
        self._attached = cached(loaded, condition=threading.Condition())(
            lambda blob, head_blobs: heads.attach(store, models.load(blob).model, head_blobs)
        )

    def model(self, version_key: int, *names: str, since: float | None = None) -> Model:
        """The version's model, with those of these heads that its method has. Raises `HeadPendingError` until then."""
        self.fit(version_key, names, since)
        with self._store.read() as connection:
            version, fitted = versions.keyed(connection, version_key), heads.blobs(connection, version_key)
        for name in names:
            if error := heads.refusal(version, name):
                raise RefusedError(error.status, error.code, error.detail)
        blobs = tuple(blob for name, blob in fitted.items() if name in names)
        return self._attached(version.blob, blobs) if blobs else self._models.load(version.blob).model

    def fit(self, version_key: int, names: Collection[str], since: float | None = None) -> None:
        """Have those of these heads fitted that can be, and raise `HeadPendingError` until they are."""
        with self._store.read() as connection:
            wanted = [name for name in heads.unfitted(versions.keyed(connection, version_key)) if name in names]
        if not wanted:
            return
        with self._store.write() as connection:
            pending = [job for name in wanted if (job := heads.request(connection, version_key, name, since))]
        if pending:
            self._wake(len(pending))
            raise HeadPendingError(pending[0].id)


def _loaded_bytes(model: Model) -> int:
    return LOADED_BYTES_PER_ARRAY_BYTE * sum(array.nbytes for array in model.arrays.values())
