"""A model version's index, which is a disposable copy of its descriptor rows.

A small one lives in each process's memory. A large one is shared, in files or in pgvector, and a process holds only
the changes since the shared copy was last brought up to date.
"""

import sqlalchemy as sa

from texcore_service.store import Store
from texcore_service.store.indexes.files import IndexFiles
from texcore_service.store.indexes.pgvector import IndexTables
from texcore_service.store.tables import versions


def shared_kind(store: Store) -> type[IndexFiles | IndexTables]:
    with store.read() as connection:
        return IndexFiles if connection.dialect.name == "sqlite" else IndexTables


def drop_unused(store: Store) -> None:
    """Delete the shared indexes of the versions that are gone, or have lost their database."""
    kind = shared_kind(store)
    for name in kind.names(store):
        used = sa.exists().where(versions.c.job_id == name, versions.c.database_key.is_not(None))
        with store.read() as connection:
            is_used = connection.scalar(sa.select(used))
        if not is_used:
            kind.drop(store, name)
