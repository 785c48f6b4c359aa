"""What the methods of García-Sevilla and Petrou (2001) share: a region takes the class of its nearest reference."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from texcore.arrays import Array, Arrays, Floats
from texcore.errors import InputError
from texcore.features.cache import NO_CACHE, FeatureCache
from texcore.images.intensities import check_query
from texcore.kernels.compiling import kernel
from texcore.kernels.threads import spread
from texcore.params import Params
from texcore.protocol import Evidence, Method, TrainingSet, too_small
from texcore.region import Box, Region
from texcore.stages import Progress

MIN_PIXELS = 9
MAX_PARTS = 4
MIN_DISTANCE = 1e-6


def plain_region(image: ArrayLike, mask: ArrayLike | None) -> Region:
    return checked_region(Region.of(image, mask))


def checked_region(region: Region) -> Region:
    """The input of a feature function, refused if its scale would read as a flat or clipped picture."""
    if 2 * region.area <= region.mask.size:
        region = region.trimmed()
    if region.pixels.dtype.kind == "f":
        check_query(region)
    elif region.pixels.dtype.itemsize > 2:
        raise InputError("invalid_image", f"Pixels are uint8, uint16 or floats from 0 to 1, not {region.pixels.dtype}.")
    return region


def tiles(region: Region, height: int, width: int) -> Iterator[Box]:
    """The cells of a grid over the region that hold any of it. Measuring cell by cell bounds memory."""
    rows, columns = region.mask.shape
    for y in range(0, rows, height):
        for x in range(0, columns, width):
            box = Box(x, y, min(width, columns - x), min(height, rows - y))
            if region.mask[box.slices].any():
                yield box


class NearestReference[P: Params]:
    """A method's `Fitted`. A subclass gives `measure`, and overrides whatever else is not as below.

    By default the distance is squared Euclidean, on features standardised over the references.
    """

    def __init__(self, arrays: Arrays, params: P) -> None:
        self.arrays, self.params = arrays, params

    @staticmethod
    def measure(region: Region, params: P) -> Array:
        """A reference's features, NaN where it gives no evidence."""
        raise NotImplementedError

    @staticmethod
    def scatter(region: Region, params: P) -> Array | None:
        """Each feature's variance within one reference, if the method weighs by that."""
        return None

    def query(self, region: Region) -> Array:
        """A query's features. Those that are NaN add nothing to a distance."""
        return self.measure(region, self.params)

    def distances(self, query: Floats, references: Floats) -> Floats:
        return squared_distances(query, references, self.arrays["weights"])

    def describe(self, region: Region, cache: FeatureCache = NO_CACHE) -> Floats:
        _check_area(region)
        return _completed(self.measure(region, self.params), self.arrays["means"])

    def similarity(self, query: Floats, references: Floats) -> Floats:
        return -self.distances(np.ascontiguousarray(query, np.float32), np.ascontiguousarray(references, np.float32))

    def examine(self, region: Region) -> Evidence:
        _check_area(region)
        query = self.query(region).astype(np.float32)
        nearest = np.minimum.reduceat(self.distances(query, self.arrays["descriptors"]), self.arrays["class_starts"])
        # Distances grow by orders of magnitude from smooth textures to rough ones. Their ratios calibrate well.
        scores = -np.log(np.maximum(nearest, np.float32(MIN_DISTANCE)))
        return Evidence(scores[None], query, scores.max(keepdims=True)[None])

    @classmethod
    def method(cls, name: str, summary: str, params: type[P], metric: str) -> Method[P]:
        return Method(name, summary, params, metric, _fit, cls, _part_count, cls._measure_part)

    @classmethod
    def _measure_part(cls, data: TrainingSet[P], part: int, progress: Progress) -> Arrays:
        members = [(index, reference) for index, group in enumerate(data.by_class) for reference in group]
        members = members[part :: _part_count(len(data.classes), data.params)]

        def measured(number: int) -> tuple[int, Array, Array | None] | None:
            progress(number / len(members))
            index, reference = members[number]
            region = reference.load()
            if region.area < MIN_PIXELS:
                return None
            region = region.trimmed()
            try:
                return index, cls.measure(region, data.params).astype(np.float32), cls.scatter(region, data.params)
            except InputError:
                return None

        found = [row for row in spread(measured, range(len(members))) if row]
        return {
            "classes": np.array([index for index, _, _ in found], np.int64),
            "descriptors": np.array([features for _, features, _ in found], np.float32),
            "scatters": np.array([scatter for _, _, scatter in found if scatter is not None], np.float32),
        }


def _part_count(class_count: int, params: object) -> int:
    return min(class_count, MAX_PARTS)


def _check_area(region: Region) -> None:
    if region.area < MIN_PIXELS:
        raise too_small(f"{MIN_PIXELS} pixels")


def _fit[P: Params](data: TrainingSet[P], parts: Sequence[Arrays], progress: Progress) -> Arrays:
    classes = np.concatenate([part["classes"] for part in parts])
    sizes = np.bincount(classes, minlength=len(data.classes))
    if not sizes.all():
        raise InputError(
            "region_too_small",
            f"Every reference of the class {data.classes[sizes.argmin()]!r} is too small or thin to measure. "
            f"Add one with a patch of at least {MIN_PIXELS} pixels.",
        )
    descriptors = np.concatenate([part["descriptors"] for part in parts if len(part["classes"])])
    descriptors = descriptors[np.argsort(classes, kind="stable")]
    means = _known_mean(descriptors)
    if scatters := [part["scatters"] for part in parts if len(part["scatters"])]:
        variances = _known_mean(np.concatenate(scatters)) + 1e-12
    else:
        variances = _known_mean(np.square(descriptors - means))
        variances[variances <= np.square(1e-7 * means)] = np.inf
    return {
        "descriptors": _completed(descriptors, means),
        "class_starts": np.cumsum(sizes) - sizes,
        "means": np.nan_to_num(means).astype(np.float32),
        "weights": np.nan_to_num(1 / variances).clip(max=1e12).astype(np.float32),
    }


def _known_mean(rows: Array) -> Array:
    """Column means without the NaNs, and NaN for a column of nothing else."""
    with np.errstate(invalid="ignore"):
        means: Array = np.nansum(rows, axis=0, dtype=float) / np.isfinite(rows).sum(axis=0)
    return means


def _completed(features: Array, means: Array) -> Floats:
    """A reference's missing features become average ones. Skipping them would make it near to everything."""
    return np.where(np.isnan(features), np.nan_to_num(means), features).astype(np.float32)


@kernel(
    "f4[::1](Array(f4, 1, 'C', True), Array(f4, 2, 'C', True), Array(f4, 1, 'C', True))",
    fastmath={"reassoc", "contract"},
)
def squared_distances(query: Floats, references: Floats, weights: Floats) -> Floats:
    """Σ weight × difference² to each row, over the query's features that are not NaN."""
    known, used = np.zeros(len(query), np.float32), np.zeros(len(query), np.float32)
    for k in range(len(query)):
        if not np.isnan(query[k]):
            known[k], used[k] = query[k], weights[k]
    distances = np.empty(len(references), np.float32)
    for row in range(len(references)):
        total = np.float32(0)
        for k in range(len(query)):
            total += used[k] * (known[k] - references[row, k]) * (known[k] - references[row, k])
        distances[row] = total
    return distances
