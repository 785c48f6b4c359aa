"""Part of a folder as a tar that carries its own layout.

Ids, labels and pairings depend on all of a folder's files. So a sender lays out the whole folder once, and each batch
starts with a manifest of what was decided. Its files follow in the manifest's order.
"""

import hashlib
import io
import json
import tarfile
from collections.abc import Iterable, Sequence

from pydantic import BaseModel, ValidationError

from texcore.archives.layout import Bundle, Slot
from texcore.archives.members import Member
from texcore.errors import InputError
from texcore.limits import Limits

MANIFEST = ".texcore-batch.json"
MOST_MANIFEST_BYTES = 1 << 22


class _Listed(BaseModel):
    id: str
    label: str | None
    companions: list[Slot]


class _Manifest(BaseModel):
    in_classes: bool
    pictures: list[_Listed]


def origin_of(bundle: Bundle, data: bytes, in_classes: bool) -> str | None:
    """A digest of all that a masked or annotated picture's references were made from. None for a bare picture."""
    companions = bundle.companions
    if not companions:
        return None
    digests = {slot: hashlib.sha256(member.read()).hexdigest() for slot, member in companions.items()}
    facts = [bundle.id, bundle.label, in_classes, hashlib.sha256(data).hexdigest(), digests]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def write_batch(pictures: Sequence[tuple[Bundle, bytes]], in_classes: bool) -> bytes:
    """Each bundle comes with its image's bytes."""
    listed = [_Listed(id=bundle.id, label=bundle.label, companions=list(bundle.companions)) for bundle, _ in pictures]
    files = [(MANIFEST, _Manifest(in_classes=in_classes, pictures=listed).model_dump_json().encode())]
    for bundle, data in pictures:
        files += [(bundle.image.name, data), *((file.name, file.read()) for file in bundle.companions.values())]
    batch = io.BytesIO()
    with tarfile.TarFile(fileobj=batch, mode="w", encoding="utf-8") as archive:
        for name, content in files:
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return batch.getvalue()


def read_batch(members: Iterable[Member], limits: Limits) -> tuple[list[Bundle], bool]:
    """The bundles, and whether the whole folder has several classes. The first member is the manifest."""
    first, *files = members
    try:
        manifest = _Manifest.model_validate_json(first.read()) if first.size <= MOST_MANIFEST_BYTES else None
    except ValidationError:
        manifest = None
    if manifest is None or sum(1 + len(listed.companions) for listed in manifest.pictures) != len(files):
        raise InputError("invalid_archive", f"{MANIFEST} does not describe the archive's files. Leave it out.")
    remaining, bundles = iter(files), []
    for listed in manifest.pictures:
        bundle = Bundle(next(remaining), listed.id, listed.label)
        for slot in listed.companions:
            setattr(bundle, slot, next(remaining))
        for file in (bundle.image, *bundle.companions.values()):
            if file.size > limits.max_file_bytes:
                bundle.fault = f"{file.name} has {file.size:,} bytes, past the limit of {limits.max_file_bytes:,}."
        bundles.append(bundle)
    return bundles, manifest.in_classes
