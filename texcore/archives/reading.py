"""An archive's pictures, decoded and cut into their labelled regions, a bounded batch at a time."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from texcore.archives import batches
from texcore.archives.bundles import Bundle
from texcore.archives.class_lists import ClassList
from texcore.archives.corrections import NO_CORRECTIONS, Corrections
from texcore.archives.layout import Layout
from texcore.archives.listing import list_members
from texcore.archives.members import Spool
from texcore.archives.names import Skipped
from texcore.errors import InputError
from texcore.images import Image, open_image
from texcore.kernels.threads import spread
from texcore.limits import DEFAULT_LIMITS, Limits
from texcore.region import Region
from texcore.regions import Selection, read_annotations, read_mask
from texcore.stages import Progress, no_progress, portion

BATCH_FILES = 64
BATCH_PIXELS = 8_000_000
CLASS_LIST: TypeAdapter[ClassList] = TypeAdapter(ClassList)

Opened = tuple[Bundle, bytes, Image]


class ArchivedReference(NamedTuple):
    """One reference: a whole picture, or a region of it."""

    id: str
    label: str | None
    selection: Selection | None
    region: Region | None
    """None for the whole of a tiled picture that is too large to read."""


@dataclass(frozen=True, eq=False)
class ArchivedPicture:
    id: str
    data: bytes
    image: Image
    references: list[ArchivedReference]
    origin: str | None = None
    """A digest of the image with its mask or annotations, if it has any."""
    metadata: Mapping[str, Any] = field(default_factory=dict)


def read_archive(
    file: IO[bytes],
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress = no_progress,
    corrections: Corrections = NO_CORRECTIONS,
) -> Iterator[ArchivedPicture | Skipped]:
    """Every picture, and every file that was not used. A fault of the whole archive is raised before the first."""
    with closing(Spool()) as spool:
        layout = lay_out(file, spool, limits, portion(progress, 0, 0.15), corrections)
        yield from layout.skipped
        for batch in open_batches(layout.bundles, limits, portion(progress, 0.15, 1)):
            yield from [batch] if isinstance(batch, Skipped) else read_pictures(batch, layout.in_classes, limits)


def lay_out(
    file: IO[bytes], spool: Spool, limits: Limits, progress: Progress, corrections: Corrections
) -> Layout | batches.Batch:
    listing = list_members(file, limits, portion(progress, 0, 0.7), corrections.encoding)
    first = list(itertools.islice(listing, 1))
    members = itertools.chain(first, listing)
    if first and first[0].name == batches.MANIFEST:
        return batches.read_batch(members, spool, limits)
    return Layout(members, spool, limits, portion(progress, 0.7, 1), corrections)


def open_batches(
    bundles: Sequence[Bundle],
    limits: Limits,
    progress: Progress,
    max_files: int = BATCH_FILES,
    max_pixels: int = BATCH_PIXELS,
    pixel_size: float | None = None,
) -> Iterator[list[Opened] | Skipped]:
    """Images with their headers read, in batches that stop at either bound, and those that cannot be opened."""
    batch: list[Opened] = []
    weight = 0
    for done, bundle in enumerate(bundles, 1):
        progress(done / len(bundles))
        try:
            data = bundle.content()
            image = open_image(data, pixel_size=pixel_size, limits=limits)
            batch.append((bundle, data, image))
            weight += max(image.width * image.height, len(data) // 4)
        except InputError as error:
            yield Skipped(bundle.image.name, error.detail)
        if batch and (len(batch) >= max_files or weight >= max_pixels or done == len(bundles)):
            yield batch
            batch, weight = [], 0


def read_pictures(batch: Iterable[Opened], in_classes: bool, limits: Limits) -> list[ArchivedPicture | Skipped]:
    return spread(lambda item: _picture(item[0], item[1], item[2], in_classes, limits), batch)


def parts_of(bundle: Bundle, image: Image, limits: Limits) -> list[tuple[str, str | None, Selection | None]]:
    """The id, label and selection of each reference."""
    source = bundle.annotations or bundle.mask
    if source is None:
        return [(bundle.id, bundle.label, None)]
    data, size = source.read(), (image.width, image.height)
    try:
        if source is bundle.mask and bundle.mask_use == "region":
            return [(bundle.id, bundle.label, read_mask(data, *size, void=bundle.void, limits=limits))]
        names = _class_names(bundle)
        found = read_annotations(data, *size, class_names=names, void=bundle.void, image=image, limits=limits)
    except InputError as error:
        raise InputError(error.code, f"{source.name} cannot be used with it. {error.detail}") from error
    if len(found) == 1 and found[0].label is None:
        return [(bundle.id, bundle.label, found[0].selection)]
    renamed = Corrections.model_construct(rename=bundle.rename).renamed
    return [
        (f"{bundle.id}#{key}", renamed(label) if label and bundle.mask_use != "instances" else bundle.label, selection)
        for key, label, selection in found
    ]


def _picture(bundle: Bundle, data: bytes, image: Image, in_classes: bool, limits: Limits) -> ArchivedPicture | Skipped:
    try:
        parts = parts_of(bundle, image, limits)
    except InputError as error:
        return Skipped(bundle.image.name, error.detail)
    references, fault = [], ""
    for id, label, selection in parts:
        try:
            region = image.region(selection) if selection or not image.too_large else None
            references.append(ArchivedReference(id, label, selection, region))
        except InputError as error:
            fault = error.detail
    if not references:
        return Skipped(bundle.image.name, fault)
    return ArchivedPicture(
        bundle.id, data, image, references, batches.origin_of(bundle, data, in_classes), bundle.metadata
    )


def _class_names(bundle: Bundle) -> ClassList | None:
    try:
        return CLASS_LIST.validate_json(bundle.class_names.read()) if bundle.class_names else None
    except ValidationError:
        raise InputError("class_names", "Its batch is from another version of `texcore add`. Upgrade that.") from None
