"""Immutable files in a folder or an S3 bucket. Write a blob first, then commit the row that names it."""

import os
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO

from obstore.store import LocalStore, ObjectStore, S3Store

from texcore_service.settings import Settings

LEAST_PART_BYTES, MOST_PARTS = 5 << 20, 10_000
"""S3's bounds on an upload in parts."""
UNFINISHED_SECONDS = 3600
WRITERS = 16


class Blobs:
    """Keys lie under the installation's id, so collecting garbage never touches what another database names."""

    def __init__(self, settings: Settings, installation: str) -> None:
        url = settings.storage_url or (settings.data_dir / "blobs").resolve().as_uri()
        self._installation = installation
        self._part_bytes = max(LEAST_PART_BYTES, settings.max_upload_bytes // MOST_PARTS + 1)
        self._writers = ThreadPoolExecutor(WRITERS, "blobs")
        self._store: ObjectStore
        if url.startswith("file:"):
            self._store = LocalStore.from_url(url, mkdir=True)
        else:
            self._store = S3Store.from_url(
                url,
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

        def write(content: bytes | IO[bytes]) -> str:
            key = f"{folder}/{uuid.uuid4().hex}"
            self._store.put(key, content, chunk_size=self._part_bytes, max_concurrency=4)
            self._flush(key)
            return key

        keys = list((self._writers.map if len(contents) > 1 else map)(write, contents))
        for parent in (folder, self._installation, ""):
            self._flush(parent)
        return keys

    def get(self, key: str) -> bytes:
        return self._store.get(key).bytes().to_bytes()

    def stream(self, key: str) -> Iterator[bytes]:
        return map(bytes, self._store.get(key).stream(1 << 20))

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
        if isinstance(self._store, LocalStore):
            for path in Path(self._store.prefix or "", self._installation).glob("*/*#*"):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime < time.time() - UNFINISHED_SECONDS:
                        path.unlink()

    def _flush(self, key: str) -> None:
        """obstore's write to a folder is atomic, but may still be only in memory."""
        if isinstance(self._store, LocalStore) and os.name == "posix":
            descriptor = os.open(Path(self._store.prefix or "", key), os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
