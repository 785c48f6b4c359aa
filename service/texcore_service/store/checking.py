"""Checking a whole store: every blob that a row names is read, and compared with its hash."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from texcore_service.store import Store, owners
from texcore_service.store.blobs import DamagedBlobError

READERS = 8


def check(store: Store) -> Iterator[str | None]:
    """For the database and then for each blob, what is wrong with it, or None. The service may be running."""
    with store.read() as connection:
        if connection.dialect.name == "sqlite":
            verdict = connection.scalar(sa.text("PRAGMA integrity_check(1)"))
            yield None if verdict == "ok" else f"The database is damaged ({verdict}). Restore it from a backup."
        named = sa.union(*(sa.select(column).where(column.is_not(None)) for column in owners.NAMING_COLUMNS))
        blobs = sorted(connection.scalars(named))

    def fault(blob: str) -> str | None:
        try:
            deque(store.blobs.stream(blob), maxlen=0)
        except DamagedBlobError as error:
            return error.problem.detail if error.owner else None  # without one, it has been deleted meanwhile
        return None

    with ThreadPoolExecutor(READERS) as pool:
        yield from pool.map(fault, blobs, buffersize=READERS)
