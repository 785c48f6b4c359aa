"""The shared index at scale, on synthetic descriptors: mapped files beside FAISS, and pgvector."""

import math
import multiprocessing
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import sqlalchemy as sa

from benchmarks.harness import Row, best_times, compare
from benchmarks.search import BOX, LENGTH, SITES, batches, descriptors
from tests.support.servers import Postgres
from texcore.arrays import Array, Floats
from texcore.retrieval.filters import Filter
from texcore_service.settings import Settings
from texcore_service.store import Store, databases, sql, tables, versions
from texcore_service.store import descriptors as descriptor_rows
from texcore_service.store.indexes import shared_kind
from texcore_service.store.indexes.live import LiveIndex

MAPPED_VECTORS = int(os.environ.get("MAPPED_VECTORS", "10000000"))
POSTGRES_VECTORS = int(os.environ.get("POSTGRES_VECTORS", "1000000"))
TILES = 10
"""Per reference in the mapped index. On Postgres each has one."""
QUERIES = 100
FILTERS = {"no filter": None, "a value keeps a tenth": {"site": "site 3"}}


def new_version(store: Store) -> sql.Row:
    """A database and a version `stock`, both empty, and with no model behind them."""
    with store.write() as connection:
        place = {"database_key": databases.create(connection, "stock").key, "job_id": uuid.uuid4().hex}
        columns = {"name": "stock", "number": 1, "blob": "", "record": {}, "behind": False, "created_at": 0}
        connection.execute(sa.insert(tables.versions).values(**place, **columns))
    return current(store)


def current(store: Store) -> sql.Row:
    with store.read() as connection:
        return versions.get(connection, "stock")


def add(store: Store, first: int, vectors: Floats) -> None:
    """References of (references, tiles, D) vectors. Their ids count from `first`, and their keys from one more."""
    version, keys = current(store), range(first + 1, first + 1 + len(vectors))
    same = {"blob": "", "sha256": "", "layer": {}, "width": 1, "height": 1, "bbox": [], "pixels": 1, "created_at": 0}
    rows = [
        {
            "key": key,
            "id": f"{n}",
            "picture": f"{n}",
            "label": f"class {n % 50}",
            "metadata": {"site": f"site {n % SITES}"},
        }
        for n, key in enumerate(keys, first)
    ]
    boxes = BOX + np.arange(vectors.shape[1])[:, None]
    with store.write() as connection:
        sequence = databases.advance(connection, version.database_key)
        connection.execute(sa.insert(tables.images).values(database_key=version.database_key, **same), rows)
        tiles = {key: (own, boxes) for key, own in zip(keys, vectors, strict=True)}
        descriptor_rows.insert(connection, version.key, sequence, tiles)


