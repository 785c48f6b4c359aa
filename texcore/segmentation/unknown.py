"""`reject_unknown`: taking the labels off pixels that are unlike their class."""

from typing import TYPE_CHECKING

import numpy as np

from texcore.heads.pixels.inference import SegmentParams
from texcore.heads.pixels.novelty import GAUSSIANS, gaussian_novelty
from texcore.labelling.potts import potts_labels
from texcore.params import Params
from texcore.protocol import PixelLabels
from texcore.region import Region
from texcore.stages import Progress

if TYPE_CHECKING:
    from texcore.model import Model

BOUNDARY_WEIGHT = 4.0


def heads_needed(model: Model, params: Params) -> list[str]:
    wanted = isinstance(params, SegmentParams) and params.reject_unknown
    return ["anomalies"] if wanted and GAUSSIANS not in model.arrays else []


def rejected(model: Model, region: Region, found: PixelLabels, params: Params, progress: Progress) -> PixelLabels:
    """`found` as it is, unless the params ask for rejection."""
    if not (isinstance(params, SegmentParams) and params.reject_unknown):
        return found
    if GAUSSIANS in model.arrays:
        novelty = gaussian_novelty(model.arrays, region, found.labels, progress).clip(-1, 1)
    else:
        novelty = model.detector.novelty(region, found.labels, progress).clip(-1, 1)
    costs = np.stack([novelty.clip(0), (-novelty).clip(0)])
    known = potts_labels(costs, region.mask, BOUNDARY_WEIGHT * params.smoothness).labels == 1
    return PixelLabels(found.labels * known, found.confidence * known)
