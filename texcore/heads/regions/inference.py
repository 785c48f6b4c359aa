"""A trained `patchnet` or default method, answering for one region."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched, product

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
from texcore.kernels.threads import spread
from texcore.protocol import Evidence, too_small
from texcore.region import Region
from texcore.sampling.sources import scale_factor
from texcore.sampling.warping import upright

MIN_AREA = 9
POINTS = 384


def backbone_features(backbones: Sequence[Backbone], crop: Floats, size: int, cache: FeatureCache) -> Floats:
    """Of one (channels, height, width) crop, end to end."""

    def compute() -> Arrays:
        return {"pooled": np.concatenate([backbone.pooled(crop, SIZES[size].zoom) for backbone in backbones])}

    if not backbones:
        return np.zeros(0, np.float32)
    if cache is NO_CACHE:
        return compute()["pooled"]
    versions = [backbone.pretrained.sha256 for backbone in backbones]
    return cache.get(content_key("pooled", *versions, SIZES[size].zoom, crop), compute)["pooled"]


class RegionModel:
    def __init__(self, arrays: Arrays, *, rotation_invariant: bool) -> None:
        self._rotation_invariant = rotation_invariant
        self._pixel_size = json_value(arrays["regions/pixel_size"])
        self._backbones = [load_backbone(name, arrays) for name in json_value(arrays["regions/backbones"])]
        self._networks = [PatchNetwork.from_arrays(part) for part in numbered("regions/networks", arrays)]
        self._centres, self._groups = arrays["regions/centres"], arrays["regions/groups"]
        self._embeddings = [Embedding(**part) for part in numbered("regions/embeddings", arrays)]
        self._ensembles = [
            [Ensemble.from_arrays(part) for part in numbered(f"regions/ensembles/{group}", arrays)]
            for group in range(len(self._embeddings))
        ]

    def examine(self, region: Region) -> Evidence:
        size, features, descriptor = self._measure(region, NO_CACHE)
        if not (ensembles := self._ensembles[self._groups[size]]):
            return Evidence(np.zeros((1, 0), np.float32), descriptor)
        scores, in_distribution = predict(self._networks, ensembles, features, self._centres[size])
        return Evidence(
            scores[0], descriptor, in_distribution[0], scale_factor(region.area, region.pixel_size, self._pixel_size)
        )

    def describe(self, region: Region, cache: FeatureCache = NO_CACHE) -> Floats:
        return self._measure(region, cache)[2]

    def pretrained_features(self, region: Region, cache: FeatureCache = NO_CACHE) -> Floats:
        """The backbones' part alone, which no label has shaped. Empty without backbones."""
        size, features, _ = self._measure(region, cache)
        width = sum(layer.channels for backbone in self._backbones for layer in backbone.layers)
        return np.asarray(features - self._centres[size], np.float32)[0, NETWORK_FEATURES:][:width]

    def similarity(self, query: Floats, references: Floats) -> Floats:
        return references @ query

    def _measure(self, region: Region, cache: FeatureCache) -> tuple[int, Floats, Floats]:
        """The region's size, its features as one row, and its descriptor."""
        if region.area < MIN_AREA:
            raise too_small(f"{MIN_AREA} pixels")
        scale = scale_factor(region.area, region.pixel_size, self._pixel_size)
        size = size_of(region.area * scale**2, len(self._groups))
        windows = windows_of(region, SIZES[size].radius / scale)
        areas = np.array([window.area for window in windows], np.float32)
        shares = areas / areas.sum()
        crops = [rescale(window.planes(np.nan), scale)[None] for window in windows]
        crops = list(map(upright, crops)) if self._rotation_invariant else crops

        def pretrained(number: int) -> Floats:
            return backbone_features(self._backbones, crops[number][0], size, cache)

        def learned(network: PatchNetwork, number: int) -> Floats:
            points = min(round(areas[number] * scale**2) or 1, int(POINTS * shares[number]) + 1)
            return np.asarray(network.features(crops[number], points)[0])

        first, *others = (partial(learned, network) for network in self._networks)
        extractors: list[Callable[[int], Floats]] = (
            [first, pretrained, *others] if self._backbones else [first, *others]
        )
        rows = spread(lambda job: job[0](job[1]), product(extractors, range(len(crops))))
        features = np.concatenate([shares @ part for part in batched(rows, len(crops), strict=True)])[None]
        return size, features, self._embeddings[self._groups[size]].describe(features - self._centres[size])[0]
