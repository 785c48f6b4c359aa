"""An archive's pictures, decoded and cut into their labelled regions, a bounded batch at a time."""

import itertools
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import IO, NamedTuple

from texcore.archives import batches
from texcore.archives.layout import Layout, Plan
from texcore.archives.members import Member, Spool, check_archive, list_members
from texcore.archives.names import Skipped, fault_of
from texcore.errors import InputError
from texcore.images import Image, open_image
from texcore.limits import DEFAULT_LIMITS, Limits
from texcore.parallel import spread
from texcore.region import Region
from texcore.regions import Selection, read_annotations, read_mask
from texcore.stages import Progress, no_progress, portion

__all__ = ["Entry", "Picture", "check_archive", "read_archive"]

BATCH_FILES = 64
BATCH_BYTES = 1 << 26


class Entry(NamedTuple):
    """One reference: a whole picture, or a region of it."""

    id: str
    label: str | None
    selection: Selection | None
    region: Region


@dataclass(frozen=True, eq=False)
class Picture:
    id: str
    data: bytes
    image: Image
    entries: list[Entry]
    origin: str | None = None
    """A digest of the image with its mask or annotations, if it has any."""


def read_archive(
    file: IO[bytes], limits: Limits = DEFAULT_LIMITS, progress: Progress = no_progress
) -> Iterator[Picture | Skipped]:
    """Every picture, and every file that was not used. A fault of the whole archive is raised before the first."""
    with closing(Spool()) as spool:
        plans, skipped, in_classes = _lay_out(file, spool, limits, progress)
        yield from skipped
        batch: list[tuple[Plan, bytes, Image]] = []
        weight = 0
        for done, plan in enumerate(plans, 1):
            try:
                data = _content(plan.image, plan.fault)
                image = open_image(data, limits=limits)
                batch.append((plan, data, image))
                weight += len(data) + 4 * image.width * image.height
            except InputError as error:
                yield Skipped(plan.image.name, error.detail)
            if done % BATCH_FILES == 0 or weight >= BATCH_BYTES or done == len(plans):
                yield from spread(lambda item: _picture(item[0], item[1], item[2], in_classes, limits), batch)
                batch, weight = [], 0
                progress(0.15 + 0.85 * done / len(plans))


def _lay_out(
    file: IO[bytes], spool: Spool, limits: Limits, progress: Progress
) -> tuple[list[Plan], list[Skipped], bool]:
    listing = list_members(file, limits, portion(progress, 0, 0.1))
    first = list(itertools.islice(listing, 1))
    members = itertools.chain(first, listing)
    if not first or first[0].name != batches.MANIFEST:
        layout = Layout(members, spool, limits, portion(progress, 0.1, 0.15))
        return layout.plans, layout.skipped, layout.in_classes
    plans, in_classes = batches.read_batch(members, limits)
    for plan in plans:
        plan.fault = plan.fault or fault_of(plan.id)
        for slot, member in batches.companions_of(plan).items():
            setattr(plan, slot, member if plan.fault else spool.keep(member))
    return plans, [], in_classes


def _content(member: Member, fault: str | None = None) -> bytes:
    if fault := fault or member.fault:
        raise InputError("invalid_archive", fault)
    return member.read()


def _picture(plan: Plan, data: bytes, image: Image, in_classes: bool, limits: Limits) -> Picture | Skipped:
    try:
        parts = _parts(plan, image, in_classes, limits)
    except InputError as error:
        source = plan.annotations or plan.mask or plan.image
        return Skipped(plan.image.name, f"{source.name} cannot be used with it. {error.detail}")
    entries, fault = [], ""
    for id, label, selection in parts:
        try:
            entries.append(Entry(id, label, selection, image.region(selection)))
        except InputError as error:
            fault = error.detail
    if not entries:
        return Skipped(plan.image.name, fault)
    return Picture(plan.id, data, image, entries, batches.origin_of(plan, data, in_classes))


def _parts(
    plan: Plan, image: Image, in_classes: bool, limits: Limits
) -> list[tuple[str, str | None, Selection | None]]:
    """The id, label and selection of each reference. `in_classes` says that the archive has several class folders."""
    source = plan.annotations or plan.mask
    if source is None:
        return [(plan.id, plan.label, None)]
    data, class_names = _content(source), None
    if source is plan.mask:
        beside = source.name.rpartition(".")[0].lower().endswith(".mask")
        if beside and ((in_classes and plan.label) or not plan.class_names):
            try:
                return [(plan.id, plan.label, read_mask(data, image.width, image.height, limits=limits))]
            except InputError as error:
                if error.code != "several_labels" or (in_classes and not plan.class_names):
                    raise
        class_names = _class_names(plan.class_names) if plan.class_names else None
    found = read_annotations(data, image.width, image.height, class_names=class_names, limits=limits)
    if len(found) == 1 and found[0].label is None:
        return [(plan.id, plan.label, found[0].selection)]
    return [(f"{plan.id}#{key}", label or plan.label, selection) for key, label, selection in found]


def _class_names(member: Member) -> list[str]:
    data = _content(member)
    try:
        return data.decode(json.detect_encoding(data)).strip().splitlines()
    except UnicodeError:
        raise InputError("class_names", f"{member.name} is not Unicode text. Save it in UTF-8.") from None
