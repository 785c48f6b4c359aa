"""An archive's pictures, decoded and cut into their labelled regions, a bounded batch at a time."""

import itertools
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import IO, NamedTuple

from texcore.archives import batches
from texcore.archives.layout import Bundle, Layout
from texcore.archives.listing import list_members
from texcore.archives.members import Member, Spool
from texcore.archives.names import Skipped, fault_of
from texcore.errors import InputError
from texcore.images import Image, open_image
from texcore.kernels.threads import spread
from texcore.limits import DEFAULT_LIMITS, Limits
from texcore.region import Region
from texcore.regions import Selection, read_annotations, read_mask
from texcore.stages import Progress, no_progress, portion

BATCH_FILES = 64
BATCH_BYTES = 1 << 26


class ArchivedReference(NamedTuple):
    """One reference: a whole picture, or a region of it."""

    id: str
    label: str | None
    selection: Selection | None
    region: Region


@dataclass(frozen=True, eq=False)
class ArchivedPicture:
    id: str
    data: bytes
    image: Image
    references: list[ArchivedReference]
    origin: str | None = None
    """A digest of the image with its mask or annotations, if it has any."""


def read_archive(
    file: IO[bytes], limits: Limits = DEFAULT_LIMITS, progress: Progress = no_progress
) -> Iterator[ArchivedPicture | Skipped]:
    """Every picture, and every file that was not used. A fault of the whole archive is raised before the first."""
    with closing(Spool()) as spool:
        bundles, skipped, in_classes = _lay_out(file, spool, limits, progress)
        yield from skipped
        batch: list[tuple[Bundle, bytes, Image]] = []
        weight = 0
        for done, bundle in enumerate(bundles, 1):
            try:
                data = bundle.content()
                image = open_image(data, limits=limits)
                batch.append((bundle, data, image))
                weight += len(data) + 4 * image.width * image.height
            except InputError as error:
                yield Skipped(bundle.image.name, error.detail)
            if done % BATCH_FILES == 0 or weight >= BATCH_BYTES or done == len(bundles):
                yield from spread(lambda item: _picture(item[0], item[1], item[2], in_classes, limits), batch)
                batch, weight = [], 0
                progress(0.15 + 0.85 * done / len(bundles))


def _lay_out(
    file: IO[bytes], spool: Spool, limits: Limits, progress: Progress
) -> tuple[list[Bundle], list[Skipped], bool]:
    listing = list_members(file, limits, portion(progress, 0, 0.1))
    first = list(itertools.islice(listing, 1))
    members = itertools.chain(first, listing)
    if not first or first[0].name != batches.MANIFEST:
        layout = Layout(members, spool, limits, portion(progress, 0.1, 0.15))
        return layout.bundles, layout.skipped, layout.in_classes
    bundles, in_classes = batches.read_batch(members, limits)
    for bundle in bundles:
        bundle.fault = bundle.fault or fault_of(bundle.id)
        for slot, member in bundle.companions.items():
            setattr(bundle, slot, member if bundle.fault else spool.keep(member))
    return bundles, [], in_classes


def _picture(bundle: Bundle, data: bytes, image: Image, in_classes: bool, limits: Limits) -> ArchivedPicture | Skipped:
    try:
        parts = _parts(bundle, image, in_classes, limits)
    except InputError as error:
        source = bundle.annotations or bundle.mask or bundle.image
        return Skipped(bundle.image.name, f"{source.name} cannot be used with it. {error.detail}")
    references, fault = [], ""
    for id, label, selection in parts:
        try:
            references.append(ArchivedReference(id, label, selection, image.region(selection)))
        except InputError as error:
            fault = error.detail
    if not references:
        return Skipped(bundle.image.name, fault)
    return ArchivedPicture(bundle.id, data, image, references, batches.origin_of(bundle, data, in_classes))


def _parts(
    bundle: Bundle, image: Image, in_classes: bool, limits: Limits
) -> list[tuple[str, str | None, Selection | None]]:
    """The id, label and selection of each reference. `in_classes` says that the archive has several class folders."""
    source = bundle.annotations or bundle.mask
    if source is None:
        return [(bundle.id, bundle.label, None)]
    data, class_names = source.read(), None
    if source is bundle.mask:
        beside = source.name.rpartition(".")[0].lower().endswith(".mask")
        if beside and ((in_classes and bundle.label) or not bundle.class_names):
            try:
                return [(bundle.id, bundle.label, read_mask(data, image.width, image.height, limits=limits))]
            except InputError as error:
                if error.code != "several_labels" or (in_classes and not bundle.class_names):
                    raise
        class_names = _class_names(bundle.class_names) if bundle.class_names else None
    found = read_annotations(data, image.width, image.height, class_names=class_names, limits=limits)
    if len(found) == 1 and found[0].label is None:
        return [(bundle.id, bundle.label, found[0].selection)]
    return [(f"{bundle.id}#{key}", label or bundle.label, selection) for key, label, selection in found]


def _class_names(member: Member) -> list[str]:
    data = member.read()
    try:
        return data.decode(json.detect_encoding(data)).strip().splitlines()
    except UnicodeError:
        raise InputError("class_names", f"{member.name} is not Unicode text. Save it in UTF-8.") from None
