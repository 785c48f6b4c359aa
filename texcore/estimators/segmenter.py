"""Segmentation as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from texcore.arrays import Array
from texcore.errors import InputError
from texcore.estimators.inputs import Images, Masks, references_of, regions_of
from texcore.heads.pixels.validation import class_ious
from texcore.region import Region
from texcore.segmentation.tiling import held_out_iou
from texcore.training import train


class TextureSegmenter(BaseEstimator):  # type: ignore[misc]
    """Labels every pixel of an image, having learned from whole masks, strokes or points.

    Parameters
    ----------
    method : "default", "patchnet" or "ftcm".
    params : The method's options.
    segment_params : Its options for segmenting, such as `smoothness`.
    random_state : The same seed and data give the same model.

    Attributes
    ----------
    classes_ : The label values, ascending.
    held_out_iou_ : Each value's IoU on annotations that training held out, or None where it could not.
    model_ : The trained `Model`, whose `segment` also gives confidence. Its classes are the values as text.
    """

    def __init__(
        self,
        method: str = "default",
        params: Mapping[str, object] | None = None,
        *,
        segment_params: Mapping[str, object] | None = None,
        random_state: int = 0,
    ) -> None:
        self.method, self.params, self.segment_params, self.random_state = method, params, segment_params, random_state

    def fit(self, X: Images, y: Sequence[ArrayLike]) -> Self:
        """`y` holds a (height, width) array of whole numbers for each image, in which 0 is unlabelled."""
        regions = regions_of(X)
        parts = [
            (region, str(value), labels == value)
            for region, labels in zip(regions, _label_images(regions, y), strict=True)
            for value in np.unique(labels[(labels > 0) & region.mask])
        ]
        self.classes_: Array = np.unique([int(name) for _, name, _ in parts])
        if len(self.classes_) < 2:
            raise InputError("too_few_classes", "Label at least 2 classes, from 1 up: 0 means unlabelled.")
        images, names, masks = zip(*parts, strict=True)
        references = references_of(images, names, masks)
        self.model_ = train(references, self.method, self.params, seed=self.random_state)
        self.model_.segmenter  # noqa: B018  (fits the head now)
        ious = held_out_iou(self.model_)
        self.held_out_iou_ = {value: ious.get(str(value)) for value in self.classes_.tolist()}
        return self

    def predict(self, X: Images, masks: Masks = None) -> list[Array]:
        """A label image for each image, with 0 outside its mask."""
        check_is_fitted(self)
        values, params = np.array([0, *map(int, self.model_.classes)]), self.segment_params or {}
        return [values[self.model_.segment(region, None, **params).labels] for region in regions_of(X, masks)]

    def score(self, X: Images, y: Sequence[ArrayLike]) -> float:
        """The mean over classes of intersection over union, on the labelled pixels."""
        images = _label_images(regions_of(X), y), self.predict(X)
        pixels = [np.concatenate([labels.ravel() for labels in part]) for part in images]
        values = np.union1d(np.unique(pixels), [0])
        truth, found = np.searchsorted(values, pixels)
        return float(np.nanmean(class_ious(truth, found, len(values) - 1)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array, tags.target_tags.required = False, True, True
        return tags


def _label_images(regions: Sequence[Region], y: Sequence[ArrayLike]) -> list[Array]:
    images = [np.asarray(labels) for labels in y]
    if [labels.shape for labels in images] != [region.mask.shape for region in regions]:
        raise InputError("mask_size", "Each image needs one label image of its own height and width.")
    if any(labels.dtype.kind not in "ui" or labels.min() < 0 for labels in images):
        raise InputError("invalid_request", "Labels are whole numbers from 1, with 0 for unlabelled pixels.")
    return images
