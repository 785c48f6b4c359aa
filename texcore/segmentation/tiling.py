"""Segmenting a region of any size in overlapping tiles, in one process or as stages that workers share."""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np

from texcore.arrays import json_value
from texcore.images.intensities import check_query
from texcore.params import Params
from texcore.protocol import too_small
from texcore.region import Box, Region
from texcore.segmentation import unknown
from texcore.segmentation.result import Segmentation
from texcore.stages import Outputs, Progress, Stage, no_progress, portion

if TYPE_CHECKING:
    from texcore.model import Model

MIN_SIDE = 8
ALIGNMENT = 32
"""Margins are multiples of this. So that a segmenter's grids agree in all tiles, their contexts start at multiples of
its `stride`, or else of the margin."""
MAX_TILE = 1024
"""A segmenter that needs much memory per pixel gives a smaller one as its `max_tile`."""
MIN_TILE = 256
COSTS_PER_TILE = 64_000_000
"""Tiles shrink until classes times pixels is at most this."""
MAX_PARTS = 16
"""Each part of a job fetches all the decoded pixels, so their number must not grow with the area."""
HEADER_BYTES = 1 << 17


def segment(
    model: Model,
    region: Region,
    params: Mapping[str, object] | None = None,
    progress: Progress = no_progress,
    *,
    tile_side: int | None = None,
) -> Segmentation:
    """Label every pixel inside the mask. The result covers the mask's bounding box."""
    tiler = Tiler.of(model, params, tile_side)
    region, warnings = _checked(model, region)
    pieces = tiler.label(_reader(region), region.box, tiler.tiles(region.box), progress)
    return _joined(model, region.box, pieces, warnings)


def heads_needed(model: Model, params: Mapping[str, object] | None) -> list[str]:
    """The heads that segmenting will use. It fits none, and refuses bad params or a model that cannot segment."""
    if model.method.load_segmenter is None or len(model.classes) < 2:
        _ = model.segmenter
    return ["pixels", *unknown.heads_needed(model, (model.method.segment_params or Params).parse(params))]


