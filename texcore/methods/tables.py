"""The papers' features of a region, as named columns."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from texcore.errors import InputError
from texcore.methods.cooccurrence import Cooccurrence, CooccurrenceParams
from texcore.methods.nearest import NearestReference, checked_region
from texcore.methods.sumdiff_features import SumDiffFeatures, SumDiffFeaturesParams
from texcore.methods.wavelet import Wavelet, WaveletParams
from texcore.params import Params
from texcore.region import Region

HARALICK = ("energy", "contrast", "correlation", "entropy")
SUMDIFF = ("mean", "variance", "energy", "covariance", "entropy", "contrast", "homogeneity", "shade", "prominence")
DIRECTIONS = (0, 45, 90, 135)
SUBBANDS = "avhd"
"""PyWavelets' letters, by whether the high-pass filter ran down the columns (2) and along the rows (1)."""

type Options = Mapping[str, Mapping[str, object]] | None


class _Kind(NamedTuple):
    method: type[NearestReference[Any]]
    params: type[Params]
    names: Callable[[Any], Iterable[str]]


def _offset_names(features: Sequence[str], distances: int) -> Iterable[str]:
    return (f"{name}_d{d}_{angle}" for d, angle, name in product(range(1, distances + 1), DIRECTIONS, features))


def _packet_names(params: WaveletParams) -> Iterable[str]:
    """Each channel's path in the packet tree, less the low-pass channel of each depth."""
    for depth in range(1 if params.split_threshold else params.depth, params.depth + 1):
        for row, column in list(product(range(1 << depth), repeat=2))[1:]:
            yield "".join(SUBBANDS[2 * (row >> bit & 1) + (column >> bit & 1)] for bit in reversed(range(depth)))


_KINDS = {
    "haralick": _Kind(Cooccurrence, CooccurrenceParams, lambda params: _offset_names(HARALICK, params.distances)),
    "sumdiff": _Kind(SumDiffFeatures, SumDiffFeaturesParams, lambda params: _offset_names(SUMDIFF, params.distances)),
    "wavelet": _Kind(Wavelet, WaveletParams, _packet_names),
}
KINDS = tuple(_KINDS)


def feature_names(kinds: Sequence[str] = KINDS, params: Options = None) -> list[str]:
    """Such as `haralick_contrast_d1_45`, at distance 1 and 45°, and `wavelet_aahd`, a path in the packet tree."""
    return [f"{kind}_{name}" for kind, chosen in _parsed(kinds, params) for name in _KINDS[kind].names(chosen)]


def feature_table(region: Region, kinds: Sequence[str] = KINDS, params: Options = None) -> dict[str, float]:
    """`params` has each kind's options, by kind. An offset that no pair of the region's pixels has gives NaN."""
    region = checked_region(region).trimmed()
    values = [
        v for kind, chosen in _parsed(kinds, params) for v in _KINDS[kind].method.measure(region, chosen).tolist()
    ]
    return dict(zip(feature_names(kinds, params), values, strict=True))


def _parsed(kinds: Sequence[str], params: Options) -> list[tuple[str, Params]]:
    kinds, params = [kinds] if isinstance(kinds, str) else kinds, params or {}
    if unknown := {*kinds, *params} - _KINDS.keys():
        raise InputError("invalid_params", f"There are no features {min(unknown)!r}. Use: {', '.join(KINDS)}.")
    return [(kind, _KINDS[kind].params.parse(params.get(kind))) for kind in dict.fromkeys(kinds)]
