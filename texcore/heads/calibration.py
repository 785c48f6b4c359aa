"""Turning any method's scores into probabilities, by region size, from its scores on held-out regions.

A method may score for two domains: regions taken as the references were, and other photographs. A logistic gate on its
in-distribution scores then says how likely each is, and the probabilities are a mixture of the domains' own.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, log_softmax

from texcore.arrays import Array, Arrays
from texcore.protocol import Evidence

MIN_REGIONS = 12
LABEL_SMOOTHING = 0.3
"""How many regions' worth of the targets is spread over all classes, so that no errors is not certainty."""
WEIGHT_PENALTY = 15
"""On squared departures from the prior, in regions' worth of loss. A few hundred regions cannot settle many weights."""
GATE_PRIOR = 8
"""Over the radius, the prior log odds of the first domain. A tiny region of another photograph can seldom be named."""
FALSE_REJECTION_RATES = (0.035, 0.08)
"""For each domain, the share of regions of known classes that may fall under the threshold."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """Fitted at a few region sizes, and interpolated in the logarithm of area."""

    log_areas: Array
    weights: Array
    """(sizes, domains, ensemble members)"""
    thresholds: Array
    """(sizes, domains), on the last of each domain's in-distribution scores."""
    gates: Array
    """(sizes, 1 + in-distribution scores): the logit of the first domain, with its intercept first."""

    @classmethod
    def fit(cls, validation: Arrays) -> Self | None:
        """From held-out regions' `scores`, `in_distribution`, `class`, `domain`, `area` and `radius`, if enough.

        An ensemble also gives its `prior` weights for each region, as (regions, members), for scores of unit deviation.
        """
        rows, domain_count = [], validation["in_distribution"].shape[1]
        for radius in np.unique(validation["radius"]):
            part = {name: values[validation["radius"] == radius] for name, values in validation.items()}
            domains = [part["domain"] == domain for domain in range(domain_count)]
            if min(map(np.count_nonzero, domains)) < MIN_REGIONS / domain_count:
                continue
            in_distribution = part["in_distribution"].astype(float)
            gate = _fit_gate(in_distribution.reshape(len(in_distribution), -1), domains[0], radius)
            prior = part.get("prior", np.ones(part["scores"].shape[:2]))
            weights = [_fit_weights(part["scores"][own], part["class"][own], prior[own][0]) for own in domains]
            thresholds = [
                _threshold(in_distribution[chosen, domain, -1], FALSE_REJECTION_RATES[domain])
                for domain, chosen in enumerate(domains)
            ]
            rows.append((np.log(part["area"]).mean(), weights, thresholds, gate))
        rows.sort(key=lambda row: row[0])
        return cls(*(np.array(column) for column in zip(*rows, strict=True))) if rows else None

    def weigh(self, evidence: Evidence, area: int) -> tuple[Array, bool]:
        """Each class's logit, and whether the region is like any class."""
        place = float(np.interp(math.log(area * evidence.scale**2), self.log_areas, np.arange(len(self.log_areas))))
        below, above, share = math.floor(place), math.ceil(place), place % 1
        tables = self.weights, self.thresholds, self.gates
        weights, thresholds, gate = ((1 - share) * table[below] + share * table[above] for table in tables)
        if evidence.in_distribution is None:
            return weights[0] @ evidence.scores, True
        shares = _shares(gate, evidence.in_distribution)
        logits = weights @ evidence.scores
        logits -= logits.max(axis=1, keepdims=True)
        logits += np.log((shares + 1e-12) / np.exp(logits).sum(axis=1))[:, None]
        return np.logaddexp.reduce(logits), bool(shares @ (evidence.in_distribution[:, -1] - thresholds) >= 0)


def _threshold(scores: Array, rate: float) -> float:
    """The quantile one standard error below the rate, so that few held-out regions give a cautious threshold."""
    return float(np.quantile(scores, max(0, rate - math.sqrt(rate * (1 - rate) / len(scores)))))


def _shares(gate: Array, in_distribution: Array) -> Array:
    """The probability of each domain."""
    if len(in_distribution) == 1:
        return np.ones(1)
    first = expit(gate[0] + in_distribution.ravel() @ gate[1:])
    return np.array([first, 1 - first])


def _fit_gate(inputs: Array, first: Array, radius: float) -> Array:
    """Ridge logistic regression on balanced domains, plus the prior. Importing scikit-learn's would take longer."""
    if first.all():
        return np.zeros(1 + inputs.shape[1])
    centre, deviation = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    signed = np.where(first, 1, -1)[:, None] * np.c_[np.ones(len(inputs)), (inputs - centre) / deviation]
    shares = 0.5 / np.where(first, first.mean(), 1 - first.mean())

    def loss(weights: Array) -> tuple[float, Array]:
        margins, slopes = signed @ weights, np.r_[0, weights[1:]]
        return slopes @ slopes / 2 - shares @ log_expit(margins), slopes - shares * expit(-margins) @ signed

    intercept, *slopes = minimize(loss, np.zeros(signed.shape[1]), jac=True).x / np.r_[1, deviation]
    return np.array([intercept - centre @ slopes + GATE_PRIOR / radius, *slopes])


def _fit_weights(scores: Array, truth: Array, prior: Array) -> Array:
    """A multiple of the prior plus penalised amounts of each member, and then a temperature, by maximum likelihood."""
    deviations = np.sqrt(scores.astype(float).var(axis=2).mean(axis=0)) + 1e-9
    basis = np.vstack([prior / prior.sum(), np.eye(len(prior))]) / deviations
    weights = _likeliest(basis @ scores, truth) @ basis
    return np.asarray(_likeliest((weights @ scores)[:, None], truth) * weights)


def _likeliest(scores: Array, truth: Array) -> Array:
    """Weights, none negative, for (regions, terms, classes). All but the first are penalised."""
    count, terms, classes = scores.shape
    targets = (np.eye(classes)[truth] * count + LABEL_SMOOTHING / classes) / (count + LABEL_SMOOTHING)
    free = np.arange(terms) == 0

    def loss(weights: Array) -> tuple[float, Array]:
        logs, pull = log_softmax(weights @ scores, axis=1), WEIGHT_PENALTY * weights * ~free
        gradient = np.einsum("nc,nec->e", np.exp(logs) - targets, scores) + 2 * pull
        return (pull @ weights - (targets * logs).sum()) / count, gradient / count

    weights: Array = minimize(loss, 1.0 * free, jac=True, bounds=[(1e-3 * first, 1e3) for first in free]).x
    return weights
