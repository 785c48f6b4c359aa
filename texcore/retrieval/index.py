"""An index of descriptors that changes while it is searched.

It is a tuple of immutable shards. A change builds a new tuple, so a search takes no lock and sees all of a change or
none of it. Small shards merge as they accumulate, up to a bounded size, so no change costs more in a larger index.
Shards that have inverted lists come from files (`files.py`), and are left as they are.
"""

import math
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from operator import attrgetter, neg
from typing import NamedTuple

import numpy as np

from texcore.arrays import Array, Floats, Mask
from texcore.kernels.threads import spread, thread_count
from texcore.region import Box
from texcore.retrieval.filters import Filter
from texcore.retrieval.scan import VACANT, leaderboard, rank_lists, rank_products, rank_scores
from texcore.retrieval.shard import Entry, Shard

SHARD_BYTES = 16 << 20
SMALL_SHARD_BYTES = 64 << 10
GROWTH = 4
"""A shard merges with the next smaller unless it is this many times as large."""
MIN_ALIVE = 0.97
"""A shard is rebuilt once less than this share of it is in use."""
BYTES_PER_THREAD = 96 << 20
"""Scanning less than this does not repay waking a thread."""
BUDGET_DEPTH = 10
"""The `top_k` that `InvertedLists.budget` is for. A deeper search reads more, by the root of the ratio."""

_SIZE = attrgetter("size")
_new = tuple.__new__  # twice as quick as a named tuple's own, which shows in a small search


class Hit(NamedTuple):
    key: int
    score: float
    box: Box


class _Contents(NamedTuple):
    shards: tuple[Shard, ...]
    key_count: int
    size: int


