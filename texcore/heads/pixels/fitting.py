"""Fitting the `pixels` head: on mosaics for swatches, and otherwise in place."""

from typing import Any

from texcore.arrays import Arrays, nest
from texcore.heads.pixels.mosaic_training import fit_on_mosaics
from texcore.heads.pixels.pretrained import Backbones, pretrained_arrays
from texcore.heads.pixels.scene_training import fit_in_place
from texcore.heads.pixels.scenes import are_swatches
from texcore.protocol import TrainingSet
from texcore.stages import Progress


def fit_segmenter(data: TrainingSet[Any], progress: Progress, *, pretrained: bool) -> Arrays:
    """`data` must have at least two classes, and its params a `rotation_invariant`."""
    if are_swatches(data):
        return nest("pixels", fit_on_mosaics(data, progress))
    weights = pretrained_arrays(data.weights) if pretrained else {}
    return weights | nest("pixels", fit_in_place(data, Backbones.load(weights) if pretrained else None, progress))
