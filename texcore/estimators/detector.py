"""Defect detection as a scikit-learn outlier detector."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from texcore.arrays import Array
from texcore.errors import InputError
from texcore.estimators.inputs import Images, Masks, references_of, regions_of
from texcore.heads.anomalies.detection import DEFAULT_FALSE_ALARM_RATE, Detection
from texcore.heads.anomalies.references import SOUND_LABEL
from texcore.training import train


class AnomalyDetector(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Finds defects in images of a material, after seeing three or more sound ones.

    As for scikit-learn's outlier detectors, 1 means sound and -1 faulty, and lower `score_samples` are less usual.

    Parameters
    ----------
    method : "default", or "patchnet", which needs no download and finds less.
    params : The method's options.
    false_alarm_rate : The share of sound images that may be called faulty. Changing it needs no new fit.
    random_state : The same seed and data give the same model.

    Attributes
    ----------
    model_ : The trained `Model`, which saves itself.

    Examples
    --------
    >>> detector = AnomalyDetector().fit(sound_images)
    >>> detector.predict([image])
    array([-1])
    >>> detector.detect(image).defects[0].box
    Box(x=210, y=96, width=34, height=12)
    """

    def __init__(
        self,
        method: str = "default",
        params: Mapping[str, object] | None = None,
        *,
        false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
        random_state: int = 0,
    ) -> None:
        self.method, self.params = method, params
        self.false_alarm_rate, self.random_state = false_alarm_rate, random_state

    def fit(self, X: Images, y: ArrayLike | None = None, masks: Masks = None) -> Self:
        """Without `y`, all images are sound. A mask selects the material of a sound one, or a faulty one's defects."""
        signs = np.ones(len(X)) if y is None else column_or_1d(y)
        if signs.dtype == bool or not np.isin(signs, [1, -1]).all() or 1 not in signs:
            raise InputError("invalid_request", "y is 1 for a sound image and -1 for a faulty one. Some must be sound.")
        references = references_of(X, [SOUND_LABEL if sign == 1 else "faulty" for sign in signs], masks)
        model = train(references, self.method, self.params, seed=self.random_state)
        model.detector.threshold(self.false_alarm_rate)  # fits the head, and refuses a bad rate
        self.model_ = model
        return self

    def detect(self, image: ArrayLike, mask: ArrayLike | None = None) -> Detection:
        """One image's score, decision, map and defects."""
        check_is_fitted(self)
        return self.model_.detect(image, mask, false_alarm_rate=self.false_alarm_rate)

    def score_samples(self, X: Images, masks: Masks = None) -> Array:
        """The negative of each image's anomaly score."""
        return np.asarray(-self._scores_and_thresholds(X, masks)[0])

    def decision_function(self, X: Images, masks: Masks = None) -> Array:
        """Each image's threshold less its anomaly score: negative if it is faulty."""
        scores, thresholds = self._scores_and_thresholds(X, masks)
        return np.asarray(thresholds - scores)

    def predict(self, X: Images, masks: Masks = None) -> Array:
        """1 for a sound image, and -1 for a faulty one."""
        return np.where(self.decision_function(X, masks) < 0, -1, 1)

    def fit_predict(self, X: Images, y: ArrayLike | None = None, masks: Masks = None) -> Array:
        return self.fit(X, y, masks).predict(X, masks if y is None else None)

    def _scores_and_thresholds(self, X: Images, masks: Masks) -> Array:
        check_is_fitted(self)
        found = (self.model_.detect(region, false_alarm_rate=self.false_alarm_rate) for region in regions_of(X, masks))
        return np.array([(one.score, one.threshold) for one in found]).reshape(-1, 2).T

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags
