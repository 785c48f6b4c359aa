"""The shared index on Postgres: three tables per version, and pgvector's IVFFlat index.

They are made when they are first needed and not by a migration, since a server need not have the extension.
"""

import json
import math
import struct
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace

import numpy as np
import sqlalchemy as sa

from texcore.retrieval.clustering import CALIBRATION_QUERIES, min_effort
from texcore.retrieval.filters import label_term, metadata_terms
from texcore.retrieval.index import BUDGET_DEPTH, Hit
from texcore_service.store import Store, descriptors
from texcore_service.store.indexes.pgvector_search import Layout, TableIndex, nearest
from texcore_service.store.indexes.shared import Stamp
from texcore_service.store.sql import Row, upsert
from texcore_service.store.tables import facts

FACT = "index/"
MAX_LISTS = 1800
"""As many as pgvector can cluster in `BUILD_MEMORY`."""
BUILD_MEMORY = "1GB"
REBUILD_GROWTH = 3
"""The lists are made again when the vectors are this many times as many as they were made for."""

TABLES = """
    CREATE EXTENSION IF NOT EXISTS vector;
    CREATE TABLE {0}_documents (document uuid PRIMARY KEY, terms bytea[] NOT NULL);
    CREATE TABLE {0}_entries (key bigint PRIMARY KEY, label bytea NOT NULL, document uuid NOT NULL);
    CREATE TABLE {0}_tiles (key bigint NOT NULL, tile integer NOT NULL, box bytea NOT NULL, embedding vector({1}));
    CREATE INDEX ON {0}_tiles (key)
"""


class IndexTables:
    def __init__(self, store: Store, version: Row) -> None:
        self._store, self._version, self._prefix = store, version, _prefix(version.job_id)

    @staticmethod
    def names(store: Store) -> list[str]:
        with store.read() as connection:
            found = connection.scalars(sa.select(facts.c.name).where(facts.c.name.startswith(FACT)))
            return [name.removeprefix(FACT) for name in found]

    @staticmethod
    def drop(store: Store, name: str) -> None:
        with _turn(store, name) as connection:
            tables = (f"{_prefix(name)}_{table}" for table in ("tiles", "entries", "documents"))
            connection.exec_driver_sql(f"DROP TABLE IF EXISTS {', '.join(tables)}")
            connection.execute(sa.delete(facts).where(facts.c.name == FACT + name))

    def open(self) -> tuple[TableIndex, Stamp] | None:
        with self._store.read() as connection:
            layout = self._layout(connection)
        if layout is None:
            return None
        return TableIndex(self._store, self._version.database_key, layout), Stamp(layout.sequence, layout.time)

    def update(self, sequence: int) -> None:
        """Searches go on meanwhile, and see none of it until it commits."""
        with _turn(self._store, self._version.job_id) as connection:
            old, now = self._layout(connection), Stamp.now(self._store, self._version.database_key)
            if old and old.sequence >= sequence:
                return
            layout = self._copy_changes(connection, old, now)
            if layout.lists == 0 or layout.vectors > REBUILD_GROWTH * layout.listed_vectors:
                layout = self._build_lists(connection, layout)
            self._save(connection, layout)
        if old is None or layout.listed_vectors != old.listed_vectors:
            with _turn(self._store, self._version.job_id) as connection:
                if current := self._layout(connection):
                    self._save(connection, replace(current, probes=_calibrated_probes(connection, current)))

    def _layout(self, connection: sa.Connection) -> Layout | None:
        text = connection.scalar(sa.select(facts.c.value).where(facts.c.name == FACT + self._version.job_id))
        return Layout(**json.loads(text)) if text else None

    def _save(self, connection: sa.Connection, layout: Layout) -> None:
        value = {"value": json.dumps(asdict(layout))}
        statement = upsert(connection, facts).values(name=FACT + self._version.job_id, **value)
        connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=value))

    def _copy_changes(self, connection: sa.Connection, old: Layout | None, now: Stamp) -> Layout:
        prefix, version, run = self._prefix, self._version, connection.exec_driver_sql
        if old is None:
            sql = "SELECT 4 * length(vectors) / length(boxes) FROM descriptors WHERE version_key = %s AND boxes <> ''"
            run(TABLES.format(prefix, run(f"{sql} LIMIT 1", (version.key,)).scalar_one()))
        elif Stamp(old.sequence, old.time).is_stale:
            sql = "SELECT FROM descriptors WHERE version_key = %s AND image_key = key"
            gone = run(f"SELECT key FROM {prefix}_entries WHERE NOT EXISTS ({sql})", (version.key,)).scalars().all()
            _delete(connection, prefix, gone)
        else:
            _delete(connection, prefix, descriptors.removed_since(connection, version.database_key, old.sequence))
        max_key = old.max_key if old else 0
        for rows in descriptors.pages(self._store, version.key, old.sequence if old else 0):
            _delete(connection, prefix, [row.image_key for row in rows if row.image_key <= max_key])
            _copy(connection, prefix, rows)
            max_key = max([max_key, *(row.image_key for row in rows)])
        unused = f"NOT EXISTS (SELECT FROM {prefix}_entries e WHERE e.document = d.document)"
        run(f"ANALYZE {prefix}_documents, {prefix}_entries, {prefix}_tiles (key)")
        run(f"DELETE FROM {prefix}_documents d WHERE {unused}")
        vectors = run(f"SELECT count(*) FROM {prefix}_tiles").scalar_one()
        return replace(old or Layout(prefix), sequence=now.sequence, time=now.time, max_key=max_key, vectors=vectors)

    def _build_lists(self, connection: sa.Connection, layout: Layout) -> Layout:
        """The old index is dropped last, as that keeps searches out until the commit."""
        prefix, lists = self._prefix, min(MAX_LISTS, math.isqrt(layout.vectors) or 1)
        connection.exec_driver_sql(f"""
            SET LOCAL maintenance_work_mem = '{BUILD_MEMORY}';
            CREATE INDEX {prefix}_new ON {prefix}_tiles USING ivfflat (embedding vector_ip_ops) WITH (lists = {lists});
            DROP INDEX IF EXISTS {prefix}_lists;
            ALTER INDEX {prefix}_new RENAME TO {prefix}_lists
        """)
        return replace(layout, lists=lists, probes=lists, listed_vectors=layout.vectors)


