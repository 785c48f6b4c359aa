"""Turning any method's scores into probabilities, by region size, from held-out regions."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from texcore.arrays import Array, Arrays
from texcore.protocol import Evidence

LEAST_TRIALS = 12
DOUBT = 0.3
"""How many trials' worth of the targets is spread over all classes, so that no errors is not certainty."""
UNKNOWN_SHARE = 0.03
"""The share of held-out regions, all of known classes, that fall under the familiarity threshold."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """Expert weights and a familiarity threshold at a few region sizes, interpolated in the logarithm of area."""

    log_areas: Array
    weights: Array
    """(sizes, experts)"""
    thresholds: Array

    @classmethod
    def fit(cls, trials: Arrays) -> Self | None:
        """From the `scores`, `familiarity`, true `class`, `area` and `radius` of held-out regions, if enough."""
        rows = []
        for radius in np.unique(trials["radius"]):
            chosen = trials["radius"] == radius
            if chosen.sum() >= LEAST_TRIALS:
                weights = _fit_weights(trials["scores"][chosen].astype(float), trials["class"][chosen])
                threshold = np.quantile(trials["familiarity"][chosen], UNKNOWN_SHARE)
                rows.append((np.log(trials["area"][chosen]).mean(), weights, threshold))
        rows.sort(key=lambda row: row[0])
        return cls(*(np.array(column) for column in zip(*rows, strict=True))) if rows else None

    def weigh(self, evidence: Evidence, area: int) -> tuple[Array, bool]:
        """Each class's logit, and whether the region is familiar."""
        place = float(np.interp(math.log(area), self.log_areas, np.arange(len(self.log_areas))))
        below, above, share = math.floor(place), math.ceil(place), place % 1
        weights, threshold = ((1 - share) * t[below] + share * t[above] for t in (self.weights, self.thresholds))
        return weights @ evidence.scores, evidence.familiarity is None or bool(evidence.familiarity >= threshold)


def _fit_weights(scores: Array, truth: Array) -> Array:
    """Positive weights of greatest likelihood."""
    count, experts, classes = scores.shape
    scale = scores.std(axis=2).mean(axis=0) + 1e-9
    scores = scores / scale[:, None]
    targets = (np.eye(classes)[truth] * count + DOUBT / classes) / (count + DOUBT)

    def loss(weights: Array) -> tuple[float, Array]:
        logs = log_softmax(np.einsum("e,nec->nc", weights, scores), axis=1)
        return -(targets * logs).sum() / count, np.einsum("nc,nec->e", np.exp(logs) - targets, scores) / count

    weights: Array = minimize(loss, np.ones(experts), jac=True, bounds=[(1e-3, 1e3)] * experts).x / scale
    return weights
