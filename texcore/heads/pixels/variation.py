"""Random changes of pose and light for a training mosaic's cells."""

import numpy as np
from scipy import ndimage

from texcore.arrays import Array, Floats, Mask
from texcore.kernels.compiling import kernel
from texcore.nn.augmentation import rotations

WARPED_SHARE = 0.35
TURN, SHEAR, ZOOM = 0.06, 0.04, 0.1
CONTRAST, GAIN, TINT, SHARPENING = 0.15, 0.12, 0.02, 0.07
RELIT_SHARE = 0.3
BLURRED_SHARE = 0.12


def distortions(count: int, turning: bool, rng: np.random.Generator) -> Array:
    """Most cells copy their pixels exactly, since resampling changes the finest grain."""
    matrices = rotations(rng.normal(0, TURN, count)) @ (np.eye(2) + rng.normal(0, SHEAR, (count, 2, 2)))
    matrices *= np.exp(rng.normal(0, ZOOM, (count, 1, 1)))
    matrices[rng.random(count) >= WARPED_SHARE] = np.eye(2)
    if turning:
        angles = np.where(
            rng.random(count) < 0.2, rng.integers(4, size=count) * np.pi / 2, rng.uniform(0, 2 * np.pi, count)
        )
        matrices = rotations(angles) @ matrices
    return matrices


def relit(values: Floats, mask: Mask, cells: Array, count: int, rng: np.random.Generator) -> Floats:
    """Each cell with its own contrast, gain, tint and sharpness; at times, the whole blurred or under other light."""

    def noise(spread: float, planes: int = 1) -> Floats:
        return rng.normal(0, spread, (planes, count)).astype(np.float32)

    areas = np.maximum(np.bincount(cells[mask], minlength=count), 1)
    means = np.array([np.bincount(cells.ravel(), plane.ravel(), count) / areas for plane in values], np.float32)
    contrast, gain = np.exp(noise(CONTRAST)), np.exp(noise(GAIN) + noise(TINT, len(values)))
    values = _adjusted(values, cells, noise(SHARPENING)[0], contrast * gain, means * (1 - contrast) * gain)
    if rng.random() < BLURRED_SHARE:
        sigma = rng.uniform(0.4, 0.9)
        share = ndimage.gaussian_filter(mask.astype(np.float32), sigma)
        values = ndimage.gaussian_filter(values * mask, (0, sigma, sigma)) / np.maximum(share, np.float32(1e-6))
    if rng.random() < RELIT_SHARE:
        gamma, light = np.exp(rng.normal([0, -0.05], 0.15)).astype(np.float32)
        values = values**gamma * light
    return values.clip(0, 1)


@kernel("f4[:,:,::1](f4[:,:,::1], i8[:,::1], f4[::1], f4[:,::1], f4[:,::1])")
def _adjusted(values: Floats, cells: Array, sharpening: Floats, factors: Floats, offsets: Floats) -> Floats:
    """Sharpen, scale and shift each pixel as its cell says, within 0 to 1."""
    result, last = np.empty_like(values), len(cells) - 1
    for channel in range(len(values)):
        plane = values[channel]
        for y in range(last + 1):
            for x in range(last + 1):
                around = plane[max(y - 1, 0), x] + plane[min(y + 1, last), x]
                around += plane[y, max(x - 1, 0)] + plane[y, min(x + 1, last)]
                cell = cells[y, x]
                value = plane[y, x] + sharpening[cell] * (plane[y, x] - around / 4)
                result[channel, y, x] = min(max(value * factors[channel, cell] + offsets[channel, cell], 0), 1)
    return result
