"""How unlike its class a place is, for models that hold Gaussians of the U-Net's features (Defard et al., 2021).

Training makes none: a model that has its references answers with its anomaly head. Each class's pixels are shown to
the network alone, and the zone near the edge of a mask has Gaussians of its own.
"""

import numpy as np
from scipy import ndimage

from texcore.arrays import Array, Arrays, Floats, Mask, under
from texcore.heads.pixels.costs import HEADS, head_maps
from texcore.heads.pixels.unet import GRID
from texcore.nn.tape import constants
from texcore.region import Box, Region
from texcore.stages import Progress

GAUSSIANS = "pixels/gaussians"
"""By class, zone and map: a whitening matrix over a mean."""
CELL = HEADS["near"]
EDGE_CELLS = 3
USUAL_SCORE = 0.05


def gaussian_novelty(arrays: Arrays, region: Region, labels: Array, progress: Progress) -> Floats:
    """For each pixel, the log of the squared Mahalanobis distance from its class: under 0 for most usual ones."""
    layers, gaussians, values = under("pixels/layers", arrays), arrays[GAUSSIANS], region.planes()
    padding = [(0, -n % GRID) for n in labels.shape]
    values, labels = np.pad(values, [(0, 0), *padding]), np.pad(labels, padding)
    result = np.full((labels.shape[0] // CELL, labels.shape[1] // CELL), -np.inf, np.float32)
    for label in np.unique(labels[labels > 0]):
        progress(label / len(gaussians))
        x, y, width, height = Box.around(labels == label)
        rows, columns = (slice(a - a % GRID, b + -b % GRID) for a, b in ((y, y + height), (x, x + width)))
        inside, edge, features = _features(layers, values[:, rows, columns], labels[rows, columns] == label)
        found = np.zeros(len(edge), np.float32)
        for zone, own in zip((~edge, edge), gaussians[label - 1].astype(np.float32), strict=True):
            for part, gaussian in zip(features, own, strict=True):
                found[zone] += np.log(_distances(part[zone], gaussian)) / len(features)
        target = result[rows.start // CELL : rows.stop // CELL, columns.start // CELL : columns.stop // CELL]
        target[inside] = np.maximum(target[inside], found)
    result -= USUAL_SCORE
    return result.repeat(CELL, axis=0).repeat(CELL, axis=1)[: len(region.mask), : region.mask.shape[1]]


def _features(layers: Arrays, values: Floats, mask: Mask) -> tuple[Mask, Mask, Floats]:
    """The cells that the mask touches, which of those are near its edge, and their (maps, cells, channels)."""
    maps = head_maps(constants(layers), np.pad(values * mask, [(0, 0), (GRID, GRID), (GRID, GRID)]), np.pad(mask, GRID))
    near, far = (maps[name].values[1:-1, 1:-1] for name in ("near", "far"))
    planes = (ndimage.uniform_filter(near, (3, 3, 1)), far.repeat(2, axis=0).repeat(2, axis=1))
    cells, rim = mask.reshape(len(mask) // CELL, CELL, -1, CELL), GRID // CELL
    inside = np.asarray(cells.any(axis=(1, 3)))
    deep = ndimage.minimum_filter(cells.all(axis=(1, 3)), 2 * EDGE_CELLS + 1, mode="constant")
    return inside, ~deep[inside], np.stack([plane[rim:-rim, rim:-rim][inside] for plane in planes])


def _distances(rows: Floats, gaussian: Floats) -> Floats:
    distances: Floats = np.square((rows - gaussian[-1]) @ gaussian[:-1]).sum(axis=1) + np.float32(1e-6)
    return distances
