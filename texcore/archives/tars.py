"""The files in a tar, plain or compressed. Every size is checked against the limits before it is read."""

import bz2
import gzip
import lzma
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, cast

from texcore.archives.members import CHUNK, DAMAGE, LINK, Member, check_totals, unpacking
from texcore.archives.names import decoded
from texcore.limits import Limits

DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
MAX_HEADER_BYTES = 1 << 20


class _TarStream:
    """What `tarfile` reads headers from: it would load a long name or extended header of any size."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.tell = stream, stream.tell
        self.allowance = MAX_HEADER_BYTES

    def read(self, size: int) -> bytes:
        self.allowance -= size
        if size < 0 or self.allowance < 0:
            raise ValueError("a header is too long")
        return self.stream.read(size)

    def seek(self, position: int) -> None:
        self.stream.seek(position)

    def skip_to(self, position: int, tick: Callable[[], None]) -> None:
        """In steps, since passing over a huge compressed member takes time."""
        for step in range(self.tell(), position, 16 * CHUNK):
            tick()
            with unpacking():
                if self.stream.seek(step) < step:
                    raise EOFError("it ends early")

    def member(self, start: int, size: int) -> bytes:
        with unpacking():
            self.stream.seek(start)
            return self.stream.read(size)


def open_tar(file: IO[bytes]) -> tarfile.TarFile | None:
    file.seek(0)
    start = file.read(6)
    file.seek(0)
    expand = next((opener for magic, opener in DECOMPRESSORS.items() if start.startswith(magic)), None)
    stream = cast(IO[bytes], _TarStream(expand(file) if expand else file))
    try:
        return tarfile.TarFile(fileobj=stream, encoding="utf-8", errors="surrogateescape")
    except DAMAGE:
        return None


def tar_members(archive: Any, limits: Limits, encoding: str | None, tick: Callable[[], None]) -> Iterator[Member]:
    source: _TarStream = archive.fileobj
    entries = reached = 0
    while True:
        source.allowance = MAX_HEADER_BYTES
        with unpacking():
            info = archive.next()
            archive.members.clear()
            if info is None:
                # `tarfile` takes a damaged header for the end, and leaves the checksum behind the end unread.
                if source.stream.read(CHUNK).strip(b"\0") or source.tell() % tarfile.BLOCKSIZE:
                    raise ValueError("a header cannot be read")
                return
            if info.size < 0 or archive.offset <= reached:
                raise ValueError("a size is below zero")
        entries, reached = entries + 1, archive.offset
        check_totals(entries, reached, limits)
        if not info.isdir():
            fault = None if info.isreg() and not info.issparse() else LINK
            stored = info.name.encode(errors="surrogateescape")
            name, guessed = decoded(stored, None if stored.decode(errors="replace") == info.name else encoding)
            yield Member(name, info.size, partial(source.member, info.offset_data, info.size), fault, guessed)
        source.skip_to(reached, tick)
