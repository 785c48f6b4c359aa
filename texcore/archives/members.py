"""One file of an archive or a folder, and the checks that the readers of each share."""

import errno
import lzma
import os
import struct
import tarfile
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from texcore.errors import InputError
from texcore.limits import Limits

DAMAGE: tuple[type[Exception], ...] = (
    OSError, EOFError, ValueError, OverflowError, RuntimeError, IndexError,
    struct.error, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, ZstdError,
)  # fmt: skip
CHUNK = 1 << 20
LINK = "It is a link or a special file, and those are not followed."


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    size: int
    read: Callable[[], bytes]
    """In a compressed tar, only reading in the archive's order is quick."""
    fault: str | None = None
    name_is_guessed: bool = False
    """Its encoding is unknown."""

    def content(self) -> bytes:
        """`read`, unless there is a `fault`."""
        if self.fault:
            raise InputError("invalid_archive", self.fault)
        return self.read()


class Spool:
    """Bytes put aside in a nameless temporary file until they are needed."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(CHUNK)  # noqa: SIM115  (the owner calls `close`)
        self._lock = threading.Lock()

    def put(self, data: bytes) -> Callable[[], bytes]:
        with self._lock:
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
        return partial(self._get, start, len(data))

    def keep(self, member: Member) -> Member:
        """A copy that any thread may read, in any order."""
        try:
            return member if member.fault else replace(member, read=self.put(member.read()))
        except InputError as error:
            return replace(member, fault=error.detail)

    def _get(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)

    def close(self) -> None:
        self._file.close()


def check_totals(entries: int, size: int, limits: Limits) -> None:
    if entries > limits.max_archive_entries or size > limits.max_archive_bytes:
        limits.check("max_archive_entries", entries, f"The archive has {entries:,} or more entries", "Split it")
        limits.check("max_archive_bytes", size, f"The archive expands to {size:,} bytes or more", "Split it")


@contextmanager
def unpacking(what: str = "The archive") -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO):
            raise
        detail = f"{what} is damaged, cut short or packed in a rare way ({str(error)!a:.120}). Make the archive again."
        raise InputError("invalid_archive", detail) from error
