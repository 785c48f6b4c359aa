"""Everything that is kept: rows in SQL, and the blobs that they name."""

import math
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager

import sqlalchemy as sa
import structlog
from obstore.exceptions import GenericError, PermissionDeniedError, UnauthenticatedError

from texcore_service.settings import Settings
from texcore_service.store.blobs import Blobs
from texcore_service.store.migrate import migrate
from texcore_service.store.owners import Owner, owner_of
from texcore_service.store.space import is_full
from texcore_service.store.sql import open_engines, upsert
from texcore_service.store.tables import facts

Transaction = Callable[[], AbstractContextManager[sa.Connection]]

OUTAGES = (
    *(sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError, sa.exc.TimeoutError),
    *(GenericError, PermissionDeniedError, UnauthenticatedError),
)
"""Faults of the database or the object store that pass, or that its operator mends: the work can be tried again."""


def log_outage(error: Exception) -> None:
    structlog.get_logger().warning(
        "the disk is full" if is_full(error) else "the store cannot be reached", cause=str(error)[:500]
    )


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.full_at = -math.inf
        """When this process last refused a request for lack of space, on the monotonic clock."""
        self._reader, self._writer = open_engines(settings)
        migrate(self._writer)
        self.installation = self.fact("installation", uuid.uuid4().hex[:12])
        self.blobs = Blobs(settings, self.installation, self._owner_of)

    def read(self) -> sa.Connection:
        """A connection on which each statement sees what has been committed."""
        return self._reader.connect()

    def write(self) -> AbstractContextManager[sa.Connection]:
        """One transaction. Lock a job before its tasks, and both before a database."""
        return self._writer.begin()

    def fact(self, name: str, proposal: str) -> str:
        """A value that the first process to ask decides for all."""
        with self.write() as connection:
            connection.execute(upsert(connection, facts).values(name=name, value=proposal).on_conflict_do_nothing())
            return str(connection.scalar(sa.select(facts.c.value).where(facts.c.name == name)))

    def _owner_of(self, blob: str) -> Owner | None:
        with self.read() as connection:
            return owner_of(connection, blob)

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()
