"""Immutable files in a folder or an S3 bucket. Write a blob first, then commit the row that names it.

A key ends in the size and SHA-256 of its content, so whatever reads a blob checks it.
"""

import errno
import hashlib
import io
import os
import time
import uuid
from collections import deque
from collections.abc import Buffer, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO

import obstore
from cachetools.func import ttl_cache
from obstore.store import LocalStore, ObjectStore, S3Store

from texcore_service.errors import problem
from texcore_service.settings import Settings
from texcore_service.store.owners import Owner
from texcore_service.store.space import free_bytes

MIN_PART_BYTES, MAX_PARTS = 5 << 20, 10_000
"""S3's bounds on an upload in parts."""
MAX_HASHED_ON_OPEN_BYTES = 256 << 20
UNFINISHED_SECONDS = 3600
WRITERS = 16


class DamagedBlobError(Exception):
    """Not an `InputError`, which a method or an import may take for one unusable picture and pass over."""

    def __init__(self, key: str, fault: str, owner: Owner | None) -> None:
        title, remedy, _ = owner or Owner("an image or model that has been deleted", "train or start the job again")
        detail = f"The stored file of {title} {fault} (blob {key}). Restore it from a backup, or {remedy}."
        super().__init__(detail)
        self.owner, self.problem = owner, problem(500, "damaged_blob", detail)


def sha256_of(key: str) -> str:
    """Of a blob that has just been put."""
    return key.rpartition("-")[2]


class Blobs:
    """Keys lie under the installation's id, so collecting garbage never touches what another database names."""

    def __init__(self, settings: Settings, installation: str, owner_of: Callable[[str], Owner | None]) -> None:
        url = settings.storage_url or (settings.data_dir / "blobs").resolve().as_uri()
        self._installation, self._owner_of, self._min_free_bytes = installation, owner_of, settings.min_free_bytes
        self._check_now_and_then = ttl_cache(1024, ttl=60)(lambda key: deque(self.stream(key), maxlen=0))
        self._folder: Path | None = None
        self._part_bytes = max(MIN_PART_BYTES, settings.max_upload_bytes // MAX_PARTS + 1)
        self._writers = ThreadPoolExecutor(WRITERS, "blobs")
        self._store: ObjectStore
        if url.startswith("file:"):
            self._store = LocalStore.from_url(url, mkdir=True)
            self._folder = Path(self._store.prefix or "")
        else:
            self._store = S3Store.from_url(
                url,
                disable_bulk_delete=True,  # not every S3-compatible store has it
                client_options={
                    "allow_http": True,  # used only if AWS_ENDPOINT starts with http://
                    "connect_timeout": timedelta(seconds=3),
                    "read_timeout": timedelta(minutes=5),  # it also bounds the sending of one part
                    "timeout": timedelta(hours=12),
                },
                retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
            )

    def put(self, content: bytes | IO[bytes]) -> str:
        """Store durably under a new key."""
        return self.put_all([content])[0]

    def put_all(self, contents: Sequence[bytes | IO[bytes]]) -> list[str]:
        """They wait for the disk or the network side by side, and share a folder, which is then flushed once."""
        folder = f"{self._installation}/{uuid.uuid4().hex[:2]}"

        if self.is_short_of_space(sum(map(_size, contents))):
            raise OSError(errno.ENOSPC, "Too little free space for blobs")

        def write(content: bytes | IO[bytes]) -> str:
            key = f"{folder}/{uuid.uuid4().hex}-{_size(content)}-{_sha256(content)}"
            self._store.put(key, content, chunk_size=self._part_bytes, max_concurrency=4)
            self._flush(key)
            return key

        keys = list((self._writers.map if len(contents) > 1 else map)(write, contents))
        for parent in (folder, self._installation, ""):
            self._flush(parent)
        return keys

    def is_short_of_space(self, wanted: int = 0) -> bool:
        return self._folder is not None and free_bytes(self._folder) - wanted < self._min_free_bytes

    def get(self, key: str) -> bytes:
        with self._expecting(key):
            content = self._store.get(key).bytes().to_bytes()
        self._check(key, hashlib.sha256(content).hexdigest())
        return content

    def stream(self, key: str) -> Iterator[bytes]:
        """Damage shows only at the end, so act on nothing before then."""
        digest = hashlib.sha256()
        with self._expecting(key):
            for chunk in map(bytes, self._store.get(key).stream(1 << 20)):
                digest.update(chunk)
                yield chunk
        self._check(key, digest.hexdigest())

    def size(self, key: str) -> int:
        with self._expecting(key):
            size = self._store.head(key)["size"]
        if (stated := _stated(key)) and stated[0] != size:
            raise DamagedBlobError(key, f"has {size:,} bytes, not {stated[0]:,}", self._owner_of(key))
        return size

    def open(self, key: str) -> IO[bytes]:
        """For reading parts of a blob. One that is too large to hash first has only its size checked."""
        if (size := self.size(key)) <= MAX_HASHED_ON_OPEN_BYTES:
            self._check_now_and_then(key)
        return io.BufferedReader(_Reader(obstore.open_reader(self._store, key, buffer_size=64 << 10, size=size)))

    @contextmanager
    def _expecting(self, key: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise DamagedBlobError(key, "is missing", self._owner_of(key)) from None

    def _check(self, key: str, found: str) -> None:
        """A key from schema 0001 holds no hash, so its row's is used."""
        if stated := _stated(key):
            expected: str | None = stated[1]
        else:
            expected = owner.sha256 if (owner := self._owner_of(key)) else None
        if expected not in (found, None):
            raise DamagedBlobError(key, "does not match its SHA-256", self._owner_of(key))

    def delete(self, key: str) -> None:
        with suppress(FileNotFoundError):
            self._store.delete(key)

    def batches(self, older_than_seconds: float) -> Iterator[list[str]]:
        """Keys, a few hundred at a time."""
        limit = datetime.now(UTC) - timedelta(seconds=older_than_seconds)
        for batch in self._store.list(self._installation, chunk_size=500):
            yield [entry["path"] for entry in batch if entry["last_modified"] < limit]

    def delete_unfinished(self) -> None:
        """A process that is killed while writing to a folder leaves a file `KEY#1`, which listing hides."""
        if self._folder:
            for path in (self._folder / self._installation).glob("*/*#*"):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime < time.time() - UNFINISHED_SECONDS:
                        path.unlink()

    def _flush(self, key: str) -> None:
        """obstore's write to a folder is atomic, but may still be only in memory."""
        if self._folder and os.name == "posix":
            descriptor = os.open(self._folder / key, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


class _Reader(io.RawIOBase):
    """obstore's reader as a standard file."""

    def __init__(self, file: obstore.ReadableFile) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Buffer) -> int:
        target = memoryview(buffer).cast("B")
        content = self._file.read(len(target))
        target[: len(content)] = content
        return len(content)


def _stated(key: str) -> tuple[int, str] | None:
    _, *stated = key.split("-")
    return (int(stated[0]), stated[1]) if stated else None


def _size(content: bytes | IO[bytes]) -> int:
    return len(content) if isinstance(content, bytes) else content.seek(0, io.SEEK_END)


def _sha256(content: bytes | IO[bytes]) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    content.seek(0)
    digest: str = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
    content.seek(0)
    return digest