class Index:
    """`similarity(query, rows)` scores each row. For the metric `cosine` it is taken to be the dot product."""

    def __init__(
        self,
        metric: str = "cosine",
        similarity: Callable[[Floats, Floats], Floats] = lambda query, rows: rows @ query,
        shards: Sequence[Shard] = (),
        label_counts: Counter[str | None] | None = None,
    ) -> None:
        """It starts with `shards`, whose living entries have `label_counts`."""
        self.is_cosine, self._similarity = metric == "cosine", similarity
        self._label_counts = label_counts or Counter[str | None]()
        self._contents = _Contents(tuple(shards), self._label_counts.total(), sum(map(_scanned_bytes, shards)))
        self._changing, self._counting = threading.Lock(), threading.Lock()
        self._labels: frozenset[str] | None = None
        self._saved_vectors = _living_vectors(shards)

    def __len__(self) -> int:
        """The number of keys."""
        return self._contents.key_count

    @property
    def nbytes(self) -> int:
        """Without the shards that are mapped from files."""
        return sum(shard.nbytes for shard in self.shards if not shard.lists)

    @property
    def shards(self) -> tuple[Shard, ...]:
        return self._contents.shards

    @property
    def unsaved(self) -> int:
        """About how many vectors differ from those in files: added since, or removed."""
        added = _living_vectors(shard for shard in self.shards if not shard.lists)
        return added + self._saved_vectors - _living_vectors(shard for shard in self.shards if shard.lists)

    def labels(self) -> frozenset[str]:
        """The labels that some entry has now."""
        with self._counting:
            if self._labels is None:
                self._labels = frozenset(label for label in self._label_counts if label is not None)
            return self._labels

    def put(self, entries: Sequence[Entry]) -> None:
        """Add entries, replacing any that have the same keys."""
        latest = {entry.key: entry for entry in entries}
        keys = sorted(latest)
        self._change(keys, [Shard.of(run, sketched=self.is_cosine) for run in _runs(latest[key] for key in keys)])

    def remove(self, keys: Iterable[int]) -> None:
        """Keys that are absent are ignored."""
        self._change(sorted(set(keys)), [])

    def search(
        self,
        query: Floats,
        top_k: int,
        *,
        where: Filter | None = None,
        min_score: float | None = None,
        exclude: Collection[int] = (),
        weights: Sequence[float] | None = None,
    ) -> list[Hit]:
        """The best tile of each of the best `top_k` keys, best first. Ties go to the lower key and the earlier tile.

        With `weights`, `query` has a row for each, and a tile's score is the weighted sum of its scores.
        """
        shards, count, size = self._contents
        if weights is not None and self.is_cosine:
            query, weights = np.dot(weights, query), None
        places, query, excluded = min(top_k, count), np.array(query, np.float32, ndmin=1), sorted(exclude)
        if places < 1:
            return []
        floor, waiting = -math.inf if min_score is None else min_score, iter(shards)

        def scan(_: int) -> list[tuple[float, list[int]]]:
            board = leaderboard(places, floor)
            for shard in waiting:
                self._rank(board, shard, query, weights, shard.allowed(where, excluded), where is not None)
            return list(zip(map(neg, board[0].tolist()), board[1].tolist(), strict=True))

        threads = min(thread_count(), size // BYTES_PER_THREAD)
        ranked = scan(0) if threads < 2 else [hit for found in spread(scan, range(threads)) for hit in found]
        ranked.sort()
        return [
            _new(Hit, (key, -loss, _new(Box, (x, y, width, height))))
            for loss, (key, x, y, width, height) in ranked[:places]
            if key != VACANT and -loss >= floor
        ]

    def _rank(
        self,
        board: tuple[Floats, Array],
        shard: Shard,
        query: Floats,
        weights: Sequence[float] | None,
        allowed: Mask,
        selective: bool,
    ) -> None:
        tables = (*board, shard.keys, shard.owners, shard.boxes)
        if shard.sketch:
            if shard.lists:
                centroids, starts, budget = shard.lists
                rows_read = budget * math.sqrt(max(1, len(board[0]) / BUDGET_DEPTH))
                suits = rank_lists(*tables, allowed, query, shard.vectors, *shard.sketch, centroids, starts, rows_read)
            else:
                suits = rank_products(*tables, allowed, selective, query, shard.vectors, *shard.sketch)
            if not suits:
                raise ValueError(f"A query is {shard.vectors.shape[1]} finite numbers.")
        elif len(rows := np.flatnonzero(allowed[shard.owners])):
            vectors = shard.vectors if len(rows) == len(shard.vectors) else shard.vectors[rows]
            if weights is None:
                scores = self._similarity(query, vectors)
            else:
                scores = np.dot(weights, [self._similarity(example, vectors) for example in query])
            rank_scores(*tables, rows, np.array(scores, np.float32))

    def _change(self, keys: Sequence[int], new: Sequence[Shard]) -> None:
        if not keys:
            return
        with self._changing:
            shards, gone = list(new), []
            for shard in self._contents.shards:
                if entries := shard.find(keys):
                    gone += shard.labels[entries].tolist()
                    shard = shard.without(entries)
                if shard.living:
                    shards.append(shard)
            if new and len({shard.vectors.shape[1] for shard in shards if len(shard.vectors)}) > 1:
                raise ValueError("All vectors of an index must have one length.")
            added = [label for shard in new for label in shard.labels.tolist()]
            count = len(self) + len(added) - len(gone)
            self._recount(added, gone)
            # Each merge is published at once, so that its old shards are freed before the next one needs memory.
            while True:
                shards.sort(key=_SIZE, reverse=True)
                self._contents = _Contents(tuple(shards), count, sum(map(_scanned_bytes, shards)))
                if not (due := _next_merge([shard for shard in shards if not shard.lists])):
                    break
                shards = [shard for shard in shards if shard not in due] + [Shard.merged(due, sketched=self.is_cosine)]

    def _recount(self, added: Sequence[str | None], gone: Sequence[str | None]) -> None:
        with self._counting:
            counts, before = self._label_counts, len(self._label_counts)
            counts.update(added)
            counts.subtract(gone)
            emptied = {label for label in gone if not counts[label]}
            if emptied or len(counts) > before:
                self._labels = None
            for label in emptied:
                del counts[label]


def _living_vectors(shards: Iterable[Shard]) -> int:
    return sum(round(len(shard.vectors) * shard.living) for shard in shards)


def _scanned_bytes(shard: Shard) -> int:
    return shard.size * shard.lists.budget // len(shard.vectors) if shard.lists else shard.size


def _next_merge(shards: Sequence[Shard]) -> Sequence[Shard]:
    """Among shards in falling size: two small ones of like size, or one with many dead entries."""
    for index in range(len(shards) - 1, 0, -1):
        if shards[index - 1].size >= SHARD_BYTES // 2:
            break
        if shards[index - 1].size < max(SMALL_SHARD_BYTES, GROWTH * shards[index].size):
            return shards[index - 1 : index + 1]
    return [shard for shard in shards if shard.living < MIN_ALIVE][:1]


def _runs(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Consecutive entries, about a shard's worth at a time."""
    run, size = [], 0
    for entry in entries:
        run.append(entry)
        size += entry.vectors.nbytes + 64 * (2 + len(entry.metadata))
        if size >= SHARD_BYTES:
            yield run
            run, size = [], 0
    if run:
        yield run
