"""Finding pictures that are the same but for size, compression, brightness or contrast."""

import numpy as np
import PIL.Image
from scipy.cluster.hierarchy import DisjointSet
from scipy.fft import dctn

from texcore.arrays import Floats
from texcore.region import Region, unit_scale
from texcore.stages import Progress

THUMBNAIL_SIDE = 48
FREQUENCIES = 16
MIN_CORRELATION = 0.9
BLOCK_PAIRS = 1 << 24


def signature(region: Region) -> Floats:
    """A perceptual hash before its rounding to bits: the low frequencies of a thumbnail's DCT, as a unit vector.

    Their magnitudes are compressed, or a few strong ones, from shading or a regular pattern, would make different
    pictures of one surface look alike. A flat region has all zeros.
    """
    step = max(1, min(region.mask.shape) // 2048)
    grey, inside = unit_scale(region.pixels[::step, ::step]).mean(axis=2), region.mask[::step, ::step]
    if not inside.any() or not np.ptp(grey[inside]):
        return np.zeros(FREQUENCIES**2 - 1, np.float32)
    centred = PIL.Image.fromarray(np.where(inside, grey - grey[inside].mean(), np.float32(0)))
    thumbnail = np.asarray(centred.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), PIL.Image.Resampling.BILINEAR))
    low = dctn(thumbnail, norm="ortho")[:FREQUENCIES, :FREQUENCIES].ravel()[1:]
    compressed: Floats = np.tanh(low / (2 * np.median(np.abs(low)) + np.float32(1e-20)))
    return compressed / (np.linalg.norm(compressed) + np.float32(1e-20))


def join_near_duplicates(groups: DisjointSet, signatures: Floats, progress: Progress) -> None:
    """Merge the groups of the row numbers whose signatures agree."""
    step = max(1, BLOCK_PAIRS // len(signatures))
    for start in range(0, len(signatures), step):
        progress(start / len(signatures))
        alike = signatures[start : start + step] @ signatures[: start + step].T >= MIN_CORRELATION
        for row, first in enumerate(alike.argmax(axis=1).tolist()):
            if alike[row, first]:
                groups.merge(start + row, first)
