"""Connections, and the few things that SQLite and Postgres spell differently."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

from texcore.errors import InputError
from texcore_service.settings import Settings
from texcore_service.store.space import Reserve

MIN_SQLITE_VERSION = (3, 35)
"""The first with RETURNING."""

Row = sa.Row[*tuple[Any, ...]]
Select = sa.Select[*tuple[Any, ...]]


class Now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock, the one clock that all machines share."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: object, **__: object) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Now, "postgresql")
def _postgres_now(*_: object, **__: object) -> str:
    return "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that can be given an ON CONFLICT clause."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def chunks(values: Sequence[Any], size: int = 500) -> list[Sequence[Any]]:
    """Lists short enough for an IN clause."""
    return [values[start : start + size] for start in range(0, len(values), size)]


def open_engines(settings: Settings) -> tuple[sa.Engine, sa.Engine]:
    """One engine for lone reads, which need no transaction, and one for transactions."""
    url = sa.make_url(settings.database_url or sa.URL.create("sqlite", database=str(settings.data_dir / "texcore.db")))
    if url.get_backend_name() == "sqlite":
        _check_sqlite_version()
        folder = Path(url.database or "").parent
        folder.mkdir(parents=True, exist_ok=True)
        reserve = Reserve(folder)
        reserve.adjust()
        reader, writer = (
            sa.create_engine(url, connect_args={"timeout": 60, "isolation_level": None}, max_overflow=-1)
            for _ in range(2)
        )
        sa.event.listen(writer, "connect", _configure_sqlite)
        sa.event.listen(writer, "begin", lambda connection: reserve.adjust())
        # A transaction that starts by reading fails at once, without waiting, when it later needs to write.
        sa.event.listen(writer, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE"))
        return reader, writer
    # A server that vanishes without closing its connections is noticed in half a minute, not two hours.
    network = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
    reader, writer = (
        sa.create_engine(
            url.set(drivername="postgresql+psycopg"),
            isolation_level=level,
            pool_pre_ping=True,
            connect_args={**network, "application_name": "texcore"},
        )
        for level in ("AUTOCOMMIT", "READ COMMITTED")  # a statement that waited for a lock must see what its holder did
    )
    return reader, writer


def end_stalled_transactions(connection: sa.Connection, seconds: float) -> None:
    """Free the locks of a paused process. Postgres's own idle timeout misses one that is paused within a batch."""
    if connection.dialect.name == "postgresql":
        statement = """
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND usename = current_user AND application_name = 'texcore'
              AND backend_xid IS NOT NULL AND wait_event_type = 'Client'
              AND state_change < now() - make_interval(secs => :seconds)
        """
        connection.execute(sa.text(statement), {"seconds": seconds})


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < MIN_SQLITE_VERSION:
        raise InputError(
            "sqlite_too_old",
            f"texcore needs SQLite {'.'.join(map(str, MIN_SQLITE_VERSION))} or later, and this Python has "
            f"{sqlite3.sqlite_version}. Use a Python with a newer one, or set TEXCORE_DATABASE_URL to Postgres.",
        )


def _configure_sqlite(connection: Any, _: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
