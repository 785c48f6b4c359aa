"""Bringing the schema up to date, safely when many processes start at once."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
import structlog
from alembic import command
from alembic.config import Config

MIGRATION_LOCK = 0x7E8C0DE
PATIENCE_SECONDS = 60


def migrate(engine: sa.Engine) -> None:
    """Waits for a database that is still starting."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            with migrating(engine) as connection:
                command.upgrade(alembic_config(connection), "head")
            return
        except sa.exc.OperationalError as error:
            if time.monotonic() > deadline:
                raise
            structlog.get_logger().warning("waiting for the database", cause=str(error.orig))
            time.sleep(1)


@contextmanager
def migrating(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A transaction that no other migration runs beside. On SQLite, every transaction is one."""
    with engine.connect() as connection:
        connection.detach()
        if connection.dialect.name == "sqlite":
            # SQLite alters a table by copying and dropping it, and the drop would delete every row that refers to it.
            connection.connection.execute("PRAGMA foreign_keys = OFF")
        with connection.begin():
            if connection.dialect.name == "postgresql":
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            yield connection


def alembic_config(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "texcore_migrations:.")
    return config
