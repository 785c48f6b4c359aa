"""A full disk: telling it from other faults, and keeping the room that deleting needs."""

import errno
import random
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa
from obstore.exceptions import BaseError

from texcore_service.errors import problem

RESERVE_BYTES = 16 << 20
POSTGRES_DISK_FULL = "53100"
STORE_FULL_WORDS = ("StorageFull", "QuotaExceeded", "No space left", "quota exceeded", "Insufficient Storage")
"""obstore gives the file system's or the server's error only as text."""

FULL = problem(
    507,
    "storage_full",
    "The service's disk is full. Delete databases, models or jobs that you no longer need, or give it more space.",
)


def is_full(error: BaseException) -> bool:
    match error:
        case OSError():
            return error.errno in (errno.ENOSPC, errno.EDQUOT)
        case sa.exc.DBAPIError(orig=sqlite3.Error() as cause):
            return cause.sqlite_errorcode == sqlite3.SQLITE_FULL
        case sa.exc.DBAPIError():
            return getattr(error.orig, "sqlstate", None) == POSTGRES_DISK_FULL
        case BaseError():
            return any(word in str(error) for word in STORE_FULL_WORDS)
    return False


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(folder).free


class Reserve:
    """A file beside an SQLite database. It is given up when the disk is full, since even a delete must be written."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / "reserved-space"

    def adjust(self) -> None:
        free = free_bytes(self._folder)
        if free < RESERVE_BYTES:
            self._path.unlink(missing_ok=True)
        elif free > 3 * RESERVE_BYTES and not self._path.exists():
            with suppress(OSError):
                self._path.write_bytes(random.randbytes(RESERVE_BYTES))  # zeros take no room on a compressing disk
