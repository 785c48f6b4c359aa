"""A fitted anomaly head, and what it finds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched
from operator import call
from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from texcore.arrays import Array, Arrays, Floats, Mask, json_value, under
from texcore.errors import InputError
from texcore.features.backbones import load_backbone
from texcore.features.resampling import resize
from texcore.heads.anomalies.decoder import Decoder
from texcore.heads.anomalies.features import BACKBONE, cell_features
from texcore.heads.anomalies.filters import pixel_features
from texcore.heads.anomalies.memory import Memory
from texcore.heads.anomalies.novelty import ClassModel, drift
from texcore.heads.anomalies.references import MIN_PICTURES
from texcore.heads.anomalies.threshold import Thresholds
from texcore.heads.anomalies.tiles import CELL, Tile, blending_weights, tile_boxes
from texcore.images.intensities import check_query
from texcore.kernels.threads import serial_blas, spread, thread_count
from texcore.protocol import too_small
from texcore.region import Box, Region
from texcore.stages import Progress, no_progress, portion

DEFAULT_FALSE_ALARM_RATE = 0.02
MIN_FALSE_ALARM_RATE, MAX_FALSE_ALARM_RATE = 0.0001, 0.5
MAX_DEFECTS = 100
MAP_LEVELS = 1 << 16
"""A map is stored, and evaluated, in this many steps."""
PEAK_SHARE = 0.75
"""Defects are outlined at the threshold or, if that is lower, at this share of the map's peak."""
FEW_PICTURES_WARNING = (
    f"The model saw fewer than {MIN_PICTURES} sound pictures, so it cannot know how they vary, and false alarms may be "
    "more frequent than asked for."
)


class Defect(NamedTuple):
    box: Box
    """In the image."""
    area: int
    score: float
    """The map's highest value in it."""


@dataclass(frozen=True, eq=False)
class Detection:
    """Scores, thresholds and the map run from 0 to 1, on one scale for all the images of a model."""

    score: float
    """Higher is less usual."""
    threshold: float
    false_alarm_rate: float
    box: Box
    """The part of the image that `map` and `mask` cover."""
    map: Floats
    """(height, width), and 0 outside the region."""
    map_threshold: float
    warnings: list[str]

    @property
    def anomalous(self) -> bool:
        return self.score > self.threshold

    @cached_property
    def mask(self) -> Mask:
        """The pixels of the defects. There are none unless the region is anomalous."""
        return (self.map > self.map_threshold) & self.anomalous

    @cached_property
    def defects(self) -> list[Defect]:
        """The connected parts of `mask`, highest score first, up to `MAX_DEFECTS`."""
        parts, count = ndimage.label(self.mask, np.ones((3, 3)))
        members, peaks = parts[self.mask] - 1, np.zeros(count, np.float32)
        np.maximum.at(peaks, members, self.map[self.mask])
        areas, places, found = np.bincount(members), ndimage.find_objects(parts), []
        for index in np.argsort(-peaks, kind="stable")[:MAX_DEFECTS]:
            rows, columns = places[index]
            corner = self.box.x + columns.start, self.box.y + rows.start
            box = Box(*corner, columns.stop - columns.start, rows.stop - rows.start)
            found.append(Defect(box, int(areas[index]), float(peaks[index])))
        return found

    def __repr__(self) -> str:
        return f"Detection(score={self.score:.3f}, threshold={self.threshold:.3f}, anomalous={self.anomalous})"


