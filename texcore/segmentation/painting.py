"""The paint loop: labelling one picture from the strokes on it, again after every stroke."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache
from scipy import ndimage

from texcore.arrays import Array
from texcore.errors import InputError, LimitError
from texcore.features.cache import content_key
from texcore.features.weights import Weights, default_weights
from texcore.heads.pixels.hypercolumns import Hypercolumns, feature_maps, fit_projections
from texcore.heads.pixels.inference import SegmentParams
from texcore.heads.pixels.pretrained import Backbones, pretrained_arrays
from texcore.heads.pixels.scribbles import StrokeClassifier
from texcore.images.intensities import check_query, survey
from texcore.references import Reference
from texcore.region import Box, Region
from texcore.regions import Annotation
from texcore.segmentation.result import Segmentation
from texcore.segmentation.tiling import check_size, segment

if TYPE_CHECKING:
    from texcore.model import Model

MAX_PIXELS = 2048 * 2048
MAX_VALUES = 16 * MAX_PIXELS
"""Pixels times classes, and pixels times channels."""
CACHE_BYTES = 512 << 20
MODEL_GAIN, MODEL_EXAMPLES, CORRECTED_REACH = 6.0, 3000, 24
"""A model's labels are a feature of this size, and this many of them per class are examples, away from corrections."""


def check_paintable(box: Box, depth: int = 1) -> None:
    """Refuse a box that is too large, with that many classes or channels."""
    if box.width * box.height > (most := min(MAX_PIXELS, MAX_VALUES // depth)):
        raise LimitError(
            "too_large_to_paint",
            f"The area is {box.width} × {box.height}, and painting it is limited to {most:,} pixels. "
            "Choose a region, or store the annotated image and train a model.",
        )


class Painter:
    """Keeps the features of the pictures that it saw last, up to `max_bytes`. Threads may share one."""

    def __init__(self, weights: Weights = default_weights, max_bytes: int = CACHE_BYTES) -> None:
        self._weights, self._lock = weights, threading.Lock()
        self._identities = WeakKeyDictionary["Model", object]()
        self._cache = LRUCache[object, tuple[Any, int]](max_bytes, getsizeof=lambda entry: entry[1])

    def segment(
        self,
        region: Region,
        annotations: Sequence[Annotation],
        params: Mapping[str, object] | None = None,
        *,
        model: Model | None = None,
        pretrained: bool = True,
    ) -> Segmentation:
        """Annotated pixels keep their labels. With a `model`, the annotations correct its result."""
        options, region = SegmentParams.parse(params), region.trimmed()
        if options.reject_unknown:
            raise InputError("invalid_params", "reject_unknown does not go with annotations. Paint the unknown parts.")
        check_size(region)
        classes, strokes = _painted(region, annotations, model.classes if model else ())
        check_paintable(region.box, region.pixels.shape[2])
        key = content_key(region.pixels, region.mask)
        columns, warnings = self._kept((key, pretrained), lambda: self._features(region, pretrained))
        examples = strokes
        if model:
            base = self._kept((key, self._identities.setdefault(model, object())), lambda: _model_labels(model, region))
            columns, examples = _with_model(columns, strokes, base, len(classes))
        found = StrokeClassifier.fit([columns], [examples], len(classes)).labelled(columns, options.smoothness)
        labels, confidence = np.where(strokes, strokes, found.labels), np.where(strokes, 255, found.confidence)
        return Segmentation(classes, region.box, labels, confidence, warnings)

    @cached_property
    def _backbones(self) -> Backbones:
        return Backbones.load(pretrained_arrays(self._weights))

    def _features(self, region: Region, pretrained: bool) -> tuple[tuple[Hypercolumns, list[str]], int]:
        whole = Reference("image", None, (region.box.height, region.box.width), region.area, lambda: region)
        seen = region.read_as(survey([whole], colour=True))
        planes = seen.planes(np.nan)
        maps = feature_maps(planes, self._backbones if pretrained else None)
        columns = Hypercolumns.of(planes, maps, fit_projections([maps]))
        return (columns, check_query(seen)), columns.nbytes

    def _kept[T](self, key: object, compute: Callable[[], tuple[T, int]]) -> T:
        """`compute` gives a value and its size in bytes."""
        with self._lock:
            entry: tuple[T, int] | None = self._cache.get(key)
        if entry is None:
            entry = compute()
            with self._lock:
                if entry[1] <= self._cache.maxsize:
                    self._cache[key] = entry
        return entry[0]


def _painted(region: Region, annotations: Sequence[Annotation], known: Sequence[str]) -> tuple[tuple[str, ...], Array]:
    """The classes, and each pixel's index in them plus 1. Where annotations overlap, the smaller one holds."""
    inside = [
        (label, shared.relative_to(region.box).slices, selection.mask[shared.relative_to(selection.box).slices])
        for _, label, selection in annotations
        if label is not None and (shared := selection.box.intersection(region.box))
    ]
    inside = [(label, place, kept) for label, place, mask in inside if (kept := mask & region.mask[place]).any()]
    classes = tuple(dict.fromkeys([*known, *(label for label, *_ in inside)]))
    if len(classes) < 2:
        raise InputError("too_few_classes", f"Paint at least 2 classes. The annotations show {len(classes)} here.")
    check_paintable(region.box, len(classes))
    strokes = np.zeros(region.mask.shape, np.uint16)
    for label, place, mask in sorted(inside, key=lambda entry: -np.count_nonzero(entry[2])):
        strokes[place][mask] = classes.index(label) + 1
    return classes, strokes


def _model_labels(model: Model, region: Region) -> tuple[Array, int]:
    labels = segment(model, region).labels
    return labels, labels.nbytes


def _with_model(columns: Hypercolumns, strokes: Array, base: Array, classes: int) -> tuple[Hypercolumns, Array]:
    """The features and examples that make the perceptron copy a model, except on what resembles the corrections."""
    corrected = ndimage.maximum_filter((strokes > 0) & (strokes != base), 2 * CORRECTED_REACH + 1)
    chances = MODEL_EXAMPLES / np.bincount(base.ravel()).clip(1)
    chosen = (np.random.default_rng(0).random(base.shape) < chances[base]) & ~corrected
    one_hot = np.zeros((*columns.maps[0].shape[:2], classes), np.float32)
    one_hot[: len(base), : base.shape[1]] = np.float32(MODEL_GAIN) * (base[..., None] == np.arange(1, classes + 1))
    return replace(columns, maps=[*columns.maps, one_hot]), np.where(strokes, strokes, base * chosen)
