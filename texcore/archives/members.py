"""The files in a zip or tar archive. Every size is checked against the limits before it is read."""

import bz2
import copy
import gzip
import lzma
import os
import stat
import struct
import tarfile
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any, cast

from texcore.errors import InputError
from texcore.limits import Limits
from texcore.stages import Progress

DAMAGE = (
    OSError, EOFError, ValueError, OverflowError, RuntimeError, IndexError,
    struct.error, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError,
)  # fmt: skip
DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
CHUNK = 1 << 20
LONGEST_HEADER = 1 << 20
SHORTEST_DIRECTORY_ENTRY = 46
DIRECTORY_BYTES_PER_ENTRY = 400
LINK = "It is a link or a special file, and those are not followed."


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    size: int
    read: Callable[[], bytes]
    """In a compressed tar, only reading in the archive's order is quick."""
    fault: str | None = None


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


def list_members(file: IO[bytes], limits: Limits, progress: Progress) -> Iterator[Member]:
    """Every file, in order. A limit or damage is raised on the way, so list them all before acting on any."""
    size = file.seek(0, os.SEEK_END)
    tar = _open_tar(file)
    if tar is None:
        yield from _zip_members(file, limits)
    else:
        yield from _tar_members(tar, limits, lambda: progress(min(1.0, file.tell() / size)))


def check_archive(file: IO[bytes], limits: Limits) -> None:
    """A quick look: refuse what is not a zip or tar, and a zip whose directory is past a limit. Rewinds the file."""
    next(list_members(file, limits, lambda share: None), None)
    file.seek(0)


def _check_totals(entries: int, size: int, limits: Limits) -> None:
    if entries > limits.max_archive_entries or size > limits.max_archive_bytes:
        limits.check("max_archive_entries", entries, f"The archive has {entries:,} or more entries", "Split it")
        limits.check("max_archive_bytes", size, f"The archive expands to {size:,} bytes or more", "Split it")


@contextmanager
def _unpacking(what: str = "The archive") -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        detail = f"{what} is damaged, cut short or packed in a rare way ({str(error)!a:.120}). Make the archive again."
        raise InputError("invalid_archive", detail) from error


def _zip_members(file: IO[bytes], limits: Limits) -> Iterator[Member]:
    with _unpacking():
        _check_directory(file, limits)
        archive = zipfile.ZipFile(file)
    infos = archive.infolist()
    _check_totals(len(infos), sum(info.file_size for info in infos), limits)
    read = partial(_read_zipped, archive)
    for info in infos:
        if not info.filename.endswith(("/", "\\")):
            fault = LINK if stat.S_ISLNK(info.external_attr >> 16) else None
            if info.flag_bits & 1:
                fault = "It is encrypted. Make the archive without a password."
            yield Member(_zip_name(info), info.file_size, partial(read, info), fault)


def _check_directory(file: IO[bytes], limits: Limits) -> None:
    """From the records at the end, since `zipfile` reads the whole directory as it opens."""
    start = file.seek(max(0, file.seek(0, os.SEEK_END) - (1 << 16) - 100))
    tail = file.read()
    end = tail.rfind(b"PK\5\6")
    if end < 0:
        raise InputError(
            "invalid_archive",
            "The file is not a zip or tar archive, or is cut short. Send a zip, or a tar that is plain or compressed "
            "with gzip, bzip2 or xz.",
        )
    entries, size = struct.unpack_from("<HI", tail, end + 10)
    if tail[end - 20 : end - 16] == b"PK\6\7" and (wide := tail.rfind(b"PK\6\6", 0, end)) >= 0:
        entries, size = struct.unpack_from("<QQ", tail, wide + 32)
        end = wide
    _check_totals(max(entries, size // DIRECTORY_BYTES_PER_ENTRY if size > CHUNK else 0), 0, limits)
    if size // SHORTEST_DIRECTORY_ENTRY > limits.max_archive_entries:
        file.seek(start + end - size)  # old writers let the stated count wrap round at 65,536
        _check_totals(file.read(size).count(b"PK\1\2"), 0, limits)


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS and Linux write UTF-8 without flagging it, and Windows tools add it in an extra field."""
    if info.flag_bits & 0x800:
        return info.filename
    extra, name = info.extra, info.orig_filename.encode("cp437")
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        name, extra = extra[9 : 4 + length] if kind == 0x7075 else name, extra[4 + length :]
    with suppress(UnicodeDecodeError):
        return name.decode()
    return info.filename


def _read_zipped(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    """Never more than the stated size, though `zipfile` expands all the bzip2 or LZMA that it has read."""
    with _unpacking("It"):
        if info.compress_type == zipfile.ZIP_BZIP2:
            packed = copy.copy(info)
            packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
            del packed.CRC  # bzip2 has checksums of its own
            with archive.open(packed) as member, bz2.open(member) as expanded:
                return expanded.read(info.file_size)
        with archive.open(info) as member:
            if info.compress_type == zipfile.ZIP_LZMA:
                return b"".join(iter(partial(member.read, 4096), b""))
            return member.read(info.file_size)


class _TarStream:
    """What `tarfile` reads headers from: it would load a long name or extended header of any size."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.tell = stream, stream.tell
        self.allowance = LONGEST_HEADER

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
            with _unpacking():
                if self.stream.seek(step) < step:
                    raise EOFError("it ends early")

    def member(self, start: int, size: int) -> bytes:
        with _unpacking():
            self.stream.seek(start)
            return self.stream.read(size)


def _open_tar(file: IO[bytes]) -> tarfile.TarFile | None:
    file.seek(0)
    start = file.read(6)
    file.seek(0)
    expand = next((opener for magic, opener in DECOMPRESSORS.items() if start.startswith(magic)), None)
    stream = cast(IO[bytes], _TarStream(expand(file) if expand else file))
    try:
        return tarfile.TarFile(fileobj=stream, encoding="utf-8", errors="backslashreplace")
    except DAMAGE:
        return None


def _tar_members(archive: Any, limits: Limits, tick: Callable[[], None]) -> Iterator[Member]:
    source: _TarStream = archive.fileobj
    entries = reached = 0
    while True:
        source.allowance = LONGEST_HEADER
        with _unpacking():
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
        _check_totals(entries, reached, limits)
        if not info.isdir():
            fault = None if info.isreg() and not info.issparse() else LINK
            yield Member(info.name, info.size, partial(source.member, info.offset_data, info.size), fault)
        source.skip_to(reached, tick)
