"""What a worker keeps between tasks, so that the parts of a job do not each fetch the same things."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import LRUCache

from texcore.features.weights import fetch
from texcore.training import Training
from texcore_service.heads import Heads
from texcore_service.store import Store, snapshot
from texcore_service.store.cache import ModelCache
from texcore_worker.features import open_features

IDLE_SECONDS = 10
"""Longer than most waits for another worker to end a stage."""


class Resources:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.features = open_features(store)
        self._idle: threading.Timer | None = None
        self._forget()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """The memory is given back some time after the last use."""
        if self._idle:
            self._idle.cancel()
        try:
            yield
        finally:
            self._idle = threading.Timer(IDLE_SECONDS, self._forget)
            self._idle.daemon = True
            self._idle.start()

    def _forget(self) -> None:
        store = self.store
        self.models = ModelCache(store)
        self.heads = Heads(store, self.models)
        self.loader = snapshot.Loader(store)
        self.weights = functools.cache(functools.partial(fetch, folder=store.settings.weights_dir))
        self.trainings: LRUCache[str, Training] = LRUCache(2)
        """By job id. Laying one out looks at every reference, and it may have two tasks for each class."""
        self.snapshot = functools.lru_cache(2)(lambda blob: snapshot.from_bytes(store.blobs.get(blob)))
