"""A folder, an archive or one image, as the files of an archive."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from texcore.archives.listing import list_members
from texcore.archives.members import Member
from texcore.archives.names import Role, Skipped, role_of, stem_of
from texcore.errors import InputError
from texcore.limits import Limits
from texcore.stages import no_progress


def members_of(path: Path, files: ExitStack, limits: Limits, skipped: list[Skipped]) -> Iterator[Member]:
    """A folder's files are named from its own name down, as by `tar`. Unreadable folders go in `skipped`."""
    if path.is_dir():
        return _walk(path, Path(os.path.abspath(path)).name.lstrip("."), frozenset(), skipped)  # noqa: PTH100
    if role_of(path.name) is Role.IMAGE and path.is_file():
        stems = (stem_of(path.name), path.name.casefold())
        beside = (other for other in path.parent.iterdir() if stem_of(other.name) in stems)
        companions = [other for other in beside if role_of(other.name) in (Role.MASK, Role.ANNOTATION)]
        return (_member(file, file.name) for file in [path, *companions])
    return list_members(files.enter_context(path.open("rb")), limits, no_progress)


def _walk(folder: Path, name: str, above: frozenset[Path], skipped: list[Skipped]) -> Iterator[Member]:
    """Links are followed, except in a circle. A hidden folder counts as one file."""
    real = folder.resolve()
    if real in above:
        return
    for path in sorted(folder.iterdir()):
        inner = f"{name}/{path.name}"
        try:
            if path.is_dir() and role_of(path.name) is not Role.LITTER:
                yield from _walk(path, inner, above | {real}, skipped)
            else:
                yield _member(path, inner)
        except OSError as error:
            skipped.append(Skipped(_shown(inner), _unreadable(error)))


def _member(path: Path, name: str) -> Member:
    name = _shown(name)
    if not path.is_file():
        return Member(name, 0, bytes, "It is a broken link or a special file.")
    return Member(name, path.stat().st_size, partial(_read, str(path)))


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError("unreadable_file", _unreadable(error)) from error


def _shown(name: str) -> str:
    """Bytes that are not UTF-8 are escaped, as when a tar is read."""
    return os.fsencode(name).decode(errors="backslashreplace")


def _unreadable(error: OSError) -> str:
    return f"It cannot be read ({error.strerror})."
