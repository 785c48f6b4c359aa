"""Segmenting the whole of a slide or scene that is too large for memory, as stages that workers share."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from texcore.arrays import Array, json_array, json_value, pack, unpack
from texcore.images import Image
from texcore.images.intensities import check_query
from texcore.images.previews import fitted
from texcore.region import Box
from texcore.segmentation.outputs import class_areas, labels_tiff
from texcore.segmentation.result import Segmentation
from texcore.segmentation.tiling import Tiler, held_out_iou
from texcore.stages import Outputs, Progress, Stage

if TYPE_CHECKING:
    from texcore.model import Model

OVERVIEW_SIDE = 2048
TILES_PER_PART = 32
MAX_PARTS = 1024
SAMPLE_SIDE, SAMPLES = 64, 64


@dataclass(frozen=True, eq=False)
class SlideSegmentation:
    tiff: bytes
    """Every pixel's label."""
    areas: list[int]
    """Pixels of each class."""
    overview: Segmentation
    """The whole picture, scaled down to at most `OVERVIEW_SIDE` a side."""

    def to_bytes(self) -> bytes:
        files = {"tiff": self.tiff, "overview": self.overview.to_bytes()}
        return pack({"areas": json_array(self.areas)} | {name: _array(file) for name, file in files.items()})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = unpack(data)
        overview = Segmentation.from_bytes(arrays["overview"].tobytes())
        return cls(arrays["tiff"].tobytes(), json_value(arrays["areas"]), overview)


def slide_stages(
    model: Model, load: Callable[[], Image], box: Box, params: Mapping[str, object] | None = None
) -> list[Stage]:
    """`load` opens a picture that is read by window, and `box` is its extent. The output is a `SlideSegmentation`."""
    tiler = Tiler.of(model, params)
    tiles = tiler.tiles(box)
    parts = min(MAX_PARTS, math.ceil(len(tiles) / TILES_PER_PART))
    grid = _Grid.over(box)

    def check(part: int, outputs: Outputs, progress: Progress) -> bytes:
        return json.dumps(_check_samples(model, load())).encode()

    def label(part: int, outputs: Outputs, progress: Progress) -> bytes:
        image, own = load(), tiles[part * len(tiles) // parts : (part + 1) * len(tiles) // parts]
        pieces = tiler.label(lambda window: image.window(window).read_as(model.intensities), box, own, progress)
        return pack({str(n): _array(grid.thinned(piece).to_bytes()) for n, piece in enumerate(pieces)})

    def join(part: int, outputs: Outputs, progress: Progress) -> bytes:
        labels, confidence = np.zeros(grid.shape, np.uint16), np.zeros(grid.shape, np.uint8)
        areas = np.zeros(len(model.classes), np.int64)

        def pieces() -> Iterator[Segmentation]:
            for number, output in enumerate(outputs("tiles")):
                progress(number / parts)
                for _, packed in sorted(unpack(output).items(), key=lambda item: int(item[0])):
                    piece = Segmentation.from_bytes(packed.tobytes())
                    place, sampled = grid.within(piece.box)
                    labels[place], confidence[place] = piece.labels[sampled], piece.confidence[sampled]
                    areas[:] += class_areas(piece)
                    yield piece

        tiff = labels_tiff(pieces(), model.classes, box, load().georeference)
        extent, warnings = Box(0, 0, *grid.shape[::-1]), json.loads(outputs("check")[0])
        overview = Segmentation(model.classes, extent, labels, confidence, warnings, held_out_iou(model))
        return SlideSegmentation(tiff, areas.tolist(), overview).to_bytes()

    return [Stage("check", check, 1, 0.1), Stage("tiles", label, parts, 50), Stage("join", join, 1, 1)]


@dataclass(frozen=True, eq=False)
class _Grid:
    """The rows and columns of the picture that the overview shows."""

    rows: Array
    columns: Array

    @classmethod
    def over(cls, box: Box) -> Self:
        width, height = fitted(box, OVERVIEW_SIDE)
        return cls(
            *((2 * np.arange(n) + 1) * side // (2 * n) for n, side in ((height, box.height), (width, box.width)))
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def within(self, tile: Box) -> tuple[tuple[slice, slice], tuple[Array, ...]]:
        """A tile's place in the overview, and which of its pixels are shown there."""
        rows = slice(*self.rows.searchsorted([tile.y, tile.y + tile.height]))
        columns = slice(*self.columns.searchsorted([tile.x, tile.x + tile.width]))
        return (rows, columns), np.ix_(self.rows[rows] - tile.y, self.columns[columns] - tile.x)

    def thinned(self, piece: Segmentation) -> Segmentation:
        """Confidence hardly compresses, so only the overview's is kept."""
        confidence, (_, sampled) = np.zeros_like(piece.confidence), self.within(piece.box)
        confidence[sampled] = piece.confidence[sampled]
        return replace(piece, confidence=confidence)


def _check_samples(model: Model, image: Image) -> list[str]:
    """Of the picture as a whole, since a tile of empty glass is no reason to refuse it."""
    samples = [image.window(box) for box in image.sample_boxes(SAMPLE_SIDE, SAMPLES)]
    if not any(sample.area for sample in samples):
        return []
    pixels, mask = np.vstack([sample.pixels for sample in samples]), np.vstack([sample.mask for sample in samples])
    return check_query(model.view_of(replace(samples[0], pixels=pixels, mask=mask)))


def _array(file: bytes) -> Array:
    return np.frombuffer(file, np.uint8)
