"""A trained `patchnet` or default method, answering for one region."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from texcore.arrays import Arrays, Floats, json_value, numbered
from texcore.features.backbone import Backbone
from texcore.features.backbones import load_backbone
from texcore.features.cache import NO_CACHE, FeatureCache, content_key
from texcore.features.patch_network import PatchNetwork
from texcore.features.resampling import rescale
from texcore.heads.embedding import Embedding
from texcore.heads.regions.ensemble import NETWORK_FEATURES, Ensemble, predict
from texcore.heads.regions.sizes import SIZES, size_of, windows_of
from texcore.kernels.threads import side_by_side, spread
from texcore.protocol import Evidence, too_small
from texcore.region import Region
from texcore.sampling.sources import scale_factor
from texcore.sampling.warping import upright

MIN_AREA = 9
POINTS = 384


def backbone_features(backbones: Sequence[Backbone], crop: Floats, zoom: float, cache: FeatureCache) -> Floats:
    """Of one (channels, height, width) crop, end to end."""

    def compute() -> Arrays:
        return {"pooled": np.concatenate([backbone.pooled(crop, zoom) for backbone in backbones])}

    if not backbones:
        return np.zeros(0, np.float32)
    if cache is NO_CACHE:
        return compute()["pooled"]
    versions = [backbone.pretrained.sha256 for backbone in backbones]
    return cache.get(content_key("pooled", *versions, zoom, crop), compute)["pooled"]


class _View(NamedTuple):
    """A region's windows, resampled by `scale` to the model's pixel size."""

    size: int
    scale: float
    crops: list[Floats]
    areas: Floats

    def mean(self, measure: Callable[[Floats, float], Floats]) -> Floats:
        """Weighted by area. `measure` is given a crop and its share."""
        shares = self.areas / self.areas.sum()
        measured = spread(lambda n: measure(self.crops[n], shares.item(n)), range(len(shares)))
        mean: Floats = shares @ np.array(measured)
        return mean


class RegionModel:
    def __init__(self, arrays: Arrays, *, rotation_invariant: bool) -> None:
        self._rotation_invariant = rotation_invariant
        self._pixel_size = json_value(arrays["regions/pixel_size"])
        self._backbones = [load_backbone(name, arrays) for name in json_value(arrays["regions/backbones"])]
        self._networks = [PatchNetwork.from_arrays(part) for part in numbered("regions/networks", arrays)]
        self._centres, self._groups = arrays["regions/centres"], arrays["regions/groups"]
        self._zooms = arrays["regions/zooms"]
        self._embeddings = [Embedding(**part) for part in numbered("regions/embeddings", arrays)]
        self._ensembles = [
            [Ensemble.from_arrays(part) for part in numbered(f"regions/ensembles/{group}", arrays)]
            for group in range(len(self._embeddings))
        ]

    def examine(self, region: Region) -> Evidence:
        view = self._view(region)
        features = self._features(view, NO_CACHE)
        descriptor = self._descriptor(features, view.size)
        if not (ensembles := self._ensembles[self._groups[view.size]]):
            return Evidence(np.zeros((1, 0), np.float32), descriptor)
        scores, in_distribution = predict(self._networks, ensembles, features, self._centres[view.size])
        return Evidence(scores[0], descriptor, in_distribution[0], view.scale)

    def describe(self, region: Region, cache: FeatureCache = NO_CACHE) -> Floats:
        view = self._view(region)
        return self._descriptor(self._features(view, cache), view.size)

    def pretrained_features(self, region: Region, cache: FeatureCache = NO_CACHE) -> Floats:
        """The backbones' part alone, which no label has shaped. Empty without backbones."""
        view = self._view(region)
        features = view.mean(lambda crop, share: self._pretrained(crop, view.size, cache))
        return features - self._centres[view.size, NETWORK_FEATURES:][: len(features)]

    def similarity(self, query: Floats, references: Floats) -> Floats:
        return references @ query

    def _view(self, region: Region) -> _View:
        if region.area < MIN_AREA:
            raise too_small(f"{MIN_AREA} pixels")
        scale = scale_factor(region.area, region.pixel_size, self._pixel_size)
        size = size_of(region.area * scale**2, len(self._groups))
        windows = windows_of(region, SIZES[size].radius / scale)
        crops = [rescale(window.planes(np.nan), scale)[None] for window in windows]
        crops = list(map(upright, crops)) if self._rotation_invariant else crops
        return _View(size, scale, crops, np.array([window.area for window in windows], np.float32) * scale**2)

    def _pretrained(self, crop: Floats, size: int, cache: FeatureCache) -> Floats:
        return backbone_features(self._backbones, crop[0], float(self._zooms[size]), cache)

    def _features(self, view: _View, cache: FeatureCache) -> Floats:
        """As one row."""
        total = float(view.areas.sum())

        def measure(crop: Floats, share: float) -> Floats:
            points = min(round(share * total) or 1, int(POINTS * share) + 1)
            networks = (partial(network.features, crop, points) for network in self._networks)
            pretrained, first, *others = side_by_side(partial(self._pretrained, crop, view.size, cache), *networks)
            return np.concatenate([first, pretrained, *others], axis=None)

        return view.mean(measure)[None]

    def _descriptor(self, features: Floats, size: int) -> Floats:
        return np.asarray(self._embeddings[self._groups[size]].describe(features - self._centres[size])[0])
