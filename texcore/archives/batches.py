"""Part of a data set as a tar that carries its own layout.

Ids, labels and pairings depend on all of a data set's files. So it is laid out once, and each batch starts with a
manifest of what was decided. Its files follow in the manifest's order.
"""

import hashlib
import io
import json
import tarfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError

from texcore.archives.bundles import Bundle, MaskUse, Slot
from texcore.archives.members import Member, Spool
from texcore.archives.names import Skipped, fault_of
from texcore.errors import InputError
from texcore.limits import Limits

MANIFEST = ".texcore-batch.json"
MAX_MANIFEST_BYTES = 1 << 25


class _Listed(BaseModel):
    id: str
    label: str | None
    companions: list[Slot]
    metadata: dict[str, Any] = {}
    mask_use: MaskUse = "region"
    void: bool | None = None
    rename: dict[str, str] = {}

    @classmethod
    def of(cls, bundle: Bundle) -> _Listed:
        decided = {name: getattr(bundle, name) for name in cls.model_fields}
        return cls.model_validate(decided | {"companions": list(bundle.companions)})


class _Manifest(BaseModel):
    in_classes: bool
    pictures: list[_Listed]


@dataclass(frozen=True)
class Batch:
    """As much of a `Layout` as importing needs."""

    bundles: list[Bundle]
    in_classes: bool
    skipped: list[Skipped] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    ignored_count: int = 0


def origin_of(bundle: Bundle, data: bytes, in_classes: bool) -> str | None:
    """A digest of all that a masked or annotated picture's references were made from. None for a bare picture."""
    companions = bundle.companions
    if not companions:
        return None
    digests = {slot: hashlib.sha256(member.read()).hexdigest() for slot, member in companions.items()}
    facts = [bundle.id, bundle.label, in_classes, hashlib.sha256(data).hexdigest(), digests]
    decided = _Listed.of(bundle).model_dump(exclude={"id", "label", "companions"}, exclude_defaults=True)
    return hashlib.sha256(json.dumps([*facts, decided] if decided else facts).encode()).hexdigest()


def write_batch(pictures: Sequence[tuple[Bundle, bytes]], in_classes: bool) -> bytes:
    """Each bundle comes with its image's bytes."""
    batch = io.BytesIO()
    with tarfile.TarFile(fileobj=batch, mode="w", encoding="utf-8") as archive:
        for name, content in _files(pictures, in_classes):
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return batch.getvalue()


def pack_batch(pictures: Sequence[tuple[Bundle, bytes]], in_classes: bool) -> bytes:
    """For the tasks of one job: a line of names and sizes, then the files. It is many times as quick as a tar."""
    files = _files(pictures, in_classes)
    sizes = json.dumps([(name, len(content)) for name, content in files]).encode()
    return b"".join([sizes, b"\n", *(content for _, content in files)])


def unpack_batch(data: bytes, limits: Limits) -> Batch:
    file = io.BytesIO(data)
    files = [(name, file.read(size)) for name, size in json.loads(file.readline())]
    return _read([Member(name, len(content), partial(bytes, content)) for name, content in files], lambda m: m, limits)


def read_batch(members: Iterable[Member], spool: Spool, limits: Limits) -> Batch:
    """The first member is the manifest."""
    return _read(list(members), spool.keep, limits)


def _files(pictures: Sequence[tuple[Bundle, bytes]], in_classes: bool) -> list[tuple[str, bytes]]:
    manifest = _Manifest(in_classes=in_classes, pictures=[_Listed.of(bundle) for bundle, _ in pictures])
    files = [(MANIFEST, manifest.model_dump_json(exclude_defaults=True).encode())]
    for bundle, data in pictures:
        files += [(bundle.image.name, data), *((file.name, file.read()) for file in bundle.companions.values())]
    return files


def _read(members: list[Member], keep: Callable[[Member], Member], limits: Limits) -> Batch:
    first, *files = members
    try:
        manifest = _Manifest.model_validate_json(first.read()) if first.size <= MAX_MANIFEST_BYTES else None
    except ValidationError:
        manifest = None
    if manifest is None or sum(1 + len(listed.companions) for listed in manifest.pictures) != len(files):
        raise InputError("invalid_archive", f"{MANIFEST} does not describe the archive's files. Leave it out.")
    remaining, bundles = iter(files), []
    for listed in manifest.pictures:
        decided = {name: value for name, value in listed if name != "companions"}
        bundle = Bundle(next(remaining), fault=fault_of(listed.id), **decided)
        companions = {slot: next(remaining) for slot in listed.companions}
        for file in (bundle.image, *companions.values()):
            if file.size > limits.max_file_bytes:
                bundle.fault = f"{file.name} has {file.size:,} bytes, past the limit of {limits.max_file_bytes:,}."
        for slot, file in companions.items():
            setattr(bundle, slot, file if bundle.fault else keep(file))
        bundles.append(bundle)
    return Batch(bundles, manifest.in_classes)
