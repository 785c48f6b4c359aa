"""A folder, an archive or one image, as the files of an archive."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from texcore.archives.layout import Layout
from texcore.archives.listing import list_members
from texcore.archives.members import Member, Spool
from texcore.archives.names import Role, Skipped, role_of, stem_of
from texcore.errors import InputError
from texcore.limits import Limits
from texcore.stages import no_progress
from texcore_service.client.connection import ServiceError
from texcore_service.settings import Settings


@contextmanager
def laid_out(path: Path, without: Path | None = None) -> Iterator[tuple[Layout, list[Skipped]]]:
    """How the files belong together, and those that are left out. `without` is a folder to pass over."""
    limits = Settings()
    skipped: list[Skipped] = []
    with ExitStack() as files:
        try:
            spool = files.enter_context(closing(Spool()))
            layout = Layout(_members(path, files, limits, skipped, without), spool, limits, no_progress)
        except InputError as error:
            raise ServiceError(error.code, error.detail) from error
        skipped += layout.skipped
        if not layout.bundles:
            raise nothing_in(path, skipped)
        yield layout, skipped


def nothing_in(path: Path, skipped: list[Skipped]) -> ServiceError:
    examples = "".join(f" Left out {entry.name}: {entry.reason}" for entry in skipped[-3:])
    return ServiceError("empty_archive", f"{path} holds no image that can be read.{examples}")


def _members(
    path: Path, files: ExitStack, limits: Limits, skipped: list[Skipped], without: Path | None
) -> Iterator[Member]:
    """A folder's files are named from its own name down, as by `tar`. Unreadable folders go in `skipped`."""
    if path.is_dir():
        name = Path(os.path.abspath(path)).name.lstrip(".")  # noqa: PTH100
        return _walk(path, name, frozenset([without.resolve()] if without else []), skipped)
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
