"""One process's view of a version's index, which follows its database."""

import threading
import time
from collections.abc import Callable

import structlog

from texcore.retrieval.index import Index
from texcore_service.store import Store, descriptors
from texcore_service.store.indexes import shared_kind
from texcore_service.store.indexes.shared import Searchable, SharedIndex, Stamp
from texcore_service.store.sql import Row

MAX_BACKLOG = 4
"""With this many times `shared_index_vectors` unsaved, a query waits for the shared index instead of holding more."""
REFRESH_SECONDS = descriptors.REMOVALS_KEPT_SECONDS / 4
"""A shared index that is behind is updated at this age, before it goes stale and a start has to wait for that."""
RETRY_SECONDS = 600


class LiveIndex:
    def __init__(self, store: Store, version: Row, empty: Callable[[], Index] = Index) -> None:
        """Only an index by cosine can be shared."""
        self._store, self._empty = store, empty
        self._shared: SharedIndex | None = shared_kind(store)(store, version) if empty().is_cosine else None
        self._lock, self._updating = threading.Lock(), threading.Lock()
        self._index: Searchable | None = None
        self._saved: Stamp | None = None
        self._seen = Stamp(0, 0)
        self._superseded = threading.Event()
        self._retry_at = 0.0

    @property
    def nbytes(self) -> int:
        index = self._index
        return 0 if index is None else index.nbytes

    def at(self, version: Row) -> Searchable:
        """The index, holding every change that was committed when `version` was read."""
        with self._lock:
            while True:
                if self._index is None or self._seen.is_stale or self._superseded.is_set():
                    self._index = self._open(version)
                if version.sequence <= self._seen.sequence or self._catch_up(self._index, version):
                    break
            self._seen = Stamp(max(version.sequence, self._seen.sequence), time.time())
            if self._is_due(self._index):
                threading.Thread(target=self._update, args=(self._seen.sequence,), daemon=True).start()
            return self._index

    def _open(self, version: Row) -> Searchable:
        self._superseded.clear()
        opened = self._shared.open() if self._shared else None
        if self._shared and opened and opened[1].is_stale and opened[1].sequence < version.sequence:
            self._retry_at = 0
            opened = self._shared.open() if self._update(version.sequence) else None
        index, self._saved = opened or (self._empty(), None)
        self._seen = Stamp(self._saved.sequence if self._saved else 0, time.time())
        return index

    def _catch_up(self, index: Searchable, version: Row) -> bool:
        """False if it has updated the shared index instead.

        It may apply changes later than `version.sequence` too. Applying them again next time is harmless.
        """
        for rows in descriptors.pages(self._store, version.key, self._seen.sequence):
            index.put([row.entry for row in rows])
            if index.unsaved > MAX_BACKLOG * self._store.settings.shared_index_vectors and self._update(
                version.sequence
            ):
                return False
        with self._store.read() as connection:
            index.remove(descriptors.removed_since(connection, version.database_key, self._seen.sequence))
        return True

    def _is_due(self, index: Searchable) -> bool:
        if self._shared is None or self._updating.locked() or time.time() < self._retry_at:
            return False
        aging = self._saved and self._saved.sequence < self._seen.sequence and self._saved.age > REFRESH_SECONDS
        return bool(aging) or index.unsaved > self._store.settings.shared_index_vectors

    def _update(self, sequence: int) -> bool:
        """If it fails, as on a full disk or without pgvector, searches go on from memory."""
        with self._updating:
            if self._shared is None or time.time() < self._retry_at:
                return False
            try:
                self._shared.update(sequence)
            except Exception as error:
                self._retry_at = time.time() + RETRY_SECONDS
                structlog.get_logger().warning("an index stays in memory", cause=str(error)[:500])
                return False
            self._superseded.set()
            return True
