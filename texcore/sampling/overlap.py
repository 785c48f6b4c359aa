"""Joining references that share pixels, so that no split can put the same content on both sides."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from texcore.references import Placement, Reference
from texcore.region import Box, Region


def merge_overlapping(references: Sequence[Reference]) -> list[Reference]:
    """References that share no pixel, in the order given. Nothing is loaded.

    Copies, and regions of one picture whose boxes overlap, become one reference: their union, with the id, label and
    metadata of the first. The area of a union is an estimate.
    """
    by_picture: dict[object, list[int]] = {}
    for index, reference in enumerate(references):
        by_picture.setdefault(reference.placement.picture if reference.placement else index, []).append(index)
    groups = [indices for indices in by_picture.values() if len(indices) == 1]
    for indices in by_picture.values():
        if len(indices) > 1:
            boxes = [_box(references[index]) for index in indices]
            groups += [[indices[member] for member in members] for members in _connected(boxes)]
    return [_union([references[index] for index in group]) for group in sorted(groups)]


def overlapping(references: Sequence[Reference], others: Sequence[Reference]) -> list[Reference]:
    """Those of `references` whose box meets that of one of `others`, in the same picture or a copy of it."""
    boxes: dict[str, list[Box]] = {}
    for other in others:
        if other.placement:
            boxes.setdefault(other.placement.picture, []).append(other.placement.box)
    arrays = {picture: np.array(own) for picture, own in boxes.items()}

    def meets(place: Placement) -> bool:
        box, own = np.array(place.box), arrays[place.picture]
        return bool(((own[:, :2] < box[:2] + box[2:]) & (own[:, :2] + own[:, 2:] > box[:2])).all(axis=1).any())

    return [r for r in references if r.placement and r.placement.picture in arrays and meets(r.placement)]


def _box(reference: Reference) -> Box:
    assert reference.placement
    return reference.placement.box


def _connected(boxes: Sequence[Box]) -> list[list[int]]:
    """The connected components of overlapping boxes, by a sweep from left to right."""
    left, top, width, height = np.array(boxes).T
    right, bottom = left + width, top + height
    components, roots, active = DisjointSet(range(len(boxes))), np.arange(len(boxes)), np.empty(0, int)
    for index in np.argsort(left).tolist():
        active = active[right[active] > left[index]]
        met = active[(top[active] < bottom[index]) & (bottom[active] > top[index])]
        for root in np.unique(roots[met]).tolist():
            components.merge(index, root)
        roots[met], active = index, np.append(active, index)
    return [sorted(members) for members in components.subsets()]


def _union(members: Sequence[Reference]) -> Reference:
    first = members[0]
    if len(members) == 1 or first.placement is None:
        return first
    box = Box.covering([_box(member) for member in members])
    place = replace(first.placement, box=box)
    if whole := next((member for member in members if member.area == box.width * box.height), None):
        return replace(first, shape=whole.shape, area=whole.area, load=whole.load, placement=place)
    area = min(sum({_box(member): member.area for member in members}.values()), box.width * box.height - 1)
    return replace(first, shape=(box.height, box.width), area=area, load=partial(_paste, members, box), placement=place)


def _paste(members: Sequence[Reference], box: Box) -> Region:
    first = members[0].load()
    pixels = np.zeros((box.height, box.width, first.pixels.shape[2]), first.pixels.dtype)
    mask = np.zeros((box.height, box.width), bool)
    for member in members:
        region, place = member.load(), _box(member).relative_to(box).slices
        np.copyto(pixels[place], region.pixels, where=region.mask[..., None])
        mask[place] |= region.mask
    return replace(first, pixels=pixels, mask=mask, origin=(box.x, box.y))
