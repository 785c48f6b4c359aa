"""The two families of irregular masks of García-Sevilla and Petrou (2001), and their boundary score."""

import numpy as np

from texcore.arrays import Array, Mask

FRAME = 256
RADII = tuple(range(90, 15, -5))
HARMONICS = tuple(range(9))
AMPLITUDE = 0.4
"""The sum of all eight amplitudes. The paper's own add up to several radii, which turns shapes inside out."""

SYMMETRIC_FACTORS = np.array([0.51, 0.95, 0.14, 0.95, 0.31, 0.42, 0.83, 0.41])
SKEW_FACTORS = np.array([0.55, 0.03, 0.75, 0.54, 0.33, 0.79, 0.30, 0.45])
SKEW_PHASES = np.radians([48, 145, 73, 94, 270, 101, 175, 353])


def fourier_masks(*, symmetric: bool, side: int = FRAME) -> Mask:
    """[harmonics N, index into `RADII`, row, column]: 135 shapes centred in a frame, with radii scaled by side / 256.

    The outline is r0 [1 + Σ a(n) cos 2nθ] if `symmetric`, else r0 [1 + Σ a(n) cos((2n + 1)θ + φ(n))], for n ≤ N.
    """
    y, x = np.indices((side, side)) - (side - 1) / 2
    n, angles = np.arange(1, 9), np.arctan2(y, x)[..., None]
    factors = SYMMETRIC_FACTORS if symmetric else SKEW_FACTORS
    waves = np.cos(2 * n * angles if symmetric else (2 * n + 1) * angles + SKEW_PHASES)
    outlines = 1 + np.cumulative_sum(AMPLITUDE * factors / factors.sum() * waves, axis=2, include_initial=True)
    distances = np.hypot(x, y) * FRAME / side
    return np.array([[distances <= radius * outlines[..., count] for radius in RADII] for count in HARMONICS])


def recognisable(correct: Array) -> Mask:
    """Of cells [..., N, radius], those that are right along with every larger and smoother shape."""
    cells: Mask = np.logical_and.accumulate(np.logical_and.accumulate(correct, axis=-1), axis=-2)
    return cells