def built(settings: Settings, size: int, tiles: int) -> tuple[Store, Row]:
    store = Store(settings)
    new_version(store)
    for start, vectors in batches(size):
        add(store, start // tiles, vectors.reshape(-1, tiles, vectors.shape[1]))
    with store.write() as connection:
        connection.exec_driver_sql("ANALYZE")
    start = time.perf_counter()
    shared_kind(store)(store, current(store)).update(current(store).sequence)
    return store, Row(f"Build the shared index of {size:,}", time.perf_counter() - start)


def true_keys(size: int, tiles: int, queries: Floats) -> dict[str, Array]:
    """By filter, each query's ten best references."""
    best = np.concatenate([(v @ queries.T).reshape(-1, tiles, len(queries)).max(axis=1) for _, v in batches(size)]).T
    passing = np.arange(3, best.shape[1], SITES)
    found = np.argpartition(-best, 10)[:, :10], passing[np.argpartition(-best[:, passing], 10)[:, :10]]
    return {name: numbers + 1 for name, numbers in zip(FILTERS, found, strict=True)}


def recall(search: Callable[[Floats], Iterable[int]], queries: Floats, truths: Array) -> float:
    return float(
        np.mean([len({*search(q)} & {*truth.tolist()}) / 10 for q, truth in zip(queries, truths, strict=True)])
    )


def searcher(store: Store, wanted: dict[str, str] | None) -> Callable[[Floats], list[int]]:
    index, where = LiveIndex(store, current(store)).at(current(store)), wanted and Filter.parse(wanted)
    return lambda query: [hit.key for hit in index.search(query, 10, where=where or None)]


def in_turn(search: Callable[[Floats], object], queries: Floats) -> Callable[[], object]:
    turns = cycle(queries)
    return lambda: search(next(turns))


def second_process(settings: Settings) -> tuple[float, int]:
    """Seconds from opening the store to the first answer, and the private bytes that the index adds."""
    process, queries = psutil.Process(), descriptors(QUERIES, 1)
    private, start = lambda: (memory := process.memory_info()).rss - memory.shared, time.perf_counter()
    before, search = private(), searcher(Store(settings), None)
    search(queries[0])
    seconds = time.perf_counter() - start
    for query in queries:
        search(query)
    return seconds, private() - before


def mapped(folder: Path, size: int) -> Iterator[Row]:
    import faiss

    settings, queries = Settings(data_dir=folder), descriptors(QUERIES, 1)
    store, row = built(settings, size, TILES)
    yield row
    truths, file_bytes = true_keys(size, TILES, queries), sum(p.stat().st_size for p in folder.rglob("*.npy"))
    searchers = {name: searcher(store, wanted) for name, wanted in FILTERS.items()}
    notes = {name: f"recall@10 {recall(searchers[name], queries, truths[name]):.3f}" for name in FILTERS}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        seconds, added = process.submit(second_process, settings).result()
    note = f"adds {added / 1e6:.0f} MB to an index of {file_bytes / 1e6:,.0f} MB"
    yield Row("A second process's first query", seconds, note=note)

    def beside(name: str, peer: faiss.Index) -> Row:
        def theirs(query: Floats) -> Array:
            keys: Array = peer.search(query[None], 10)[1][0] // TILES + 1
            return keys

        note = notes["no filter"]
        if (ivf := faiss.try_extract_index_ivf(peer)) is not None:
            while (reached := recall(theirs, queries, truths["no filter"])) < 0.99 and ivf.nprobe < ivf.nlist:
                ivf.nprobe += 1 + ivf.nprobe // 4
            note += f"; the peer's {reached:.3f}"
        ours = in_turn(searchers["no filter"], queries)
        return compare(f"Top 10 of {size:,}", ours, name, in_turn(theirs, queries), note=note, rounds=3, calls=10)

    lists = math.isqrt(size)
    for recipe in ("Flat", f"IVF{lists},Flat", f"IVF{lists},SQ8,RFlat"):
        peer = faiss.index_factory(LENGTH, recipe, faiss.METRIC_INNER_PRODUCT)
        peer.train(descriptors(40 * lists, 2))
        if isinstance(peer, faiss.IndexRefine):
            peer.k_factor = 3
        for start in range(0, size, 100_000):
            peer.add(np.concatenate([descriptors(1000, at) for at in range(start, min(size, start + 100_000), 1000)]))
        yield beside(f"FAISS {recipe}", peer)
        del peer
    name = "a value keeps a tenth"
    yield Row(
        f"Top 10 of {size:,}, {name}", best_times(in_turn(searchers[name], queries), calls=20)[0], note=notes[name]
    )


def in_postgres(folder: Path, size: int) -> Iterator[Row]:
    with Postgres(folder, "-c", "shared_buffers=1GB", "-c", "max_wal_size=8GB") as server:
        store, row = built(Settings(data_dir=folder, database_url=server.create("texcore")), size, 1)
        yield Row(f"{row.case} in pgvector", row.seconds)
        queries = descriptors(QUERIES, 1)
        for (name, wanted), truths in zip(FILTERS.items(), true_keys(size, 1, queries).values(), strict=True):
            note = f"recall@10 {recall(search := searcher(store, wanted), queries, truths):.3f}"
            seconds = best_times(in_turn(search, queries), rounds=3, calls=20)[0]
            yield Row(f"pgvector, top 10 of {size:,}, {name}", seconds, note=note)
        seconds = best_times(in_turn(searcher(store, {"site": "none"}), queries), rounds=1)[0]
        yield Row(f"pgvector, top 10 of {size:,}, a value keeps nothing", seconds)
        store.close()


def run(data: Path) -> Iterator[Row]:
    """The environment variables `MAPPED_VECTORS` and `POSTGRES_VECTORS` set other multiples of 1,000; 0 skips."""
    for measure, size in ((mapped, MAPPED_VECTORS), (in_postgres, POSTGRES_VECTORS)):
        with tempfile.TemporaryDirectory() as folder:
            yield from measure(Path(folder), size) if size else ()
