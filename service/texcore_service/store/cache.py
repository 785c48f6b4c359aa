"""Loaded models, each with this process's view of its index."""

import threading
from collections import OrderedDict
from functools import cached_property, partial

import numpy as np

from texcore.model import Model
from texcore.region import Region
from texcore.retrieval.index import Index
from texcore_service.store import Store
from texcore_service.store.indexes.live import LiveIndex
from texcore_service.store.indexes.shared import Searchable
from texcore_service.store.sql import Row

LOADED_BYTES_PER_FILE_BYTE = 3
MIN_LOADED_BYTES = 1 << 20


class LoadedModel:
    def __init__(self, store: Store, blob: str) -> None:
        self._store, self._blob = store, blob
        self._lock = threading.RLock()
        self._model: Model | None = None
        self._index: LiveIndex | None = None
        self._model_bytes = MIN_LOADED_BYTES

    @property
    def model(self) -> Model:
        if self._model is None:
            with self._lock:
                if self._model is None:
                    file = self._store.blobs.get(self._blob)
                    self._model = Model.from_bytes(file)
                    self._model_bytes += LOADED_BYTES_PER_FILE_BYTE * len(file)
        return self._model

    @cached_property
    def classes(self) -> frozenset[str]:
        return frozenset(self.model.classes)

    @cached_property
    def query_length(self) -> int:
        """Of a query's descriptor, found by describing noise."""
        window = self.model.intensities
        low, high = window.bounds
        noise = np.random.default_rng(0).uniform(low, high, (128, 128, len(window.channel_names) or 3))
        region = Region.of(noise, channel_names=window.channel_names, alpha=False)
        return len(self.model.fitted.examine(self.model.view_of(region)).descriptor)

    @property
    def nbytes(self) -> int:
        return self._model_bytes + (0 if self._index is None else self._index.nbytes)

    def index(self, version: Row) -> Searchable:
        """The index, holding every change that was committed when `version` was read."""
        if self._index is None:
            with self._lock:
                metric, similarity = self.model.method.metric, self.model.fitted.similarity
                self._index = self._index or LiveIndex(self._store, version, partial(Index, metric, similarity))
        return self._index.at(version)


class ModelCache:
    """The most recently used models that fit in `model_cache_bytes`, and always the very latest."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._loaded: OrderedDict[str, LoadedModel] = OrderedDict()

    def load(self, blob: str) -> LoadedModel:
        with self._lock:
            if blob not in self._loaded:
                self._loaded[blob] = LoadedModel(self._store, blob)
            self._loaded.move_to_end(blob)
            while len(self._loaded) > 1 and self.nbytes > self._store.settings.model_cache_bytes:
                self._loaded.popitem(last=False)
            return self._loaded[blob]

    @property
    def nbytes(self) -> int:
        return sum(loaded.nbytes for loaded in list(self._loaded.values()))
