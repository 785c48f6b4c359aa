"""A trained segmenter, labelling one tile."""

from dataclasses import dataclass

from pydantic import Field

from texcore.arrays import Array, Arrays, under
from texcore.heads.pixels.costs import CellCosts
from texcore.heads.pixels.novelty import strangeness
from texcore.kernels.vector_code import aligned_copy
from texcore.params import Params
from texcore.protocol import PixelLabels, Segmenter
from texcore.region import Region
from texcore.stages import Progress, portion

MARGIN = 128
UNKNOWN_WEIGHT = 2.0


class SegmentParams(Params):
    smoothness: float = Field(1.0, ge=0, le=16)
    """A factor on the smoothness chosen at training: less keeps small regions, more removes specks."""
    reject_unknown: bool = False
    """Leave pixels that are unlike every class unlabelled."""


def load_segmenter(arrays: Arrays) -> Segmenter:
    layers = {name: aligned_copy(layer) for name, layer in under("layers", arrays).items()}
    return _LearnedSegmenter(layers, arrays["balls"], float(arrays["weight"]))


@dataclass(frozen=True, eq=False)
class _LearnedSegmenter:
    layers: Arrays
    balls: Array
    weight: float

    def margin(self, params: SegmentParams) -> int:
        return MARGIN

    def segment(self, region: Region, params: SegmentParams, progress: Progress) -> PixelLabels:
        values, share = region.planes(), 0.5 if params.reject_unknown else 1
        costs = CellCosts.of(self.layers, values, region.mask)
        found = costs.labelled(self.weight * params.smoothness, portion(progress, 0, share))
        if not params.reject_unknown:
            return found
        doubts = costs.doubting(strangeness(self.layers, self.balls, values, found.labels, portion(progress, share, 1)))
        known = doubts.labelled(UNKNOWN_WEIGHT * params.smoothness).labels == 1
        return PixelLabels(found.labels * known, found.confidence * known)
