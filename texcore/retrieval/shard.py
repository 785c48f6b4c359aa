"""A bounded, immutable run of indexed references."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from texcore.arrays import Array, Floats, Mask
from texcore.kernels.vector_code import aligned_zeros
from texcore.retrieval.filters import Filter, label_term, metadata_terms
from texcore.retrieval.postings import Postings
from texcore.retrieval.scan import Sketch


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """One reference."""

    key: int
    vectors: Floats
    """(tiles, D). With no rows it is never a hit, but its label is present."""
    boxes: NDArray[np.int32]
    """(tiles, 4)"""
    label: str | None = None
    metadata: Mapping[str, object] = field(default_factory=dict)
    """Entries that are put together, and hold the very same object, share one copy of it."""


class InvertedLists(NamedTuple):
    """Rows in the order of their nearest centroids, so that a search can read only those near its query."""

    centroids: Floats
    starts: Array
    """Where each centroid's rows start, and where the last end."""
    budget: int
    """How many rows a search for the best ten reads."""


@dataclass(frozen=True, eq=False)
class Shard:
    keys: Array
    """By entry, as `labels` and `alive` are, and rising."""
    labels: Array
    alive: Mask
    documents: Array
    """(2, entries): the numbers under which `postings` has each entry's metadata, and its label."""
    owners: Array
    """The entry of each row of `vectors` and `boxes`. An entry's rows are adjacent, unless there are `lists`."""
    vectors: Floats
    boxes: Array
    postings: Postings
    sketch: Sketch | None
    min_key: int
    max_key: int
    size: int
    """Roughly the bytes that are in use."""
    living: float = 1.0
    """The share of entries that are alive."""
    lists: InvertedLists | None = None
    name: str | None = None
    """Of the folder that it is mapped from."""

    @classmethod
    def of(cls, entries: Sequence[Entry], *, sketched: bool) -> Self:
        """From entries in the order of their distinct keys."""
        distinct = {id(entry.metadata): entry.metadata for entry in entries}
        labels = dict.fromkeys(entry.label for entry in entries)
        facts = [*map(metadata_terms, distinct.values()), *([label_term(label)] for label in labels)]
        terms = [term for found in facts for term in found]
        numbers = {name: number for number, name in enumerate([*distinct, *labels])}
        documents = [[numbers[id(entry.metadata)] for entry in entries], [numbers[entry.label] for entry in entries]]
        vectors = _stacked([entry.vectors for entry in entries], np.float32)
        if not np.isfinite(vectors).all():
            raise ValueError("Only finite vectors can be indexed.")
        return cls._assembled(
            np.array([entry.key for entry in entries], np.int64),
            np.array([entry.label and sys.intern(entry.label) for entry in entries], object),
            np.array(documents, np.int32),
            np.arange(len(entries), dtype=np.int32).repeat([len(entry.vectors) for entry in entries]),
            vectors,
            _stacked([entry.boxes for entry in entries], np.int32),
            Postings.of(terms, np.arange(len(terms)), np.arange(len(facts)).repeat(list(map(len, facts)))),
            sketched,
        )

    @classmethod
    def merged(cls, shards: Sequence[Self], *, sketched: bool) -> Self:
        """The living entries of all."""
        keys = np.sort(np.concatenate([shard.keys[shard.alive] for shard in shards]), kind="stable")
        numbers = [np.where(shard.alive, keys.searchsorted(shard.keys), -1).astype(np.int32) for shard in shards]
        labels, owners, vectors, boxes = np.empty(len(keys), object), [], [], []
        documents, renumberings, count = np.empty((2, len(keys)), np.int32), [], 0
        for shard, new in zip(shards, numbers, strict=True):
            used = np.zeros(2 * len(shard.keys), bool)
            used[shard.documents[:, shard.alive]] = True
            renumberings.append(np.where(used, used.cumsum() + count - 1, -1))
            count += int(used.sum())
            documents[:, new[shard.alive]] = renumberings[-1][shard.documents[:, shard.alive]]
            labels[new[shard.alive]] = shard.labels[shard.alive]
            rows = slice(None) if shard.alive.all() else shard.alive[shard.owners]
            owners.append(new[shard.owners[rows]])
            vectors.append(shard.vectors[rows])
            boxes.append(shard.boxes[rows])
        postings = Postings.joined([shard.postings for shard in shards], renumberings)
        return cls._assembled(
            keys,
            labels,
            documents,
            np.concatenate(owners),
            _stacked(vectors, np.float32),
            _stacked(boxes, np.int32),
            postings,
            sketched,
        )

    @classmethod
    def _assembled(
        cls,
        keys: Array,
        labels: Array,
        documents: Array,
        owners: Array,
        vectors: Floats,
        boxes: Array,
        postings: Postings,
        sketched: bool,
    ) -> Self:
        sketch = Sketch.of(vectors) if sketched and len(vectors) else None
        alive = np.ones(len(keys), bool)
        span = keys.item(0), keys.item(-1)
        shard = cls(keys, labels, alive, documents, owners, vectors, boxes, postings, sketch, *span, 0)
        return replace(shard, size=shard.nbytes)

    @property
    def nbytes(self) -> int:
        by_entry, by_row = (self.keys, self.labels, self.alive, self.documents), (self.owners, self.vectors, self.boxes)
        return sum(part.nbytes for part in (*by_entry, *by_row, self.postings, self.sketch) if part is not None)

    def find(self, keys: Sequence[int]) -> list[int]:
        """The living entries that have one of these rising keys."""
        if keys[-1] < self.min_key or keys[0] > self.max_key:
            return []
        places = self.keys[:-1].searchsorted(keys)
        found: list[int] = places[(self.keys[places] == keys) & self.alive[places]].tolist()
        return found

    def without(self, entries: Sequence[int] | Array) -> Self:
        alive = self.alive.copy()
        alive[entries] = False
        living = int(np.count_nonzero(alive)) / len(alive)
        return replace(self, alive=alive, size=int(self.nbytes * living), living=living)

    def allowed(self, where: Filter | None, exclude: Sequence[int]) -> Mask:
        """By entry, whether a search may return it. `exclude` holds rising keys."""
        excluded = self.find(exclude) if exclude else []
        allowed = self.without(excluded).alive if excluded else self.alive
        for spans, on_label, negated in where.conditions if where else ():
            allowed = self.postings.having(spans, negated, self.documents[int(on_label)], allowed)
        return allowed


def _stacked(arrays: Sequence[Array], dtype: type[np.generic]) -> Array:
    """One below another. An array with no rows may have any width."""
    arrays = [array for array in arrays if len(array)] or arrays[:1]
    return np.concatenate(arrays, out=aligned_zeros((sum(map(len, arrays)), arrays[0].shape[-1]), dtype))
