"""Random parts of sound tiles, and synthetic defects in the manner of DRAEM (Zavrtanik et al., 2021)."""

import numpy as np
import PIL.Image
from PIL import ImageDraw
from scipy import ndimage

from texcore.arrays import Array, Floats, Mask
from texcore.features.resampling import resize
from texcore.heads.anomalies.filters import blur
from texcore.heads.anomalies.tiles import CELL, Tile
from texcore.region import Box

PIXELS_PER_DEFECT = 30_000
SUPERSAMPLING = 2


def with_defects(tile: Tile, rng: np.random.Generator) -> tuple[Tile, list[Mask]]:
    """The tile with a few lines, spots and patches, or one large area changed, and the mask of each."""
    planes, masks, shape = tile.planes, [], tile.mask.shape
    large = rng.random() < 0.25
    for _ in range(1 if large else 1 + rng.poisson(tile.mask.sum() / PIXELS_PER_DEFECT)):
        centre = _random_pixel(tile.mask, rng)
        if not large and rng.random() < 0.4:
            opacity, changed = _line(shape, centre, rng), _shaded(planes, rng)
        else:
            radius = min(shape) * rng.uniform(0.2, 0.6) if large else _log_uniform(3, min(36, min(shape) / 4), rng)
            opacity = _blob(shape, centre, radius, rng)
            changed = _retextured(planes, rng) if radius > 6 and rng.random() < 0.7 else _shaded(planes, rng)
        planes = planes + opacity * (changed.clip(0, 1) - planes)
        masks.append((opacity > 0.3 * opacity.max()) & tile.mask)
    return Tile(planes.astype(np.float32), tile.mask), masks


def random_part(tile: Tile, rng: np.random.Generator) -> Tile:
    """A blob or a ring of the tile, as a query's mask might select it."""
    centre, radius = _random_pixel(tile.mask, rng), _log_uniform(CELL, 8 * CELL, rng)
    mask = tile.mask & (_blob(tile.mask.shape, centre, radius, rng) > 0)
    if radius > 4 * CELL and rng.random() < 0.5:
        mask &= _blob(tile.mask.shape, centre, radius - 2 * CELL, rng) == 0
    if not mask.any():
        return tile
    rows, columns = Box.around(mask).slices
    return Tile.masked(tile.planes[:, rows, columns], mask[rows, columns])


def _random_pixel(mask: Mask, rng: np.random.Generator) -> Array:
    return np.array(np.unravel_index(rng.choice(np.flatnonzero(mask)), mask.shape))


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(low * (high / low) ** rng.random())


def _noise(shape: tuple[int, ...], grain: float, rng: np.random.Generator) -> Floats:
    """Smooth, with a deviation of about 1 and features about `grain` pixels across."""
    return resize(rng.standard_normal([2 + int(n / grain) for n in shape], np.float32), *shape)


def _line(shape: tuple[int, ...], centre: Array, rng: np.random.Generator) -> Floats:
    """A scratch or a crack: straight or wandering, and fainter in places."""
    steps = int(_log_uniform(8, 130, rng))
    bend, jitter = rng.normal(0, rng.uniform(0, 0.15), steps).cumsum(), rng.normal(0, rng.uniform(0, 0.6), steps)
    headings = rng.uniform(0, 2 * np.pi) + bend + jitter
    path = 3 * np.c_[np.cos(headings), np.sin(headings)].cumsum(axis=0)
    points = (path - path[steps // 2] + centre[::-1]) * SUPERSAMPLING
    canvas = PIL.Image.new("L", (shape[1] * SUPERSAMPLING, shape[0] * SUPERSAMPLING))
    width = round(_log_uniform(1, 6, rng) * SUPERSAMPLING)
    ImageDraw.Draw(canvas).line(points.ravel().tolist(), 255, width, "curve")
    drawn = blur(np.asarray(canvas.reduce(SUPERSAMPLING), np.float32), 0.8) / 255
    return np.asarray(drawn * (0.8 + 0.2 * _noise(shape, 8, rng)).clip(0.3, 1), np.float32)


def _blob(shape: tuple[int, ...], centre: Array, radius: float, rng: np.random.Generator) -> Floats:
    """A ragged ellipse, with a sharp or a soft edge."""
    rows, columns = (np.indices(shape) - centre[:, None, None]).astype(np.float32)
    angle, stretch = rng.uniform(0, np.pi), _log_uniform(1, 2, rng)
    along, across = rows * np.cos(angle) + columns * np.sin(angle), columns * np.cos(angle) - rows * np.sin(angle)
    reach = np.hypot(along / stretch, across * stretch) / radius + rng.uniform(0, 0.25) * _noise(shape, radius, rng)
    softness = _log_uniform(1, min(8, 1 + radius / 2), rng)
    return np.asarray((0.5 + (1 - reach) * radius / softness).clip(0, 1), np.float32)


def _shaded(planes: Floats, rng: np.random.Generator) -> Floats:
    """Darker, as holes and cracks are, or lighter, or tinted, by a few times the material's own contrast."""
    contrast = max(0.015, float((planes - blur(planes, 6)).std()))
    shift = np.full((len(planes), 1, 1), -1.0 if rng.random() < 0.7 else 1.0)
    if np.ptp(planes, axis=0).any() and rng.random() < 0.3:
        shift = shift * rng.random() + rng.normal(0, 0.5, shift.shape)
    return np.asarray(planes + shift * contrast * _log_uniform(1.5, 7, rng), np.float32)


def _retextured(planes: Floats, rng: np.random.Generator) -> Floats:
    """The material turned and magnified, smoothed, roughened or replaced with noise, and often shaded too."""
    background, shape = blur(planes, 16), planes.shape[1:]
    detail = planes - background
    match rng.integers(4):
        case 0:
            angle = rng.uniform(0.5, np.pi - 0.5)
            turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) / rng.uniform(1.2, 3)
            detail = np.stack([ndimage.affine_transform(plane, turn, order=1, mode="mirror") for plane in detail])
        case 1:
            detail = blur(detail, int(rng.integers(2, 5)))
        case 2:
            detail = detail * rng.uniform(1.6, 3)
        case _:
            noise = _noise(shape, _log_uniform(2, 16, rng), rng)
            detail = rng.uniform(0, 0.7) * detail + noise * max(0.015, detail.std()) * _log_uniform(0.7, 3, rng)
    shade = (_shaded(planes, rng) - planes) * rng.random() if rng.random() < 0.6 else 0
    return np.asarray(background + detail + shade, np.float32)
