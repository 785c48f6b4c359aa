"""What a worker keeps between tasks, so that the parts of a job do not each fetch the same things."""

import functools

from texcore_service.store import Store, snapshot
from texcore_service.store.cache import ModelCache
from texcore_worker.weights import fetch


class Resources:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.forget()

    def forget(self) -> None:
        """Give the memory back."""
        store = self.store
        self.models = ModelCache(store)
        self.loader = snapshot.Loader(store)
        self.weights = functools.cache(functools.partial(fetch, folder=store.settings.weights_dir))
        self.snapshot = functools.lru_cache(2)(lambda blob: snapshot.from_bytes(store.blobs.get(blob)))
