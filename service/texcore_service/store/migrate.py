"""Bringing the schema up to date, safely when many processes start at once."""

import time

import sqlalchemy as sa
import structlog
from alembic import command
from alembic.config import Config

MIGRATION_LOCK = 0x7E8C0DE
PATIENCE_SECONDS = 60


def migrate(engine: sa.Engine) -> None:
    """Waits for a database that is still starting. On SQLite the transaction is itself the lock."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            with engine.begin() as connection:
                if connection.dialect.name == "postgresql":
                    connection.execute(sa.text("SET LOCAL idle_in_transaction_session_timeout = 0"))
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
                command.upgrade(alembic_config(connection), "head")
            return
        except sa.exc.OperationalError as error:
            if time.monotonic() > deadline:
                raise
            structlog.get_logger().warning("waiting for the database", cause=str(error.orig))
            time.sleep(1)


def alembic_config(connection: sa.Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "texcore_migrations:.")
    return config
