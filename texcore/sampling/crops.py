"""Random regions cut from the sources, under varied light or as another photograph would show them."""

import functools
import math

import numpy as np

from texcore.arrays import Array, Floats, Mask
from texcore.nn.augmentation import rephotograph, rotations, viewpoints
from texcore.sampling.random_regions import random_shape
from texcore.sampling.sources import Sources
from texcore.sampling.warping import AS_LIT, upright, warp

SHAPES = 48
MAX_STEP = 1.45
"""A view whose pixels lie further apart than this is read from the picture at half its size."""
LIGHT = 0.06
"""The typical change of gain, contrast and offset. Most regions change less, and a few much more."""
TURNED_LIGHT = 0.14
"""A surface that turns also meets the light differently."""


def draw(shares: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` indices in random order, each as near to its share as whole numbers allow."""
    edges = np.cumsum(shares)
    marks = (np.arange(count) + rng.random()) * (edges[-1] / count)
    return np.asarray(np.searchsorted(edges, rng.permutation(marks), side="right"))


def cut(sources: Sources, chosen: Array, radius: int, rng: np.random.Generator) -> Floats:
    """One random region from each of the `chosen` sources. None is empty."""
    count, frames = len(chosen), sources.frames[chosen]
    matrices = rotations(rng.uniform(0, 2 * np.pi, count) if sources.turning else np.zeros(count))
    strength = (TURNED_LIGHT if sources.turning else LIGHT) * rng.exponential(size=count).clip(0, 3)
    gain, curve, offset = rng.normal(0, strength, (3, count))
    light = np.stack([0.2 * offset, np.exp(gain) * (1 + 2 * curve), -2 * np.exp(gain) * curve], axis=1)
    shapes = _shapes(radius)[rng.integers(SHAPES, size=count)]
    centres = _centres(sources, frames, radius, rng)
    crops = warp(sources.pixels, frames, sources.channels, shapes, centres, matrices, light.astype(np.float32))
    if sources.channels > 1:
        crops *= np.exp(rng.normal(0, 0.15 * strength, (sources.channels, count))).T[..., None, None].astype(np.float32)
    crops.clip(0, 1, out=crops)
    return upright(crops) if sources.turning else crops


def recapture(sources: Sources, chosen: Array, radius: int, rng: np.random.Generator) -> Floats:
    """As `cut`, but each region is seen as in another photograph."""
    count, frames = len(chosen), sources.frames[chosen]
    matrices = viewpoints(count, rng)
    steps = np.sqrt(np.linalg.det(matrices))
    centres = _centres(sources, frames, np.rint(radius * steps).astype(int)[:, None], rng)
    shapes = _shapes(radius)[rng.integers(SHAPES, size=count)]
    crops = np.empty((count, sources.channels, *shapes.shape[1:]), np.float32)
    for factor, (pixels, all_frames) in ((1, (sources.pixels, sources.frames)), (2, sources.halved)):
        some = np.flatnonzero((steps > MAX_STEP) == (factor == 2))
        if not len(some):
            continue
        place = centres[some] // factor, matrices[some] / factor
        lit = AS_LIT.repeat(len(some), axis=0)
        crops[some] = warp(pixels, all_frames[chosen[some]], sources.channels, shapes[some], *place, lit, reflect=True)
    rephotograph(crops, rng)
    return upright(crops) if sources.turning else crops


def _centres(sources: Sources, frames: Array, radius: int | Array, rng: np.random.Generator) -> Array:
    """Pixels inside their masks, away from the edges where there is room."""
    margins = np.minimum(radius, (frames[:, 1:] - 1) // 2)
    centres = np.zeros_like(margins)
    missed = np.arange(len(frames))
    for _attempt in range(8):
        centres[missed] = rng.integers(margins[missed], frames[missed, 1:] - margins[missed])
        missed = np.flatnonzero(np.isnan(sources.pixels[frames[:, 0] + centres[:, 0] * frames[:, 2] + centres[:, 1]]))
        if not len(missed):
            break
    for index in missed:
        start, height, width = frames[index]
        inside = np.flatnonzero(~np.isnan(sources.pixels[start : start + height * width]))
        centres[index] = divmod(rng.choice(inside), width)
    return np.asarray(centres)


@functools.cache
def _shapes(radius: int) -> Mask:
    """Lobed outlines and, one in four, boxes, all of about a disc's area."""
    rng, reach = np.random.default_rng(radius), math.ceil(1.2 * radius)
    shapes = np.zeros((SHAPES, 2 * reach + 1, 2 * reach + 1), bool)
    for number, canvas in enumerate(shapes):
        stretch = np.exp(rng.uniform(-0.3, 0.3) * np.array([1, -1]))
        shape = random_shape(radius, rng) if number % 4 else np.ones(np.rint(1.77 * radius * stretch).astype(int), bool)
        shape = shape[: len(canvas), : len(canvas)]
        top, left = (reach - n // 2 for n in shape.shape)
        canvas[top : top + shape.shape[0], left : left + shape.shape[1]] = shape
    return shapes
