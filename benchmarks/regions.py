"""Features of one irregular region, from a grey image and a mask, beside the libraries that users would call."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import mahotas
import numpy as np
import pywt
from PIL import Image
from skimage.feature import graycomatrix, graycoprops

from benchmarks.harness import Row, best_times, compare
from texcore.arrays import Array, Mask
from texcore.methods.cooccurrence import cooccurrence_features
from texcore.methods.wavelet import wavelet_energies
from texcore.region import Box
from texcore.studies.masks import RADII, fourier_masks

LEVELS, DISTANCES = 8, 3


def run(data: Path) -> Iterator[Row]:
    """Everyone is given the mask's bounding box, and computes the same offsets or channels."""
    picture = np.asarray(Image.open(data / "brodatz/D29.png").convert("L"))
    for radius in (20, 90):
        shape = fourier_masks(symmetric=False)[4, RADII.index(radius)]
        box = Box.around(shape).slices
        image, mask = picture[box].copy(), shape[box].copy()
        works = [partial(work, image, mask) for work in (cooccurrence_features, _scikit_image, _mahotas)]
        ours, *theirs = best_times(*works, rounds=15, calls=30)
        (seconds, peer), (slower_seconds, slower) = sorted(zip(theirs, ("scikit-image", "mahotas"), strict=True))
        note = f"{LEVELS} levels, {4 * DISTANCES} offsets; {slower} takes {1000 * slower_seconds:.2f} ms"
        yield Row(f"Co-occurrence features, radius {radius}", ours, peer, seconds, note)
        yield compare(
            f"Wavelet energies, radius {radius}",
            partial(wavelet_energies, image, mask),
            "PyWavelets",
            partial(_pywavelets, image, mask),
            note="db2, 256 channels",
            rounds=15,
            calls=3,
        )


def _scikit_image(image: Array, mask: Mask) -> list[Array]:
    levels, steps = np.where(mask, image // (256 // LEVELS), LEVELS), np.arange(1, DISTANCES + 1)
    straight = graycomatrix(levels, steps, [0, np.pi / 2], LEVELS + 1, symmetric=True)
    diagonal = graycomatrix(levels, steps * np.sqrt(2), [np.pi / 4, 3 * np.pi / 4], LEVELS + 1, symmetric=True)
    counts = np.concatenate([straight, diagonal], axis=3)[:LEVELS, :LEVELS]
    return [graycoprops(counts, name) for name in ("ASM", "contrast", "correlation", "entropy")]


def _mahotas(image: Array, mask: Mask) -> list[Array]:
    levels = (image // (256 // LEVELS) + 1) * mask
    return [mahotas.features.haralick(levels, ignore_zeros=True, distance=d) for d in range(1, DISTANCES + 1)]


def _pywavelets(image: Array, mask: Mask) -> list[float]:
    side, mean = 1 << (max(mask.shape) - 1).bit_length(), image[mask].mean()
    square = np.full((side, side), mean)
    square[Box((side - mask.shape[1]) // 2, (side - mask.shape[0]) // 2, *mask.shape[::-1]).slices][mask] = image[mask]
    scale = side**2 / np.count_nonzero(mask)
    channels = pywt.WaveletPacket2D(square, "db2", "periodization", maxlevel=4).get_level(4)
    return [np.abs(channel.data).mean() * scale for channel in channels]
