"""The shared index of the embedded service: files in the data folder."""

import errno
import shutil
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from filelock import FileLock

from texcore.retrieval.files import MAX_SHARD_BYTES, open_index, save_index
from texcore.retrieval.index import Index
from texcore_service.store import Store, descriptors, space, tables
from texcore_service.store.indexes.shared import Stamp
from texcore_service.store.sql import Row


class IndexFiles:
    def __init__(self, store: Store, version: Row) -> None:
        self._store, self._version = store, version
        self._home = _root(store) / version.job_id
        self._folder = self._home / "shards"

    @staticmethod
    def names(store: Store) -> list[str]:
        return [path.name for path in _root(store).glob("*/")]

    @staticmethod
    def drop(store: Store, name: str) -> None:
        shutil.rmtree(_root(store) / name, ignore_errors=True)

    def open(self) -> tuple[Index, Stamp] | None:
        index, stamp = open_index(self._folder)
        if stamp is None:
            return None
        if Stamp(*stamp).sequence > Stamp.now(self._store, self._version.database_key).sequence:
            shutil.rmtree(self._folder, ignore_errors=True)  # the database has been restored from an older backup
            return None
        return index, Stamp(*stamp)

    def update(self, sequence: int) -> None:
        store, version = self._store, self._version
        self._home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._home / "lock"):
            now = Stamp.now(store, version.database_key)
            index, stamp = self.open() or (Index(), Stamp(0, now.time))
            if stamp.sequence >= sequence:
                return
            index.remove(self._removed(index, stamp))
            for rows in descriptors.pages(store, version.key, stamp.sequence):
                index.put([row.entry for row in rows])
                if index.nbytes > 0.8 * MAX_SHARD_BYTES:
                    self._save(index, stamp)
                    index = open_index(self._folder)[0]
            self._save(index, now)

    def _save(self, index: Index, stamp: Stamp) -> None:
        if space.free_bytes(self._home) < 4 * (index.nbytes + space.RESERVE_BYTES):
            raise OSError(errno.ENOSPC, "The disk has too little room for the index")
        save_index(self._folder, index, stamp)

    def _removed(self, index: Index, stamp: Stamp) -> list[int]:
        with self._store.read() as connection:
            if not stamp.is_stale or not index.shards:
                return list(descriptors.removed_since(connection, self._version.database_key, stamp.sequence))
            keys = sa.select(tables.descriptors.c.image_key).filter_by(version_key=self._version.key)
            present = np.fromiter(connection.scalars(keys), np.int64)
        held = np.concatenate([shard.keys for shard in index.shards])
        return list(held[~np.isin(held, present)].tolist())


def _root(store: Store) -> Path:
    return store.settings.data_dir / "indexes"
