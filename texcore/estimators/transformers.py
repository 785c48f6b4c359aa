"""Features of images, or of the parts under their masks, as scikit-learn transformers. None needs fitting."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from texcore.arrays import Array
from texcore.errors import InputError
from texcore.estimators.inputs import Images, Masks, regions_of
from texcore.features.backbone import Backbone
from texcore.features.backbones import BACKBONES, backbone_arrays, load_backbone
from texcore.features.cache import FeatureCache
from texcore.features.weights import default_weights
from texcore.heads.regions.inference import backbone_features
from texcore.heads.regions.sizes import SIZES, size_of, windows_of
from texcore.images.intensities import check_query
from texcore.kernels.threads import spread
from texcore.methods.tables import KINDS, feature_names, feature_table
from texcore.region import Region


class _Features(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self, X: Images, y: object = None, masks: Masks = None) -> Self:
        return self

    def fit_transform(self, X: Images, y: object = None, masks: Masks = None) -> Array:
        found: Array = self.transform(X, masks)
        return found

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, False, True
        return tags


class TextureFeatures(_Features):
    """The classical features, computed only from pixels inside the mask, in named columns.

    Parameters
    ----------
    kinds : Any of "haralick", "sumdiff" and "wavelet".
    params : Options by kind, as `{"haralick": {"levels": 32}}`.
    """

    def __init__(self, kinds: Sequence[str] = KINDS, params: Mapping[str, Mapping[str, object]] | None = None) -> None:
        self.kinds, self.params = kinds, params

    def transform(self, X: Images, masks: Masks = None) -> Array:
        tables = spread(lambda region: feature_table(region, self.kinds, self.params), regions_of(X, masks))
        return np.array([list(table.values()) for table in tables])

    def get_feature_names_out(self, input_features: object = None) -> Array:
        return np.array(feature_names(self.kinds, self.params), object)


class BackboneFeatures(_Features):
    """A pretrained network's layers, each averaged under the mask.

    Parameters
    ----------
    backbone : "dinov2" or "resnet18". It is downloaded when it is first used.
    cache_dir : A folder in which to keep the features.
    """

    def __init__(self, backbone: str = "dinov2", *, cache_dir: str | None = None) -> None:
        self.backbone, self.cache_dir = backbone, cache_dir

    def transform(self, X: Images, masks: Masks = None) -> Array:
        backbone, cache = _running(self.backbone), FeatureCache(self.cache_dir)

        def pooled(region: Region) -> Array:
            check_query(region := region.trimmed())
            windows = windows_of(region, (size := SIZES[size_of(region.area)]).radius)
            rows = [backbone_features([backbone], window.planes(np.nan), size.zoom, cache) for window in windows]
            return np.asarray(np.average(rows, axis=0, weights=[window.area for window in windows]), np.float32)

        return np.array(spread(pooled, regions_of(X, masks)))

    def get_feature_names_out(self, input_features: object = None) -> Array:
        layers = enumerate(_running(self.backbone).layers)
        return np.array([f"{self.backbone}_{n}_{c}" for n, layer in layers for c in range(layer.channels)], object)


@functools.cache
def _running(name: str) -> Backbone:
    if name not in BACKBONES:
        raise InputError("invalid_params", f"There is no backbone {name!r}. Use {' or '.join(BACKBONES)}.")
    return load_backbone(name, backbone_arrays(name, default_weights))
