"""One attempt at one task: its lease, its progress, and the only way it may write."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self, overload

import sqlalchemy as sa

from texcore.model import Model
from texcore.stages import Stage
from texcore_service.store import OUTAGES, Store, jobs, snapshot, tasks
from texcore_service.store.sql import Now, Row
from texcore_service.store.tasks import LeaseLostError
from texcore_worker.resources import Resources

HEARTBEAT_SECONDS = 0.5


@dataclass(frozen=True)
class Plan:
    """A job's work. Every task makes it anew, so it may depend only on the job's row and its snapshot."""

    stages: Sequence[Stage]
    conclude: Callable[[sa.Connection, bytes], Mapping[str, Any]]
    """Given the last output, in the transaction that ends the job: the columns to set, `result` among them."""


def json_result(connection: sa.Connection, output: bytes) -> Mapping[str, Any]:
    """The `conclude` of a job whose last output is its result."""
    return {"result": json.loads(output)}


class Assignment:
    """As a context manager, it renews the lease from a thread, since compiled code cannot be interrupted."""

    def __init__(self, resources: Resources, task: Row, job: Row) -> None:
        self.resources, self.store, self.task, self.job = resources, resources.store, task, job
        self._share = 0.0
        self._lost = False
        self._over = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._beat, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    def progress(self, share: float) -> None:
        if self._lost or self._over.is_set():
            raise LeaseLostError
        self._share = max(self._share, min(float(share), 1))

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """Opens only while this attempt holds the task, and keeps it so until the commit."""
        with self.store.write() as connection:
            jobs.lock(connection, self.job.key)
            self._renew(connection)
            yield connection

    def model_with(self, version_key: int, *heads: str) -> Model:
        """While a head is being fitted, the task goes back to the queue."""
        return self.resources.heads.model(version_key, *heads, since=self.job.created_at)

    def outputs(self, stage: str) -> Sequence[bytes]:
        return _Fetched(self.store, self.output_blobs(stage))

    def output_blobs(self, stage: str) -> list[str | None]:
        with self.store.read() as connection:
            blobs = tasks.outputs(connection, self.job.key, stage)
            if not tasks.is_held(connection, self.task):
                raise LeaseLostError
        return blobs

    def snapshot(self) -> tuple[str, list[snapshot.Item]]:
        """The references of the job's database, and the blob that holds them. The job's first task takes it."""
        (blob,) = self.output_blobs(jobs.FIRST_STAGE)
        if blob is None:
            with self.store.read() as connection:
                blob = self.store.blobs.put(snapshot.to_bytes(snapshot.take(connection, self.job.database_key)))
            with self.transaction() as connection:
                tasks.update_held(connection, self.task, blob=blob)
        return blob, self.resources.snapshot(blob)

    def _renew(self, connection: sa.Connection) -> None:
        tasks.update_held(connection, self.task, due_at=Now() + self.store.settings.lease_seconds, progress=self._share)

    def _beat(self) -> None:
        try:
            while not self._over.wait(min(HEARTBEAT_SECONDS, self.store.settings.lease_seconds / 4)):
                with suppress(*OUTAGES), self.store.write() as connection:
                    self._renew(connection)
        except LeaseLostError:
            self._lost = True


class _Fetched(Sequence[bytes]):
    """Blobs that are fetched only when they are read."""

    def __init__(self, store: Store, keys: list[str | None]) -> None:
        self._store, self._keys = store, keys

    def __len__(self) -> int:
        return len(self._keys)

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[bytes]: ...
    def __getitem__(self, index: int | slice) -> bytes | Sequence[bytes]:
        if isinstance(index, slice):
            return _Fetched(self._store, self._keys[index])
        key = self._keys[index]
        return b"" if key is None else self._store.blobs.get(key)
