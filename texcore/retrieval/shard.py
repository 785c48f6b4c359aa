"""A bounded, immutable run of indexed references."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from texcore.arrays import Array, Floats, Mask
from texcore.kernels.vector_code import aligned_zeros
from texcore.retrieval.filters import Filter, terms_of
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


@dataclass(frozen=True, eq=False)
class Shard:
    keys: Array
    """By entry, as `labels` and `alive` are, and rising."""
    labels: Array
    alive: Mask
    owners: Array
    """The entry of each row of `vectors` and `boxes`. An entry's rows are adjacent."""
    vectors: Floats
    boxes: Array
    postings: Postings
    sketch: Sketch | None
    least_key: int
    greatest_key: int
    size: int
    """Roughly the bytes that are in use."""
    living: float = 1.0
    """The share of entries that are alive."""

    @classmethod
    def of(cls, entries: Sequence[Entry], *, sketched: bool) -> Self:
        """From entries in the order of their distinct keys."""
        facts = [terms_of(entry.label, entry.metadata) for entry in entries]
        terms, numbers = [term for found in facts for term in found], np.arange(len(entries), dtype=np.int32)
        vectors = _stacked([entry.vectors for entry in entries], np.float32)
        if not np.isfinite(vectors).all():
            raise ValueError("Only finite vectors can be indexed.")
        return cls._assembled(
            np.array([entry.key for entry in entries], np.int64),
            np.array([entry.label and sys.intern(entry.label) for entry in entries], object),
            numbers.repeat([len(entry.vectors) for entry in entries]),
            vectors,
            _stacked([entry.boxes for entry in entries], np.int32),
            Postings.of(terms, np.arange(len(terms)), numbers.repeat([len(found) for found in facts])),
            sketched,
        )

    @classmethod
    def merged(cls, shards: Sequence[Self], *, sketched: bool) -> Self:
        """The living entries of all."""
        keys = np.sort(np.concatenate([shard.keys[shard.alive] for shard in shards]), kind="stable")
        numbers = [np.where(shard.alive, keys.searchsorted(shard.keys), -1).astype(np.int32) for shard in shards]
        labels, owners, vectors, boxes = np.empty(len(keys), object), [], [], []
        for shard, new in zip(shards, numbers, strict=True):
            labels[new[shard.alive]] = shard.labels[shard.alive]
            rows = slice(None) if shard.alive.all() else shard.alive[shard.owners]
            owners.append(new[shard.owners[rows]])
            vectors.append(shard.vectors[rows])
            boxes.append(shard.boxes[rows])
        postings = Postings.joined([shard.postings for shard in shards], numbers)
        return cls._assembled(
            keys,
            labels,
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
        owners: Array,
        vectors: Floats,
        boxes: Array,
        postings: Postings,
        sketched: bool,
    ) -> Self:
        sketch = Sketch.of(vectors) if sketched and len(vectors) else None
        alive = np.ones(len(keys), bool)
        shard = cls(keys, labels, alive, owners, vectors, boxes, postings, sketch, keys.item(0), keys.item(-1), 0)
        return replace(shard, size=shard.nbytes)

    @property
    def nbytes(self) -> int:
        parts = (self.keys, self.labels, self.alive, self.owners, self.vectors, self.boxes, self.postings, self.sketch)
        return sum(part.nbytes for part in parts if part is not None)

    def find(self, keys: Sequence[int]) -> list[int]:
        """The living entries that have one of these rising keys."""
        if keys[-1] < self.least_key or keys[0] > self.greatest_key:
            return []
        places = self.keys[:-1].searchsorted(keys)
        found: list[int] = places[(self.keys[places] == keys) & self.alive[places]].tolist()
        return found

    def without(self, entries: Sequence[int]) -> Self:
        alive = self.alive.copy()
        alive[entries] = False
        living = int(np.count_nonzero(alive)) / len(alive)
        return replace(self, alive=alive, size=int(self.nbytes * living), living=living)

    def allowed(self, where: Filter | None, exclude: int | None) -> Mask:
        """By entry, whether a search may return it."""
        excluded = [] if exclude is None else self.find([exclude])
        allowed = self.without(excluded).alive if excluded else self.alive
        for spans in where.conditions if where else ():
            allowed = self.postings.having(spans, allowed)
        return allowed


def _stacked(arrays: Sequence[Array], dtype: type[np.generic]) -> Array:
    """One below another. An array with no rows may have any width."""
    arrays = [array for array in arrays if len(array)] or arrays[:1]
    return np.concatenate(arrays, out=aligned_zeros((sum(map(len, arrays)), arrays[0].shape[-1]), dtype))
