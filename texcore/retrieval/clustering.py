"""Giving a shard inverted lists, and measuring how many rows a search must read to find its true neighbours."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from texcore.arrays import Array, Floats
from texcore.kernels.threads import serial_blas
from texcore.retrieval.index import BUDGET_DEPTH, Hit, Index
from texcore.retrieval.scan import Sketch
from texcore.retrieval.shard import InvertedLists, Shard

SAMPLES_PER_LIST = 40
ITERATIONS = 8
BLOCK_ROWS = 4096
CALIBRATION_QUERIES = 128
CALIBRATION_RECALL = 0.997
"""Above the 0.99 that is promised, as it is measured on a sample."""
EFFORT_STEP = 1.3


@serial_blas
def clustered(shard: Shard) -> Shard:
    """The same entries, with their rows in inverted lists. The shard must have rows."""
    rng = np.random.default_rng(0)
    centroids = _spherical_kmeans(shard.vectors, math.isqrt(len(shard.vectors)), rng)
    nearest = _nearest(shard.vectors, centroids)
    order = np.argsort(nearest, kind="stable")
    vectors, owners, starts = shard.vectors[order], shard.owners[order], np.arange(len(centroids) + 1)
    starts = nearest[order].searchsorted(starts)
    shard = replace(shard, vectors=vectors, owners=owners, boxes=shard.boxes[order], sketch=Sketch.of(vectors))
    rows = rng.permutation(len(vectors))[:CALIBRATION_QUERIES]

    def reading(budget: int) -> Shard:
        return replace(shard, lists=InvertedLists(centroids, starts, budget), size=shard.nbytes)

    def search(budget: int) -> list[list[Hit]]:
        index = Index(shards=[reading(budget)], label_counts=Counter({None: len(shard.keys)}))
        return [index.search(vectors[row], BUDGET_DEPTH, exclude=[shard.keys.item(owners[row])]) for row in rows]

    return reading(min_effort(search, len(centroids), len(vectors)))


def min_effort(search: Callable[[int], Sequence[Sequence[Hit]]], low: int, high: int) -> int:
    """The least effort from `low` up at which `search` finds nearly all the scores that it finds at `high`."""
    truths = search(high)
    while low < high:
        pairs = zip(search(low), truths, strict=True)
        found = sum(hit.score >= truth[-1].score for hits, truth in pairs for hit in hits)
        if found >= CALIBRATION_RECALL * sum(map(len, truths)):
            break
        low = min(high, math.ceil(low * EFFORT_STEP))
    return low


def _spherical_kmeans(vectors: Floats, count: int, rng: np.random.Generator) -> Floats:
    sample = vectors[rng.permutation(len(vectors))[: count * SAMPLES_PER_LIST]]
    centroids = sample[:count]
    for _ in range(ITERATIONS):
        sums = np.float32(1e-3) * centroids  # keeps a centroid that no sample chose
        np.add.at(sums, _nearest(sample, centroids), sample)
        centroids = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-20)
    return centroids


def _nearest(vectors: Floats, centroids: Floats) -> Array:
    blocks = (vectors[start : start + BLOCK_ROWS] for start in range(0, len(vectors), BLOCK_ROWS))
    return np.concatenate([(block @ centroids.T).argmax(axis=1) for block in blocks])
