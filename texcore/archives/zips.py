"""The files in a zip. Every size is checked against the limits before it is read."""

import bz2
import copy
import os
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO

from texcore.archives.members import CHUNK, LINK, Member, check_totals, unpacking
from texcore.archives.names import decoded
from texcore.errors import InputError
from texcore.limits import Limits

MIN_DIRECTORY_ENTRY_BYTES = 46
DIRECTORY_BYTES_PER_ENTRY = 400
DEFLATE64 = 9


def zip_members(file: IO[bytes], limits: Limits, encoding: str | None) -> Iterator[Member]:
    with unpacking():
        _check_directory(file, limits)
        archive = zipfile.ZipFile(file)
    infos = archive.infolist()
    check_totals(len(infos), sum(info.file_size for info in infos), limits)
    read = partial(_read_zipped, archive)
    for info in infos:
        name, guessed = _zip_name(info, encoding)
        if not name.endswith(("/", "\\")):
            fault = LINK if stat.S_ISLNK(info.external_attr >> 16) else None
            if info.flag_bits & 1:
                fault = "It is encrypted. Make the archive without a password."
            elif info.compress_type == DEFLATE64:
                fault = "It is packed with Deflate64, as Windows does past 2 GB. Make a tar, or use `texcore add`."
            yield Member(name, info.file_size, partial(read, info), fault, guessed)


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
    check_totals(max(entries, size // DIRECTORY_BYTES_PER_ENTRY if size > CHUNK else 0), 0, limits)
    if size // MIN_DIRECTORY_ENTRY_BYTES > limits.max_archive_entries:
        file.seek(start + end - size)  # old writers let the stated count wrap round at 65,536
        check_totals(file.read(size).count(b"PK\1\2"), 0, limits)


def _zip_name(info: zipfile.ZipInfo, encoding: str | None) -> tuple[str, bool]:
    """macOS and Linux write UTF-8 without flagging it, and Windows tools add it in an extra field."""
    if info.flag_bits & 0x800:
        return info.filename, False
    extra, name = info.extra, info.orig_filename.encode("cp437")
    while len(extra) >= 4:
        kind, length = struct.unpack_from("<HH", extra)
        if kind == 0x7075 and extra[5:9] == zlib.crc32(name).to_bytes(4, "little"):  # or it has been renamed since
            return decoded(extra[9 : 4 + length], None)
        extra = extra[4 + length :]
    return decoded(name, encoding)


def _read_zipped(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    """Never more than the stated size, though `zipfile` expands all the bzip2 or LZMA that it has read."""
    with unpacking("It"):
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
