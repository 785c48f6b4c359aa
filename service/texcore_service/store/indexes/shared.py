"""What the two kinds of shared index have in common."""

import time
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

import sqlalchemy as sa

from texcore.arrays import Floats
from texcore.retrieval.filters import Filter
from texcore.retrieval.index import Hit
from texcore.retrieval.shard import Entry
from texcore_service.store import Store
from texcore_service.store.descriptors import REMOVALS_KEPT_SECONDS
from texcore_service.store.tables import databases


class Stamp(NamedTuple):
    """A copy holds every change up to `sequence`, which was the latest at `time`."""

    sequence: int
    time: float

    @classmethod
    def now(cls, store: Store, database_key: int) -> Stamp:
        statement = sa.select(databases.c.sequence).where(databases.c.key == database_key)
        with store.read() as connection:
            return cls(connection.scalar(statement) or 0, time.time())

    @property
    def age(self) -> float:
        return time.time() - self.time

    @property
    def is_stale(self) -> bool:
        """The removals since may have been forgotten."""
        return self.age > REMOVALS_KEPT_SECONDS / 2


class Searchable(Protocol):
    """As `texcore.retrieval.index.Index`."""

    @property
    def nbytes(self) -> int: ...
    @property
    def unsaved(self) -> int: ...
    def labels(self) -> frozenset[str]: ...
    def put(self, entries: Sequence[Entry]) -> None: ...
    def remove(self, keys: Iterable[int]) -> None: ...
    def search(
        self,
        query: Floats,
        top_k: int,
        *,
        where: Filter | None = None,
        min_score: float | None = None,
        exclude: Collection[int] = (),
        weights: Sequence[float] | None = None,
    ) -> list[Hit]: ...


class SharedIndex(Protocol):
    def open(self) -> tuple[Searchable, Stamp] | None:
        """Changes to what it returns stay in this process. None if there is no shared copy."""

    def update(self, sequence: int) -> None:
        """Bring the shared copy up to that change at least. Processes take turns."""
