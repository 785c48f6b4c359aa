"""What the memory bank compares: for each cell of a tile, a backbone's tokens or filter statistics."""

import numpy as np
from scipy import ndimage

from texcore.arrays import Floats
from texcore.features.backbone import Backbone
from texcore.heads.anomalies.filters import Responses
from texcore.heads.anomalies.tiles import Tile

BACKBONE = "dinov2"
BACKBONE_LAYERS = slice(1, 5)
"""After blocks 4, 6, 9 and 12. The shallow ones place a defect best, and the deep ones ignore harmless variation."""

type Cells = list[Floats]
"""For each layer, shallowest first, (cells, features)."""


def cell_features(tile: Tile, backbone: Backbone | None) -> Cells:
    """Of the cells inside the mask. A backbone sees only grey or RGB, so other channels add the filters to it."""
    if backbone is None:
        statistics = Responses(tile).cell_statistics()
        layers = [statistics, ndimage.uniform_filter(statistics, (3, 3, 1))]
    else:
        layers = backbone.maps(tile.planes, depth=BACKBONE_LAYERS.stop)[BACKBONE_LAYERS]
        if len(tile.planes) not in (1, 3):
            layers.insert(0, Responses(tile).cell_statistics())
    return [np.asarray(layer[tile.inside], np.float32) for layer in layers]


def joined(parts: list[Cells]) -> Cells:
    return [np.concatenate(layer) for layer in zip(*parts, strict=True)]
