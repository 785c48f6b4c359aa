"""What a method provides. Training, queries, comparisons and the API know methods only through this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from texcore.arrays import Arrays, Floats
from texcore.errors import InputError
from texcore.features.cache import NO_CACHE, FeatureCache
from texcore.features.weights import Weights
from texcore.params import Params
from texcore.references import Reference
from texcore.region import Intensities, Region
from texcore.stages import Progress


@dataclass(frozen=True, eq=False)
class TrainingSet[P: Params]:
    references: Sequence[Reference]
    """Their regions come trimmed, and set to `intensities`. Only a method that `learns_unlabelled` sees no label."""
    classes: tuple[str, ...]
    params: P
    seed: int
    intensities: Intensities
    weights: Weights
    trial: bool = False
    """True for the fit that only serves calibration, from which some references or parts of them are held out."""
    cache: FeatureCache = NO_CACHE

    @cached_property
    def by_class(self) -> list[list[Reference]]:
        groups: dict[str | None, list[Reference]] = {label: [] for label in self.classes}
        for reference in self.references:
            groups.setdefault(reference.label, []).append(reference)
        return [groups[label] for label in self.classes]


@dataclass(frozen=True, eq=False)
class Evidence:
    """What a method makes of a query region."""

    scores: Floats
    """(ensemble members, classes); higher is likelier. Calibration weighs the members. Most methods have one."""
    descriptor: Floats
    """The query's side of `Fitted.similarity`."""
    in_distribution: Floats | None = None
    """(domains, scores): low for a region unlike every class, if the method can tell. Most methods have one of each."""
    scale: float = 1
    """What the region was resampled by."""


@dataclass(frozen=True, eq=False)
class PixelLabels:
    labels: NDArray[np.uint16]
    """(height, width): a class's index plus 1, or 0 outside the mask and where a pixel is left unlabelled."""
    confidence: NDArray[np.uint8]
    """(height, width): 0 to 255."""


class Segmenter(Protocol):
    """It may also give a `max_tile` if it needs much memory per pixel, and a `stride` if it reads on a coarse grid."""

    def margin(self, params: Any) -> int:
        """How many pixels of context a tile needs on each side."""

    def segment(self, region: Region, params: Any, progress: Progress) -> PixelLabels:
        """Label every pixel of one tile. `params` is of the method's `segment_params`."""


class Fitted(Protocol):
    """A trained method. It is immutable, and is called from many threads."""

    def examine(self, region: Region) -> Evidence:
        """Raises `too_small` if the region cannot be measured."""

    def describe(self, region: Region, cache: FeatureCache = NO_CACHE) -> Floats:
        """A reference's side of `similarity`."""

    def similarity(self, query: Floats, references: Floats) -> Floats:
        """One score for each row of `references`; higher is nearer."""


@dataclass(frozen=True)
class Head[P: Params]:
    fit: Callable[[TrainingSet[P], Progress], Arrays]
    """Gives arrays under the head's name, as `pixels/…`, and under `backbones/` those of the backbones that it uses."""
    min_classes: int = 0


@dataclass(frozen=True)
class Method[P: Params]:
    name: str
    summary: str
    params: type[P]
    metric: str
    """What `similarity` computes. `cosine` promises the dot product of unit vectors, which is indexed fastest."""
    fit: Callable[[TrainingSet[P], Sequence[Arrays], Progress], Arrays]
    """Given the outputs of `fit_part`, if there are any, makes everything that `load` needs."""
    load: Callable[[Arrays, P], Fitted]
    parts: Callable[[int, P], int] = field(default=lambda class_count, params: 0)
    """How many calls of `fit_part` workers can share."""
    fit_part: Callable[[TrainingSet[P], int, Progress], Arrays] | None = None
    segment_params: type[Params] | None = None
    load_segmenter: Callable[[Arrays, P], Segmenter] | None = None
    colour: bool = False
    learns_unlabelled: bool = False
    needs_download: bool = False
    heads: Mapping[str, Head[P]] = field(default_factory=dict)
    """Those that are fitted apart from the rest, when a model is first asked for them."""
    self_validating: bool = False
    """`fit` holds data out by itself, and returns what `Calibration.fit` takes under `validation/`, so it runs once."""


def too_small(least: str) -> InputError:
    return InputError("region_too_small", f"The region is too small or thin to measure: it needs at least {least}.")
