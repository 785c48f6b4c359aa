"""A picture that is too large to read whole is learned from and indexed by square samples of it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from texcore.arrays import Floats
from texcore.errors import InputError
from texcore.features.cache import NO_CACHE, FeatureCache
from texcore.images.image import Image
from texcore.kernels.threads import spread
from texcore.model import Model
from texcore.region import Box
from texcore.retrieval.tiles import describe_tiles

SAMPLE_SIDE = 256
MAX_SAMPLES = 256
Sample = tuple[int, int, int, int, int]
"""A box, and the number of its pixels that have a value."""


def choose_samples(image: Image) -> list[Sample]:
    """Spread over the parts that hold detail. Each is trimmed, and at least half full."""

    def measure(box: Box) -> list[Sample]:
        window = image.window(box)
        return [(*window.trimmed().box, window.area)] if 2 * window.area >= window.mask.size else []

    samples = [sample for found in spread(measure, image.sample_boxes(SAMPLE_SIDE, MAX_SAMPLES)) for sample in found]
    if not samples:
        raise InputError("empty_region", "The image is empty: nearly all of its pixels are transparent or no data.")
    return samples


def describe_samples(
    model: Model, image: Image, samples: Sequence[Sample], cache: FeatureCache = NO_CACHE
) -> tuple[Floats, NDArray[np.int32]]:
    """As `describe_tiles`. The samples come most typical first, since the first row stands for the whole picture."""
    described = spread(lambda sample: describe_tiles(model, image.window(Box(*sample[:4])), cache), samples)
    found = [(vectors, boxes) for vectors, boxes in described if len(boxes)]
    if not found:
        return np.empty((0, 0), np.float32), np.empty((0, 4), np.int32)
    vectors, boxes = np.array([vectors[0] for vectors, _ in found]), np.array([boxes[0] for _, boxes in found])
    order = np.nansum((vectors - np.median(vectors, axis=0)) ** 2, axis=1).argsort(kind="stable")
    return vectors[order], boxes[order]
