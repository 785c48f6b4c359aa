"""Searching pgvector's tables, together with the changes that have not reached them yet."""

import math
import struct
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from texcore.arrays import Floats
from texcore.region import Box
from texcore.retrieval.filters import Filter
from texcore.retrieval.index import BUDGET_DEPTH, Hit, Index
from texcore.retrieval.shard import Entry
from texcore_service.store import Store

TILES_PER_HIT = 4
"""How many of the nearest tiles are fetched at first, since a filter drops some, and a reference has several."""
MAX_FETCHED_TILES = 200_000
VECTORS_PER_HIDDEN_KEY = 10
"""Hidden keys travel with every query, so each counts as this many unsaved vectors."""

LABELS = """
    WITH RECURSIVE found (label) AS (
        SELECT min(label) FROM images WHERE database_key = %(key)s
        UNION ALL
        SELECT (SELECT min(label) FROM images WHERE database_key = %(key)s AND label > found.label)
        FROM found WHERE label IS NOT NULL
    )
    SELECT label FROM found WHERE label IS NOT NULL
"""


@dataclass(frozen=True)
class Layout:
    """The state of a version's tables."""

    prefix: str
    sequence: int = 0
    time: float = 0
    max_key: int = 0
    vectors: int = 0
    listed_vectors: int = 0
    """How many there were when the lists were made."""
    lists: int = 0
    probes: int = 0
    """How many lists a search for the best ten reads."""


class TableIndex:
    """The tables may move ahead of `layout` at any time. What has changed since it is taken from memory alone."""

    def __init__(self, store: Store, database_key: int, layout: Layout) -> None:
        self._store, self._database_key, self._layout = store, database_key, layout
        self._recent = Index()
        self._hidden: frozenset[int] = frozenset()
        self._changes, self._labels = 0, (-1, frozenset[str]())

    @property
    def nbytes(self) -> int:
        return self._recent.nbytes

    @property
    def unsaved(self) -> int:
        return self._recent.unsaved + VECTORS_PER_HIDDEN_KEY * len(self._hidden)

    def labels(self) -> frozenset[str]:
        if self._labels[0] != (changes := self._changes):
            with self._store.read() as connection:
                rows = connection.exec_driver_sql(LABELS, {"key": self._database_key})
                self._labels = changes, frozenset(rows.scalars())
        return self._labels[1]

    def put(self, entries: Sequence[Entry]) -> None:
        self._recent.put(entries)
        self._hide(entry.key for entry in entries)

    def remove(self, keys: Iterable[int]) -> None:
        self._hide(gone := list(keys))
        self._recent.remove(gone)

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
        query = query if weights is None else np.dot(weights, query)
        with self._store.write() as connection:
            saved = nearest(connection, self._layout, query, top_k, where, [*self._hidden, *exclude])
        hits = {hit.key: hit for hit in (*saved, *self._recent.search(query, top_k, where=where, exclude=exclude))}
        ranked = sorted(hits.values(), key=lambda hit: (-hit.score, hit.key))[:top_k]
        return [hit for hit in ranked if min_score is None or hit.score >= min_score]

    def _hide(self, keys: Iterable[int]) -> None:
        self._hidden |= {key for key in keys if key <= self._layout.max_key}
        self._changes += 1


def nearest(
    connection: sa.Connection, layout: Layout, query: Floats, top_k: int, where: Filter | None, hidden: list[int]
) -> list[Hit]:
    """Fetch ever more of the nearest tiles, from ever more lists, until enough references pass; at last, read all.

    The connection must be in a transaction.
    """
    tiles, distance = f"{layout.prefix}_tiles", "embedding <#> CAST(%(query)s AS vector)"
    values = {"query": str(np.float32(query).tolist()), "top_k": top_k, "max_key": layout.max_key, "hidden": hidden}
    passing = _passing(layout.prefix, where, values)

    def best(source: str, condition: str) -> list[Hit]:
        statement = f"""
            SELECT * FROM (
                SELECT DISTINCT ON (key) key, distance, box FROM ({source}) AS fetched
                WHERE key <= %(max_key)s AND key <> ALL(CAST(%(hidden)s AS bigint[])) ORDER BY key, distance, tile
            ) AS best WHERE {condition} ORDER BY distance, key LIMIT %(top_k)s
        """
        rows = connection.exec_driver_sql(statement, values)
        return [Hit(key, -apart, Box(*struct.unpack("<4i", box))) for key, apart, box in rows]

    source, wanted = f"SELECT key, tile, box, {distance} AS distance FROM {tiles}", max(top_k, BUDGET_DEPTH)
    depth = TILES_PER_HIT * wanted
    reach = depth if where else wanted  # under a filter, the hits may lie anywhere among the fetched tiles
    probes = math.ceil(layout.probes * math.sqrt(reach / BUDGET_DEPTH))
    while depth <= MAX_FETCHED_TILES and 2 * probes <= layout.lists:
        connection.exec_driver_sql(f"SET LOCAL ivfflat.probes = {probes}; SET LOCAL enable_seqscan = off; {_PLANNING}")
        condition = f"EXISTS ({passing} AND e.key = best.key OFFSET 0)" if where else "true"
        if len(hits := best(f"{source} ORDER BY distance LIMIT {depth}", condition)) == top_k:
            return hits
        factor = math.ceil(2 * top_k / max(len(hits), top_k / 4))
        depth, probes = factor * depth, factor * probes
    connection.exec_driver_sql(f"SET LOCAL enable_seqscan = on; {_PLANNING}")
    return best(f"{source} WHERE key IN ({passing})" if where else source, "true")


_PLANNING = "SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_custom_plan"
"""Compiling takes longer than a search, and a plan for any values can be far slower than one for these."""


def _passing(prefix: str, where: Filter | None, values: dict[str, Any]) -> str:
    """A query for the keys that a filter keeps. Its parameters are added to `values`.

    A term is in a span if an odd number of the spans' edges are at or below it.
    """
    tests = ["true"]
    for number, (spans, on_label, negated) in enumerate(where.conditions if where else ()):
        values[f"edges{number}"] = spans.as_list()
        inside = f"mod(width_bucket({'e.label' if on_label else 'term'}, CAST(%(edges{number})s AS bytea[])), 2) = 1"
        found = inside if on_label else f"EXISTS (SELECT FROM unnest(d.terms) AS term WHERE {inside})"
        tests.append(f"NOT {found}" if negated else found)
    return (
        f"SELECT e.key FROM {prefix}_entries e JOIN {prefix}_documents d USING (document) WHERE {' AND '.join(tests)}"
    )
