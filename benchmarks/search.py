"""Exact search of synthetic, clustered descriptors, beside FAISS's exact float32 index."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np

from benchmarks.harness import Row, compare, peak_megabytes
from texcore.arrays import Array, Floats, Mask
from texcore.retrieval.filters import Filter
from texcore.retrieval.index import Index
from texcore.retrieval.shard import Entry

SIZES = (100, 10_000, 100_000, 1_000_000)
LENGTH = 128
CLUSTERS = 200
BATCH = 1000
QUERIES = 20
CHANGES = 1000
SITES = 10
BOX = np.array([[0, 0, 256, 256]], np.int32)


def descriptors(count: int, seed: int) -> Floats:
    """Unit vectors around shared centres, with a common mean and most of their variance in a few directions."""
    fixed, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    axes = np.linalg.qr(fixed.normal(size=(LENGTH, LENGTH)))[0] / np.sqrt(np.arange(1, LENGTH + 1))[:, None]
    centres = fixed.normal(size=(CLUSTERS, LENGTH)) + fixed.normal(size=LENGTH)
    vectors = (centres[rng.integers(CLUSTERS, size=count)] + rng.normal(0, 0.5, (count, LENGTH))) @ axes
    unit: Floats = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    return unit


def entry(key: int, vector: Floats) -> Entry:
    metadata = {"site": f"site {key % SITES}", "depth": key % 997 / 4, "file": f"scans/{key:08}.png"}
    return Entry(key, vector[None], BOX, f"class {key % 50}", metadata)


def batches(size: int) -> Iterator[tuple[int, Floats]]:
    return ((start, descriptors(min(BATCH, size - start), start)) for start in range(0, size, BATCH))


def filled(size: int) -> Index:
    index = Index("cosine", lambda query, rows: rows @ query)
    for start, vectors in batches(size):
        index.put([entry(start + offset, vector) for offset, vector in enumerate(vectors)])
    return index


def changes(size: int) -> list[Row]:
    """Mean times, merging included. In a process of its own, so that the peak memory is the index's."""
    index, vectors = filled(size), descriptors(CHANGES, size)
    start = time.perf_counter()
    for offset, vector in enumerate(vectors):
        index.put([entry(size + offset, vector)])
    middle = time.perf_counter()
    for key in np.random.default_rng(0).choice(size, CHANGES, replace=False).tolist():
        index.remove([key])
    end = time.perf_counter()
    return [
        Row(f"Add one to {size:,}", (middle - start) / CHANGES, note=f"process peak {peak_megabytes():.0f} MB"),
        Row(f"Remove one of {size:,}", (end - middle) / CHANGES),
    ]


def searches(size: int) -> Iterator[Row]:
    import faiss

    index, peer, queries = filled(size), faiss.IndexFlatIP(LENGTH), descriptors(QUERIES, size)
    for _, vectors in batches(size):
        peer.add(vectors)
    depths, sites = (np.arange(size) % 997 / 4).astype(np.float32), (np.arange(size) % SITES).astype(np.uint8)

    def measure(name: str, wanted: dict[str, object] | None, keep: Callable[[], Mask] | None) -> Row:
        """Both sides work out the filter for each query. FAISS has no metadata, so NumPy does that from a column."""
        where = Filter.parse(wanted) if wanted else None

        def ours(query: Floats) -> list[int]:
            return [hit.key for hit in index.search(query, 10, where=where)]

        def theirs(query: Floats) -> Array:
            options = None
            if keep:
                bitmap = np.packbits(keep(), bitorder="little")
                options = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))
            keys: Array = peer.search(query[None], 10, params=options)[1][0]
            return keys

        recall = np.mean([len(set(ours(query)) & set(theirs(query))) / 10 for query in queries])
        mine, others = cycle(queries), cycle(queries)
        return compare(
            f"Top 10 of {size:,}, {name}",
            lambda: ours(next(mine)),
            "FAISS IndexFlatIP",
            lambda: theirs(next(others)),
            note=f"recall@10 {recall:.3f}",
            calls=QUERIES,
            rounds=max(3, min(50, 1_000_000 // size)),
        )

    yield measure("no filter", None, None)
    yield measure("a range keeps half", {"depth": {"lt": 125}}, lambda: depths < 125)
    yield measure("a value keeps a tenth", {"site": "site 3"}, lambda: sites == 3)


def run(data: Path) -> Iterator[Row]:
    for size in SIZES[1::2]:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            yield from process.submit(changes, size).result()
    for size in SIZES:
        yield from searches(size)
