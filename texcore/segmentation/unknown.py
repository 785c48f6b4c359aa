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
DOUBT_WEIGHT = 0.75
"""On how far a pixel's confidence, from 0 to 1, falls below the picture's median."""


def heads_needed(model: Model, params: Params) -> list[str]:
    wanted = isinstance(params, SegmentParams) and params.reject_unknown
    return ["anomalies"] if wanted and GAUSSIANS not in model.arrays else []


def rejected(model: Model, region: Region, found: PixelLabels, params: Params, progress: Progress) -> PixelLabels:
    """`found` as it is, unless the params ask for rejection."""
    if not (isinstance(params, SegmentParams) and params.reject_unknown):
        return found
    parts = [region.mask]
    if GAUSSIANS in model.arrays:
        novelty = gaussian_novelty(model.arrays, region, found.labels, progress)
    else:
        doubt = (np.median(found.confidence[region.mask]) - found.confidence).clip(0) / 255
        novelty = model.detector.novelty(region, found.labels, progress) + DOUBT_WEIGHT * doubt.astype(np.float32)
        # Each class is also smoothed alone, so that rejecting an island pays for no new boundary.
        parts += [found.labels == label for label in np.unique(found.labels[region.mask])]
    costs, known = np.stack([novelty.clip(0, 1), (-novelty).clip(0, 1)]), region.mask.copy()
    for part in parts:
        known &= potts_labels(costs, part, BOUNDARY_WEIGHT * params.smoothness).labels != 2
    return PixelLabels(found.labels * known, found.confidence * known)
