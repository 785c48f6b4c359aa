"""The files in an archive of either kind."""

import os
from collections.abc import Iterator
from typing import IO

from texcore.archives.members import Member
from texcore.archives.tars import open_tar, tar_members
from texcore.archives.zips import zip_members
from texcore.limits import Limits
from texcore.stages import Progress, no_progress


def list_members(file: IO[bytes], limits: Limits, progress: Progress, encoding: str | None = None) -> Iterator[Member]:
    """Every file, in order. A limit or damage is raised on the way, so list them all before acting on any."""
    size = file.seek(0, os.SEEK_END)
    tar = open_tar(file)
    if tar is None:
        yield from zip_members(file, limits, encoding)
    else:
        yield from tar_members(tar, limits, encoding, lambda: progress(min(1.0, file.tell() / size)))


def check_archive(file: IO[bytes], limits: Limits) -> None:
    """A quick look: refuse what is not a zip or tar, and a zip whose directory is past a limit. Rewinds the file."""
    next(list_members(file, limits, no_progress), None)
    file.seek(0)
