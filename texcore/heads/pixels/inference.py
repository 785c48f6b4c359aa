"""A trained segmenter, labelling one tile."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field

from texcore.arrays import Array, Arrays, Floats, under
from texcore.heads.pixels.costs import CellCosts
from texcore.heads.pixels.hypercolumns import FILTER_GAINS, Hypercolumns, feature_maps
from texcore.heads.pixels.pretrained import WINDOW, WINDOW_STEP, Backbones
from texcore.heads.pixels.scene_network import HALF_TURNS, SYMMETRIES, SceneInput, ensemble_logits
from texcore.kernels.vector_code import aligned_copy
from texcore.labelling.softmax import softmax_labels
from texcore.params import Params
from texcore.protocol import PixelLabels, Segmenter
from texcore.region import Region
from texcore.stages import Progress

MOSAIC_MARGIN = 128
AVERAGED_SYMMETRIES = 4


class SegmentParams(Params):
    smoothness: float = Field(1.0, ge=0, le=16)
    """A factor on the smoothness chosen at training: less keeps small regions, more removes specks."""
    reject_unknown: bool = False
    """Leave pixels that are unlike every class unlabelled."""


def load_segmenter(arrays: Arrays) -> Segmenter:
    """From all of a model's arrays."""
    own = under("pixels", arrays)
    own |= {name: aligned_copy(layer) for name, layer in own.items() if name.startswith(("layers/", "perceptron/"))}
    if not (matrices := under("projections", own)):
        return _MosaicSegmenter(own)
    backbones = Backbones.load(arrays) if len(matrices) > len(FILTER_GAINS) else None
    return _SceneSegmenter(own, [matrices[str(number)] for number in range(len(matrices))], backbones)


@dataclass(frozen=True, eq=False)
class _MosaicSegmenter:
    arrays: Arrays

    def margin(self, params: SegmentParams) -> int:
        return MOSAIC_MARGIN

    def segment(self, region: Region, params: SegmentParams, progress: Progress) -> PixelLabels:
        costs = CellCosts.of(under("layers", self.arrays), region.planes(), region.mask)
        found = costs.labelled(float(self.arrays["weight"]) * params.smoothness, progress)
        return _calibrated(found, self.arrays["calibration"])


@dataclass(frozen=True, eq=False)
class _SceneSegmenter:
    arrays: Arrays
    projections: list[Floats]
    backbones: Backbones | None
    max_tile: int = 3 * WINDOW_STEP
    stride: int = WINDOW_STEP

    def margin(self, params: SegmentParams) -> int:
        """With it, a tile holds a whole number of DINOv2's windows."""
        return WINDOW // 2

    def segment(self, region: Region, params: SegmentParams, progress: Progress) -> PixelLabels:
        planes = region.planes(np.nan)
        columns = Hypercolumns.of(planes, feature_maps(planes, self.backbones), self.projections)
        progress(0.6)
        symmetries = SYMMETRIES[:AVERAGED_SYMMETRIES] if self.arrays["turning"] else HALF_TURNS
        logits = ensemble_logits(self.arrays, columns, SceneInput.of(planes, columns.pretrained), symmetries)
        found = softmax_labels(logits, region.mask, float(self.arrays["sigma"]) * params.smoothness)
        return _calibrated(found, self.arrays["calibration"])


def _calibrated(found: PixelLabels, calibration: Array) -> PixelLabels:
    return PixelLabels(found.labels, calibration[found.confidence] * (found.labels > 0))
