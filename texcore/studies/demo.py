"""Colour textures from the tile model, and a mosaic of them to try a model on."""

import numpy as np
from numpy.typing import NDArray

from texcore.studies.tile_model import TILE_A, TILE_B, TileTexture

NOISE = 4.0
"""Standard deviation, in 8-bit levels."""
QUERY_SEED = 1_000_003

_BRICK = np.ones((8, 12))
_BRICK[::4] = _BRICK[1:4, 0] = _BRICK[5:, 6] = 0
_DOT = np.outer([0, 0.1, 0.9, 1, 0.9, 0.1], [0, 0.1, 0.9, 1, 0.9, 0.1])
_TWILL = np.array([np.roll([1, 0.8, 0.1, 0, 0.4], shift) for shift in range(5)])

# In alphabetical order, as a model's classes are: the texture, and the colours of its 0 and its 1.
_FABRICS = {
    "basket": (TileTexture(TILE_A, 20, 0.05), (92, 58, 28), (236, 198, 132)),
    "brick": (TileTexture(_BRICK, 3, 0.037), (222, 208, 190), (168, 68, 50)),
    "denim": (TileTexture(_TWILL, 8, 0.13), (28, 48, 98), (126, 162, 208)),
    "dots": (TileTexture(_DOT, 40, 0.09), (104, 62, 128), (238, 218, 240)),
    "tartan": (TileTexture(TILE_B, -12, 0.045), (18, 62, 48), (168, 208, 142)),
}


def demo_textures(size: int = 256, seed: int = 0) -> dict[str, NDArray[np.uint8]]:
    """RGB images of (size, size, 3), by name in alphabetical order. Each seed gives its own phases and noise."""
    rng, images = np.random.default_rng(seed), {}
    for name, (texture, low, high) in _FABRICS.items():
        colours = low + texture.sample((size, size), rng)[..., None] * np.subtract(high, low)
        images[name] = np.rint(colours + rng.normal(0, NOISE, (size, size, 1))).clip(0, 255).astype(np.uint8)
    return images


def demo_query(size: int = 384) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """An RGB mosaic of four wavy quarters around a lobed middle, and each pixel's index in `demo_textures`."""
    y, x = (np.indices((size, size)) + 0.5) / size - 0.5
    truth = 2 * (y > 0.05 * np.sin(11 * x)) + (x > 0.05 * np.sin(9 * y))
    truth[np.hypot(x, y) < 0.23 + 0.025 * np.cos(5 * np.arctan2(y, x))] = 4
    image: NDArray[np.uint8] = np.choose(truth[..., None], list(demo_textures(size, QUERY_SEED).values()))
    return image, truth.astype(np.uint8)
