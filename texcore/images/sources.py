"""Keeping the faults of a disk or an object store apart from those of the picture that is read from it."""

import io
from collections.abc import Buffer
from typing import IO


class SourceFault(BaseException):
    """Carries the source's error, as its cause, past decoders that take any `Exception` for a damaged file."""


class Source(io.RawIOBase):
    """An open file with a position of its own."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size, self._position = file, file.seek(0, io.SEEK_END), 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Buffer) -> int:
        target = memoryview(buffer).cast("B")
        if self._position >= self._size:
            return 0
        try:
            self._file.seek(self._position)
            data = self._file.read(len(target))
        except Exception as error:
            raise SourceFault from error
        target[: len(data)] = data
        self._position += len(data)
        return len(data)
