"""Any method as a scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from texcore.arrays import Array, Floats
from texcore.estimators.inputs import Images, Masks, references_of, regions_of
from texcore.features.cache import FeatureCache
from texcore.kernels.threads import spread
from texcore.training import train


class TextureClassifier(ClassifierMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Names the texture of an image, or of the part of it under a mask.

    Parameters
    ----------
    method : The name of a method, such as "default", "patchnet" or "ftcm".
    params : The method's options.
    random_state : The same seed and data give the same model.
    cache_dir : A folder in which to keep backbone features between fits.

    Attributes
    ----------
    classes_ : The labels, in the order of the columns of `predict_proba`.
    model_ : The trained `Model`, which also segments, finds defects and saves itself.
    """

    def __init__(
        self,
        method: str = "default",
        params: Mapping[str, object] | None = None,
        *,
        random_state: int = 0,
        cache_dir: str | None = None,
    ) -> None:
        self.method, self.params, self.random_state, self.cache_dir = method, params, random_state, cache_dir

    def fit(self, X: Images, y: ArrayLike, masks: Masks = None) -> Self:
        """`X` holds (height, width) or (height, width, channels) arrays of any sizes, or `Region`s."""
        labels = column_or_1d(y)
        check_classification_targets(labels)
        self.classes_: Array = np.unique(labels)
        references, cache = references_of(X, list(map(str, labels)), masks), FeatureCache(self.cache_dir)
        self.model_ = train(references, self.method, self.params, seed=self.random_state, cache=cache)
        return self

    def predict_proba(self, X: Images, masks: Masks = None) -> Array:
        """(images, classes), calibrated."""
        check_is_fitted(self)
        found = (dict(answer.classes) for answer in spread(self.model_.classify, regions_of(X, masks)))
        rows = [[probabilities[str(label)] for label in self.classes_] for probabilities in found]
        return np.array(rows).reshape(-1, len(self.classes_))

    def predict(self, X: Images, masks: Masks = None) -> Array:
        """The likeliest label of each image. `model_.classify` also says when a texture is unknown."""
        best = self.predict_proba(X, masks).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def transform(self, X: Images, masks: Masks = None) -> Floats:
        """(images, length): each image's retrieval descriptor."""
        check_is_fitted(self)
        return np.array(spread(self.model_.describe, regions_of(X, masks)), np.float32)

    def fit_transform(self, X: Images, y: ArrayLike, masks: Masks = None) -> Floats:
        return self.fit(X, y, masks).transform(X, masks)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