def segmentation_stages(
    model: Model, load: Callable[[], Region], box: Box, params: Mapping[str, object] | None = None
) -> list[Stage]:
    """`segment` as a job. `load` is called once; `box`, its region's extent, only sets the number of parts."""
    tiler = Tiler.of(model, params)
    parts = min(MAX_PARTS, len(tiler.tiles(box)))

    def decode(part: int, outputs: Outputs, progress: Progress) -> bytes:
        return _flatten(*_checked(model, load()))

    def label(part: int, outputs: Outputs, progress: Progress) -> bytes:
        region, warnings = _view(outputs("decode")[0])
        tiles = tiler.tiles(region.box)
        tiles = tiles[part * len(tiles) // parts : (part + 1) * len(tiles) // parts]
        pieces = tiler.label(_reader(region.read_as(model.intensities)), region.box, tiles, progress)
        return _joined(model, Box.covering(tiles) if tiles else Box(*region.origin, 0, 0), pieces, warnings).to_bytes()

    def join(part: int, outputs: Outputs, progress: Progress) -> bytes:
        region, warnings = _view(outputs("decode")[0])
        whole = region.box
        del region

        def pieces() -> Iterable[Segmentation]:
            for number, output in enumerate(outputs("tiles")):
                progress(number / parts)
                yield Segmentation.from_bytes(output)

        return _joined(model, whole, pieces(), warnings).to_bytes()

    return [Stage("decode", decode, 1, 1), Stage("tiles", label, parts, 20), Stage("join", join, 1, 1)]


@dataclass(frozen=True)
class Tiler:
    model: Model
    params: Params
    side: int
    margin: int
    stride: int

    @classmethod
    def of(cls, model: Model, values: Mapping[str, object] | None, side: int | None = None) -> Self:
        segmenter = model.segmenter
        params = (model.method.segment_params or Params).parse(values)
        margin = _aligned(max(1, segmenter.margin(params)), ALIGNMENT)
        affordable = math.isqrt(COSTS_PER_TILE // len(model.classes)) - 2 * margin
        side = side or min(getattr(segmenter, "max_tile", MAX_TILE), max(MIN_TILE, affordable))
        stride = getattr(segmenter, "stride", margin)
        return cls(model, params, max(1, side // stride) * stride, margin, stride)

    def tiles(self, box: Box) -> list[Box]:
        """A partition of the box, relative to the image."""

        def spans(start: int, length: int) -> list[tuple[int, int]]:
            shift = self.margin % self.stride
            count = 1 if length <= self.side + self.margin + shift else math.ceil((length - shift) / self.side)
            step = _aligned(math.ceil(max(1, length - shift) / count), self.stride)
            cuts = [0, *range(shift + step, length, step), length]
            return [(start + first, last - first) for first, last in pairwise(cuts)]

        return [Box(x, y, w, h) for y, h in spans(box.y, box.height) for x, w in spans(box.x, box.width)]

    def label(
        self, read: Callable[[Box], Region], whole: Box, tiles: list[Box], progress: Progress
    ) -> Iterable[Segmentation]:
        """`read` gives any box within `whole`. Tiles with no pixel in the mask are left out."""
        margin = self.margin
        for number, tile in enumerate(tiles):
            progress(number / len(tiles))
            around = Box(tile.x - margin, tile.y - margin, tile.width + 2 * margin, tile.height + 2 * margin)
            context = read(around.intersection(whole) or tile)
            kept = tile.relative_to(context.box).slices
            if not context.mask[kept].any():
                continue
            share = portion(progress, number / len(tiles), (number + 1) / len(tiles))
            found = self.model.segmenter.segment(context, self.params, share)
            found = unknown.rejected(self.model, context, found, self.params, portion(share, 1, 1))
            yield Segmentation(self.model.classes, tile, found.labels[kept], found.confidence[kept], [])


def _reader(region: Region) -> Callable[[Box], Region]:
    return lambda box: region.crop(box.relative_to(region.box))


def _checked(model: Model, region: Region) -> tuple[Region, list[str]]:
    region = model.view_of(region)
    check_size(region)
    return region, check_query(region)


def check_size(region: Region) -> None:
    if min(region.mask.shape) < MIN_SIDE or region.area < MIN_SIDE**2:
        raise too_small(f"{MIN_SIDE}×{MIN_SIDE} pixels")


def _joined(model: Model, box: Box, pieces: Iterable[Segmentation], warnings: list[str]) -> Segmentation:
    """The pieces' boxes may overlap, but only one may label a pixel."""
    labels, confidence = np.zeros((box.height, box.width), np.uint16), np.zeros((box.height, box.width), np.uint8)
    for piece in pieces:
        place = piece.box.relative_to(box).slices
        labels[place] |= piece.labels
        confidence[place] |= piece.confidence
    return Segmentation(model.classes, box, labels, confidence, warnings, held_out_iou(model))


def held_out_iou(model: Model) -> dict[str, float | None]:
    """By label. It is empty if the model's training measured none."""
    report = model.arrays_with("pixels").get("pixels/validation")
    return {} if report is None else dict(json_value(report)["iou"])


def _aligned(length: int, multiple: int) -> int:
    return math.ceil(length / multiple) * multiple


def _flatten(region: Region, warnings: list[str]) -> bytes:
    """A header, the pixels and the mask, raw: unlike `pack`'s form, this is read back without a copy."""
    origin, names, peak = [int(n) for n in region.origin], region.channel_names, float(region.picture_peak)
    header = json.dumps([region.pixels.dtype.str, region.pixels.shape, origin, names, peak, warnings])
    arrays = [np.ascontiguousarray(array).data for array in (region.pixels, region.mask)]
    return b"".join([header.encode().ljust(HEADER_BYTES), *arrays])


def _view(data: bytes) -> tuple[Region, list[str]]:
    dtype, shape, (x, y), names, peak, warnings = json.loads(data[:HEADER_BYTES])
    pixels = np.frombuffer(data, dtype, math.prod(shape), HEADER_BYTES).reshape(shape)
    mask = np.frombuffer(data, np.bool_, offset=HEADER_BYTES + pixels.nbytes).reshape(shape[:2])
    return Region(pixels, mask, (x, y), channel_names=tuple(names), picture_peak=peak), warnings
