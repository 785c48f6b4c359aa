"""What the memory bank compares: for each cell of a tile, a backbone's tokens or filter statistics."""

import numpy as np
from scipy import ndimage

from texcore.arrays import Floats
from texcore.features.backbone import Backbone
from texcore.heads.anomalies.filters import cell_statistics
from texcore.heads.anomalies.tiles import Tile

BACKBONE = "dinov2"
FIRST_LAYER, LAYERS = 1, 4
"""After blocks 4, 6, 9 and 12. The shallow ones place a defect best, and the deep ones ignore harmless variation."""

type Cells = list[Floats]
"""For each layer, shallowest first, (cells, features)."""


def cell_features(tile: Tile, backbone: Backbone | None, count: int = LAYERS) -> Cells:
    """Of the cells inside the mask, from `count` of the backbone's layers.

    A backbone sees only grey or RGB, so other channels put the filters before it.
    """
    if backbone is None:
        statistics = cell_statistics(tile)
        layers = [statistics, ndimage.uniform_filter(statistics, (3, 3, 1))]
    else:
        layers = backbone.maps(tile.cells_only(), depth=FIRST_LAYER + count)[FIRST_LAYER:]
        if len(tile.planes) not in (1, 3):
            layers.insert(0, cell_statistics(tile))
    return [np.asarray(layer[tile.inside], np.float32) for layer in layers]


def joined(parts: list[Cells]) -> Cells:
    return [np.concatenate(layer) for layer in zip(*parts, strict=True)]
