"""Labelling by the least Gaussian-smoothed cost, as Skretting and Husøy (2006) do."""

import numpy as np
from numpy.typing import NDArray

from texcore.arrays import Floats, Mask
from texcore.kernels.compiling import inlined, kernel
from texcore.kernels.threads import spread
from texcore.protocol import PixelLabels

TRUNCATE = 4.0
BAND_ROWS = 64
SHARPNESS = 10.0


def gaussian_reach(sigma: float) -> int:
    """How far a pixel's cost spreads: the margin that tiles need for it."""
    return int(TRUNCATE * sigma + 0.5)


def gaussian_labels(costs: Floats, mask: Mask, sigma: float, sharpness: float = SHARPNESS) -> PixelLabels:
    """Give each pixel the class whose costs, (classes, height, width), are least around it.

    Borders are reflected, and costs outside the mask are never used. Confidence is the logistic function of
    `sharpness` times the lead over the next class.
    """
    reach, (height, width) = gaussian_reach(sigma), mask.shape
    taps = np.exp(-0.5 * (np.arange(reach + 1) / max(sigma, 1e-3)) ** 2)
    taps = np.pad(taps / (2 * taps.sum() - 1), (0, -reach % 4)).astype(np.float32)
    rows, columns = (np.pad(np.arange(n), len(taps) - 1, "symmetric") for n in mask.shape)
    whole = bool(mask.all())
    costs = np.require(costs if whole else np.where(mask, costs, np.float32(0)), np.float32, ["C", "W"])
    inside = None if whole else mask[None].astype(np.float32)
    labels, confidence = np.empty(mask.shape, np.uint16), np.empty(mask.shape, np.uint8)

    def label_band(top: int) -> None:
        band = slice(top, min(height, top + BAND_ROWS))
        best, second = np.full((2, band.stop - top, width), np.inf, np.float32)
        _two_least(costs, taps, rows[top:], columns, best, second, labels[band])
        lead = second - best
        if inside is not None:
            best.fill(np.inf)
            _two_least(inside, taps, rows[top:], columns, best, second, np.empty_like(labels[band]))
            lead /= np.maximum(best, np.float32(1e-12))
        confidence[band] = (255 / (1 + np.exp(-sharpness * lead)) + 0.5).astype(np.uint8) * mask[band]
        labels[band] *= mask[band]

    spread(label_band, range(0, height, BAND_ROWS))
    return PixelLabels(labels, confidence)


@inlined
def _add_pairs(total: Floats, taps: Floats, before: tuple[Floats, ...], after: tuple[Floats, ...]) -> None:
    """Four taps a pass, so that the total is loaded and stored a quarter as often."""
    a0, a1, a2, a3 = before
    b0, b1, b2, b3 = after
    t0, t1, t2, t3 = taps[0], taps[1], taps[2], taps[3]
    for x in range(len(total)):
        total[x] += t0 * (a0[x] + b0[x]) + t1 * (a1[x] + b1[x]) + t2 * (a2[x] + b2[x]) + t3 * (a3[x] + b3[x])


@kernel("void(f4[:,:,::1], f4[::1], i8[::1], i8[::1], f4[:,::1], f4[:,::1], u2[:,::1])", fastmath={"contract"})
def _two_least(
    costs: Floats,
    taps: Floats,
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    best: Floats,
    second: Floats,
    labels: NDArray[np.uint16],
) -> None:
    """Smooth a band of each class's costs, keeping the two least. `rows` and `columns` index the reflected plane."""
    reach, width = len(taps) - 1, costs.shape[2]
    line, total = np.empty(width + 2 * reach, np.float32), np.empty(width, np.float32)
    labels[:] = 1
    for index in range(len(costs)):
        plane = costs[index]
        for y in range(len(best)):
            middle, centre = line[reach : reach + width], plane[rows[y + reach]]
            for x in range(width):
                middle[x] = taps[0] * centre[x]
            for k in range(1, reach, 4):
                up, down = y + reach - k, y + reach + k
                above = (plane[rows[up]], plane[rows[up - 1]], plane[rows[up - 2]], plane[rows[up - 3]])
                below = (plane[rows[down]], plane[rows[down + 1]], plane[rows[down + 2]], plane[rows[down + 3]])
                _add_pairs(middle, taps[k:], above, below)
            for x in range(reach):
                line[x] = middle[columns[x]]
                line[reach + width + x] = middle[columns[reach + width + x]]
            for x in range(width):
                total[x] = taps[0] * middle[x]
            for k in range(1, reach, 4):
                left, right = reach - k, reach + k
                before = (line[left:], line[left - 1 :], line[left - 2 :], line[left - 3 :])
                after = (line[right:], line[right + 1 :], line[right + 2 :], line[right + 3 :])
                _add_pairs(total, taps[k:], before, after)
            least, next_least, label = best[y], second[y], labels[y]
            for x in range(width):
                next_least[x] = min(next_least[x], max(least[x], total[x]))
                label[x] = index + 1 if total[x] < least[x] else label[x]
                least[x] = min(least[x], total[x])
