"""The tile model of Skretting and Husøy (2006), section 3: a texture is a tiled floor, sampled on a turned grid."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from texcore.arrays import Array, Floats

TILE_A = np.array([[1, 0, 1, 0], [2, 0, 2, 2], [1, 0, 1, 0], [2, 2, 2, 0]]) / 2
TILE_B = (
    np.array(
        [
            [1, 1, 0, 1, 1, 0],
            [1, 1, 0, 1, 1, 0],
            [2, 2, 0, 2, 2, 2],
            [1, 1, 0, 1, 1, 0],
            [1, 1, 0, 1, 1, 0],
            [2, 2, 2, 2, 2, 0],
        ]
    )
    / 2
)


@dataclass(frozen=True, eq=False)
class TileTexture:
    tile: Array
    """Grey levels at control points, each in the middle of its cell of a unit square. Between them it is bilinear."""
    angle: float
    """Degrees between the pixel grid and the tiles."""
    spacing: float
    """The distance between pixels, in tiles."""

    def render(self, shape: tuple[int, int], phase: tuple[float, float] = (0.0, 0.0)) -> Floats:
        """An image of (height, width), whose top left pixel lies at `phase`, (x, y) on the floor."""
        rows, columns = np.indices(shape) * self.spacing
        cos, sin = np.cos(np.radians(self.angle)), np.sin(np.radians(self.angle))
        x, y = phase[0] + cos * columns - sin * rows, phase[1] + sin * columns + cos * rows
        points = [y % 1 * self.tile.shape[0] - 0.5, x % 1 * self.tile.shape[1] - 0.5]
        image: Floats = map_coordinates(self.tile.astype(float), points, np.float32, order=1, mode="grid-wrap")
        return image

    def sample(self, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
        """An image at a random phase."""
        return self.render(shape, (rng.random(), rng.random()))


PAPER_TEXTURES = {
    f"{name}-{angle}-{spacing}": TileTexture(tile, angle, spacing)
    for name, tile in (("A", TILE_A), ("B", TILE_B))
    for angle, spacing in ((20, 0.083), (15, 0.083), (15, 0.052))
}
"""The six braided textures of section 6.1."""


def paper_mosaic(rng: np.random.Generator, size: int = 256) -> tuple[Floats, Array]:
    """`PAPER_TEXTURES` in two rows of three cells, and each pixel's index among them."""
    rows, columns = np.indices((size, size))
    truth = rows * 2 // size * 3 + columns * 3 // size
    return np.choose(truth, [texture.sample((size, size), rng) for texture in PAPER_TEXTURES.values()]), truth