class Detector:
    """From a model's arrays. Regions must be read as the model reads them (`Model.view_of`). Threads may share one."""

    def __init__(self, arrays: Arrays) -> None:
        own = under("anomalies", arrays)
        self._backbone = load_backbone(BACKBONE, arrays) if own["pretrained"] else None
        self._memory = Memory.from_arrays(under("memory", own))
        faulty = under("faulty", own)
        self._faulty = [faulty[str(layer)] for layer in range(len(faulty))]
        self._decoder = Decoder(**under("decoder", own))
        self._thresholds = Thresholds(**under("thresholds", own))
        self._classes = under("classes", own)
        self._few_pictures = json_value(own["validation"])["sound_pictures"] < MIN_PICTURES

    def threshold(self, false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE, area: int = 1) -> float:
        """It rises for a region with a larger area than the sound pictures had."""
        return float(_unit_scale(self._log_threshold(false_alarm_rate, area)))

    @serial_blas
    def detect(
        self, region: Region, false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE, progress: Progress = no_progress
    ) -> Detection:
        if region.area < CELL**2:
            raise too_small(f"{CELL}×{CELL} pixels")
        threshold, peaks = self._log_threshold(false_alarm_rate, region.area), []

        def map_of(tile: Tile) -> Floats:
            cells, detail = spread(call, [partial(cell_features, tile, self._backbone), partial(pixel_features, tile)])
            scores = self._memory.scores(self._memory.distances(cells))
            peaks.append(self._memory.raised(scores[0], cells, self._faulty).max())
            return self._decoder.map(tile, cells, scores, detail)

        logs = _by_tiles(region, map_of, progress)
        level = min(threshold, PEAK_SHARE * float(logs.max()))
        score, threshold, level = _unit_scale(np.array([max(peaks), threshold, level])).tolist()
        warnings = [*check_query(region), *[FEW_PICTURES_WARNING] * self._few_pictures]
        return Detection(score, threshold, false_alarm_rate, region.box, _unit_scale(logs), level, warnings)

    @serial_blas
    def novelty(self, region: Region, labels: Array, progress: Progress = no_progress) -> Floats:
        """For each pixel, the logarithm of its distance from known material over its class's limit: foreign if over 0.

        `labels` is a class's index plus 1, or 0 where the result is to be minus infinity. Each class's pixels are
        measured alone, or every boundary between known classes would be an anomaly.
        """

        def map_of(model: ClassModel, tile: Tile) -> Floats:
            return resize(model.excess(tile, cell_features(tile, self._backbone, 1)[0]), *tile.mask.shape)

        result, present = np.full(labels.shape, -np.inf, np.float32), np.unique(labels[labels > 0])
        limits = np.zeros(labels.shape, np.float32)
        for number, label in enumerate(present):
            if arrays := under(str(label), self._classes):
                part, model = region.within(labels == label), ClassModel(**arrays)
                share = portion(progress, number / len(present), (number + 1) / len(present))
                result[part.mask] = _by_tiles(part, partial(map_of, model), share)[part.mask]
                limits[part.mask] = model.max_excess
        result -= limits + drift(result[np.isfinite(result)])
        return result

    def _log_threshold(self, false_alarm_rate: float, area: int) -> float:
        if not MIN_FALSE_ALARM_RATE <= false_alarm_rate <= MAX_FALSE_ALARM_RATE:
            bounds = f"{MIN_FALSE_ALARM_RATE} to {MAX_FALSE_ALARM_RATE}"
            raise InputError(
                "invalid_params", f"The false alarm rate is a share from {bounds}, not {false_alarm_rate}."
            )
        return self._thresholds.at(false_alarm_rate, area)


def _by_tiles(region: Region, map_of: Callable[[Tile], Floats], progress: Progress) -> Floats:
    """The tiles' maps blended into one, with minus infinity outside the mask. Only a few tiles are held at a time."""
    total, weight = (np.zeros(region.mask.shape, np.float32) for _ in range(2))
    boxes, done = tile_boxes(region.mask), 0
    for batch in batched(boxes, 2 * thread_count(), strict=False):
        progress(done / len(boxes))
        for box, found in zip(batch, spread(lambda box: map_of(Tile.of(region.crop(box))), batch), strict=True):
            weights = blending_weights(box)
            total[box.slices] += found[: box.height, : box.width] * weights
            weight[box.slices] += weights
        done += len(batch)
    np.divide(total, weight, out=total, where=region.mask)
    total[~region.mask] = -np.inf
    return total


def _unit_scale(logs: Array | float) -> Floats:
    """r² / (r² + 3) for the ratio r to the usual distance: 0.25 for usual material, and 0.5 at 1.7 times as far."""
    scaled: Floats = special.expit(2 * logs - np.log(np.float32(3)))
    return scaled