def _prefix(name: str) -> str:
    return f"index_{uuid.UUID(name).hex}"


@contextmanager
def _turn(store: Store, name: str) -> Iterator[sa.Connection]:
    with store.write() as connection:
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", (_prefix(name),))
        yield connection


def _delete(connection: sa.Connection, prefix: str, keys: Sequence[int]) -> None:
    for table in ("entries", "tiles") if keys else ():
        connection.exec_driver_sql(f"DELETE FROM {prefix}_{table} WHERE key = ANY(%(keys)s)", {"keys": list(keys)})


def _copy(connection: sa.Connection, prefix: str, rows: Sequence[descriptors.Described]) -> None:
    def copy(table: str, types: Sequence[str], values: Iterable[Sequence[object]]) -> None:
        with connection.connection.cursor().copy(f"COPY {prefix}_{table} FROM STDIN (FORMAT BINARY)") as stream:
            stream.set_types(types)
            for row in values:
                stream.write_row(row)

    distinct = {id(row.metadata): row.metadata for row in rows}
    documents = {identity: uuid.uuid7() for identity in distinct}
    copy("documents", ("uuid", "bytea[]"), ((documents[n], metadata_terms(own)) for n, own in distinct.items()))
    entries = ((row.image_key, label_term(row.label), documents[id(row.metadata)]) for row in rows)
    copy("entries", ("int8", "bytea", "uuid"), entries)
    tiles = (
        # pgvector's binary form is a length, two spare bytes, and big-endian floats.
        (row.image_key, tile, box.tobytes(), struct.pack(">HH", len(vector), 0) + vector.astype(">f4").tobytes())
        for row in rows
        for tile, (vector, box) in enumerate(zip(*descriptors.tiles_of(row), strict=True))
    )
    copy("tiles", ("int8", "int4", "bytea", "bytea"), tiles)


def _calibrated_probes(connection: sa.Connection, layout: Layout) -> int:
    """An eighth of the lists stands in for all of them, unless the recall is still rising near that."""
    statement = f"SELECT key, CAST(embedding AS real[]) FROM {layout.prefix}_tiles ORDER BY random() LIMIT %s"
    sample = connection.exec_driver_sql(statement, (CALIBRATION_QUERIES,)).all()

    def search(probes: int) -> list[list[Hit]]:
        trial = replace(layout, probes=probes)
        return [nearest(connection, trial, np.array(vector), BUDGET_DEPTH, None, [key]) for key, vector in sample]

    probes = min_effort(search, 1, max(1, layout.lists // 8))
    return probes if 16 * probes <= layout.lists else min_effort(search, probes, layout.lists)
