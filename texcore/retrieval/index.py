"""An in-memory index of descriptors that changes while it is searched.

It is a tuple of immutable shards. A change builds a new tuple, so a search takes no lock and sees all of a change or
none of it. Small shards merge as they accumulate, up to a bounded size, so no change costs more in a larger index.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from texcore.arrays import Array, Floats
from texcore.parallel import spread, thread_count
from texcore.region import Box
from texcore.retrieval.filters import Filter
from texcore.retrieval.scan import contenders
from texcore.retrieval.shard import Entry, Shard

__all__ = ["Entry", "Hit", "Index"]

SHARD_BYTES = 16 << 20
SMALL_SHARD_BYTES = 64 << 10
GROWTH = 4
"""A shard merges with the next smaller unless it is this many times as large."""
LEAST_ALIVE = 0.8
BYTES_A_THREAD = 16 << 20


class Hit(NamedTuple):
    key: int
    score: float
    box: Box


class Index:
    """`similarity(query, rows)` scores each row. For the metric `cosine` it is taken to be the dot product."""

    def __init__(self, metric: str, similarity: Callable[[Floats, Floats], Floats]) -> None:
        self._cosine, self._similarity = metric == "cosine", similarity
        self._shards: tuple[Shard, ...] = ()
        self._count = 0
        self._changing, self._counting = threading.Lock(), threading.Lock()
        self._label_counts = Counter[str | None]()
        self._labels: frozenset[str] | None = None

    def __len__(self) -> int:
        """The number of keys."""
        return self._count

    @property
    def nbytes(self) -> int:
        return sum(shard.nbytes for shard in self._shards)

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
        self._change(keys, [Shard.of(run, sketched=self._cosine) for run in _runs(latest[key] for key in keys)])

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
        exclude: int | None = None,
    ) -> list[Hit]:
        """The best tile of each of the best `top_k` keys, best first. Ties go to the lower key and the earlier tile."""
        shards = [shard for shard in self._shards if len(shard.vectors)]
        top_k, query = min(top_k, sum(len(shard.keys) for shard in shards)), np.array(query, np.float32)
        if top_k < 1:
            return []
        if self._cosine and (query.shape != shards[0].vectors.shape[1:] or not np.isfinite(query).all()):
            raise ValueError(f"A query is {shards[0].vectors.shape[1]} finite numbers.")
        floor = -np.inf if min_score is None else min_score
        waiting = iter(shards)

        def scan(_: int) -> list[tuple[float, int, int, Shard]]:
            best, found = np.full(top_k, max(-3e38, min(floor, 3e38)), np.float32), []
            for shard in waiting:
                allowed = shard.allowed(where, exclude)
                if shard.sketch:
                    rows, scores = contenders(query, shard.vectors, shard.owners, allowed, best, *shard.sketch)
                else:
                    rows, scores = _best_rows(shard, allowed, top_k, lambda some: self._similarity(query, some))
                if len(rows) > 2 * top_k:  # many ties
                    order = np.lexsort((shard.owners[rows], -scores))[:top_k]
                    rows, scores = rows[order], scores[order]
                if len(rows):
                    keys = shard.keys[shard.owners[rows]].tolist()
                    found += zip((-scores).tolist(), keys, rows.tolist(), [shard] * len(rows), strict=True)
            return found

        threads = min(thread_count(), len(shards), 1 + sum(shard.size for shard in shards) // BYTES_A_THREAD)
        ranked = sorted(row for found in spread(scan, range(threads)) for row in found)[:top_k]
        return [Hit(key, -loss, Box(*shard.boxes[row].tolist())) for loss, key, row, shard in ranked if -loss >= floor]

    def _change(self, keys: Sequence[int], new: Sequence[Shard]) -> None:
        if not keys:
            return
        with self._changing:
            shards, gone = list(new), []
            for shard in self._shards:
                if entries := shard.find(keys):
                    gone += shard.labels[entries].tolist()
                    shard = shard.without(entries)
                    if 0 < shard.size < LEAST_ALIVE * shard.nbytes:
                        shard = Shard.merged([shard], sketched=self._cosine)
                if shard.size:
                    shards.append(shard)
            if len({shard.vectors.shape[1] for shard in shards if len(shard.vectors)}) > 1:
                raise ValueError("All vectors of an index must have one length.")
            self._shards = self._consolidated(shards)
            self._recount([label for shard in new for label in shard.labels.tolist()], gone)

    def _consolidated(self, shards: list[Shard]) -> tuple[Shard, ...]:
        """Largest first, with the smallest merged until they are well apart in size."""
        shards.sort(key=lambda shard: -shard.size)
        while pairs := [
            index
            for index in range(1, len(shards))
            if shards[index - 1].size < min(SHARD_BYTES // 2, max(SMALL_SHARD_BYTES, GROWTH * shards[index].size))
        ]:
            pair = slice(pairs[-1] - 1, pairs[-1] + 1)
            shards[pair] = [Shard.merged(shards[pair], sketched=self._cosine)]
            shards.sort(key=lambda shard: -shard.size)
        return tuple(shards)

    def _recount(self, added: Sequence[str | None], gone: Sequence[str | None]) -> None:
        with self._counting:
            self._count += len(added) - len(gone)
            counts, before = self._label_counts, len(self._label_counts)
            counts.update(added)
            counts.subtract(gone)
            emptied = {label for label in gone if not counts[label]}
            if emptied or len(counts) > before:
                self._labels = None
            for label in emptied:
                del counts[label]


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


def _best_rows(shard: Shard, allowed: Array, top_k: int, score: Callable[[Floats], Floats]) -> tuple[Array, Floats]:
    """As `contenders`, for any way to score."""
    rows = np.flatnonzero(allowed[shard.owners])
    if not len(rows):
        return rows, np.empty(0, np.float32)
    scores = np.asarray(score(shard.vectors if len(rows) == len(shard.vectors) else shard.vectors[rows]), np.float32)
    firsts = np.flatnonzero(np.diff(shard.owners[rows], prepend=-1))
    tops = np.fmax(np.maximum.reduceat(scores, firsts), np.float32(-np.inf))
    least = np.partition(tops, -top_k)[-top_k] if len(tops) > top_k else -np.inf
    kept = np.flatnonzero((scores >= least) & (scores == tops.repeat(np.diff(firsts, append=len(rows)))))
    kept = kept[np.diff(shard.owners[rows[kept]], prepend=-1) != 0]
    return rows[kept], scores[kept]
