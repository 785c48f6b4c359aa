"""Pretrained feature maps for labelling pixels."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from texcore.arrays import Arrays, Floats
from texcore.features.backbone import Backbone
from texcore.features.backbones import backbone_arrays, load_backbone
from texcore.features.weights import Weights
from texcore.heads.pixels.unet import GRID
from texcore.kernels.threads import spread

WINDOW, WINDOW_STEP = 256, 192
"""DINOv2 sees overlapping windows on a fixed grid, so that time grows with area and tiles agree."""
DINOV2_LAYERS = [2, 4]
RESNET_REACH = 112
BAND_PIXELS, MIN_BAND_ROWS = 400_000, 256


def pretrained_arrays(weights: Weights) -> Arrays:
    return backbone_arrays("resnet18", weights) | backbone_arrays("dinov2", weights)


@dataclass(frozen=True, eq=False)
class Backbones:
    resnet: Backbone
    dinov2: Backbone

    @classmethod
    def load(cls, arrays: Arrays) -> Self:
        return cls(load_backbone("resnet18", arrays), load_backbone("dinov2", arrays))

    def maps(self, planes: Floats) -> list[Floats]:
        """At strides of 4, 8, 16, 16 and 16. The planes are NaN outside the mask, and multiples of `GRID` in size."""
        return [*self._stages(planes), *self._tokens(planes)]

    def _stages(self, planes: Floats) -> list[Floats]:
        """ResNet's, in bands of rows: the runtime keeps all the memory that its largest input needed."""
        count = min(math.ceil(planes[0].size / BAND_PIXELS), math.ceil(planes.shape[1] / MIN_BAND_ROWS))
        bands, rows = [], GRID * math.ceil(planes.shape[1] / count / GRID)
        for start in range(0, planes.shape[1], rows):
            top = max(0, start - RESNET_REACH)
            band = planes[:, top : start + rows + RESNET_REACH]
            maps = self.resnet.maps(np.zeros_like(band) if np.isnan(band[0]).all() else band)[1:]
            scales = [len(cells) / band.shape[1] for cells in maps]
            bands.append([m[round((start - top) * s) :][: round(rows * s)] for m, s in zip(maps, scales, strict=True)])
        return [np.vstack(stage) for stage in zip(*bands, strict=True)]

    def _tokens(self, planes: Floats) -> Floats:
        rows, columns = (n // GRID for n in planes.shape[1:])
        places = [(down, across) for down in _windows(rows) for across in _windows(columns)]
        total = np.zeros((len(DINOV2_LAYERS), rows, columns, self.dinov2.layers[0].channels), np.float32)
        weights = np.full((rows, columns, 1), 1e-6, np.float32)

        def tokens(place: tuple[slice, slice]) -> Floats | None:
            window = planes[:, *(slice(GRID * span.start, GRID * span.stop) for span in place)]
            if np.isnan(window[0]).all():
                return None
            maps = self.dinov2.maps(window, self.dinov2.input_multiple / GRID, DINOV2_LAYERS[-1] + 1)
            return np.stack([maps[layer] for layer in DINOV2_LAYERS])

        for place, found in zip(places, spread(tokens, places), strict=True):
            if found is not None:
                taper = np.outer(*(np.bartlett(n + 2)[1:-1] for n in found.shape[1:3])).astype(np.float32)[..., None]
                total[:, *place] += found * taper
                weights[place] += taper
        total /= weights
        return total


def _windows(cells: int) -> list[slice]:
    """The last one is moved back to fit."""
    side, step = min(cells, WINDOW // GRID), WINDOW_STEP // GRID
    return [slice(start, start + side) for start in [*range(0, cells - side, step), cells - side]]
