"""A folder, an archive or one image, laid out as the service lays out an archive."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from texcore.archives.corrections import NO_CORRECTIONS, Corrections
from texcore.archives.layout import Layout
from texcore.archives.listing import list_members
from texcore.archives.members import Member, Spool
from texcore.archives.names import MASK_SUFFIX, Role, Skipped, decoded, role_of, stem_of
from texcore.errors import InputError
from texcore.stages import no_progress
from texcore_service.client.connection import ServiceError
from texcore_service.settings import Settings


def checked_corrections(fields: Mapping[str, object]) -> Corrections:
    try:
        return Corrections.model_validate(fields)
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise ServiceError("invalid_request", f"{faults}.") from error


@contextmanager
def laid_out(path: Path, corrections: Corrections = NO_CORRECTIONS, without: Path | None = None) -> Iterator[Layout]:
    """`without` is a folder to pass over."""
    limits, walk = Settings(), _Walk(corrections.encoding)
    with ExitStack() as files:
        try:
            if path.is_dir():
                name = Path(os.path.abspath(path)).name.lstrip(".")  # noqa: PTH100
                members = walk.members(path, name, frozenset([without.resolve()] if without else []))
            elif role_of(path.name) is Role.IMAGE and path.is_file():
                members = (walk.member(file, file.name) for file in [path, *_companions(path)])
            else:
                members = list_members(files.enter_context(path.open("rb")), limits, no_progress, corrections.encoding)
            layout = Layout(members, files.enter_context(closing(Spool())), limits, no_progress, corrections)
        except InputError as error:
            raise ServiceError(error.code, error.detail) from error
        layout.skipped[:0] = walk.unreadable
        yield layout


def nothing_in(path: Path, skipped: list[Skipped]) -> ServiceError:
    examples = "".join(f" Skipped {entry.name}: {entry.reason}" for entry in skipped[-3:])
    return ServiceError("empty_archive", f"{path} holds no image that can be read.{examples}")


def _companions(image: Path) -> list[Path]:
    """The masks and annotation files beside an image that are named after it, with any list of class names."""
    stems, roles = (stem_of(image.name), image.name.casefold()), {f: role_of(f.name) for f in image.parent.iterdir()}

    def goes_with_it(file: Path) -> bool:
        stem = stem_of(file.name)
        if roles[file] is Role.IMAGE:
            return stem not in stems and MASK_SUFFIX.sub("", stem) in stems
        return roles[file] in (Role.MASK, Role.ANNOTATION) and stem in stems

    own = list(filter(goes_with_it, roles))
    return own and own + [file for file, role in roles.items() if role is Role.CLASS_NAMES]


@dataclass
class _Walk:
    """A folder's files are named from its own name down, as by `tar`."""

    encoding: str | None
    unreadable: list[Skipped] = field(default_factory=list)

    def members(self, folder: Path, name: str, above: frozenset[Path]) -> Iterator[Member]:
        """Links are followed, except in a circle. A hidden folder counts as one file."""
        real = folder.resolve()
        if real in above:
            return
        for path in sorted(folder.iterdir()):
            inner = f"{name}/{path.name}"
            try:
                if path.is_dir() and role_of(path.name) is not Role.LITTER:
                    yield from self.members(path, inner, above | {real})
                else:
                    yield self.member(path, inner)
            except OSError as error:
                self.unreadable.append(Skipped(self._decoded(inner)[0], _unreadable(error)))

    def member(self, path: Path, name: str) -> Member:
        name, is_guessed = self._decoded(name)
        if not path.is_file():
            return Member(name, 0, bytes, "It is a broken link or a special file.")
        return Member(name, path.stat().st_size, partial(_read, str(path)), name_is_guessed=is_guessed)

    def _decoded(self, name: str) -> tuple[str, bool]:
        """As in a tar, the encoding is only for names that are not UTF-8."""
        stored = os.fsencode(name)
        return decoded(stored, None if stored.decode(errors="replace") == name else self.encoding)


def _read(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError("unreadable_file", _unreadable(error)) from error


def _unreadable(error: OSError) -> str:
    return f"It cannot be read ({error.strerror})."
