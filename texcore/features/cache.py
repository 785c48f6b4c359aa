"""Features kept on disk under a hash of what they were computed from. Processes may share the folder."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
from safetensors import SafetensorError

from texcore.arrays import Array, Arrays, pack, unpack

DEFAULT_MAX_BYTES = 2 << 30
PRUNINGS_PER_FILL = 10
"""The folder is measured each time that this process has written this fraction of the limit, and at its first write."""


def content_key(*parts: Array | str | float | None) -> str:
    """A hash of arrays, with their types and shapes, and of plain values."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr((part.dtype.str, part.shape)).encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()


class FeatureCache:
    """Drops the least recently used entries to stay near `max_bytes`. With no folder it keeps nothing."""

    def __init__(self, folder: str | os.PathLike[str] | None = None, max_bytes: int = DEFAULT_MAX_BYTES) -> None:
        self._folder = Path(folder) if folder and max_bytes else None
        self._max_bytes, self._room = max_bytes, 0

    def get(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        """The entry, computed and kept if it is missing or damaged. The key must cover all that `compute` reads."""
        if self._folder is None:
            return compute()
        path = self._folder / key[:2] / key[2:]
        with suppress(OSError, SafetensorError):
            data = memoryview(path.read_bytes())
            if hashlib.sha256(data[32:]).digest() == data[:32]:
                os.utime(path)
                return unpack(bytes(data[32:]))
        arrays = compute()
        with suppress(OSError):  # A full or read-only disk costs only the time to compute it again.
            self._write(self._folder, path, pack(arrays))
        return arrays

    def _write(self, folder: Path, path: Path, data: bytes) -> None:
        allowance = self._max_bytes // PRUNINGS_PER_FILL
        if len(data) > allowance:
            return
        self._room -= len(data)
        if self._room < 0:
            self._room = allowance - len(data)
            _prune(folder, self._max_bytes - allowance)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(data).digest() + data)
        Path(file.name).replace(path)


NO_CACHE = FeatureCache()


def _prune(folder: Path, max_bytes: int) -> None:
    entries = []
    for path in folder.glob("??/*"):
        with suppress(FileNotFoundError):
            status = path.stat()
            entries.append((status.st_mtime, status.st_size, path))
    for _, size, path in sorted(entries, reverse=True):
        max_bytes -= size
        if max_bytes < 0:
            path.unlink(missing_ok=True)
