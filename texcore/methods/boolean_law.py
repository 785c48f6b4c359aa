"""The one-dimensional Boolean model: its law of run lengths, and fitting it to counted runs.

Each position of a line is marked with probability p. A mark covers itself and the positions after it, a random
length in all. Covered positions are foreground.
"""

import functools
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtr

from texcore.arrays import Array, Floats
from texcore.kernels.compiling import kernel

Lengths = Literal["rayleigh", "normal"]

LONGEST_RUN = 255
"""Longer runs count as this long."""
LONGEST_MARK = 64
MIN_P, MAX_P = 0.005, 0.95
MIN_PROBABILITY = 1e-12
P_GRID = expit(np.linspace(logit(MIN_P), logit(MAX_P), 120))
SHAPES: dict[Lengths, Array] = {
    "rayleigh": np.geomspace(0.25, 64, 200)[:, None],
    "normal": np.array([(mean, s) for mean in np.geomspace(0.5, 64, 24) for s in np.geomspace(0.25, 32, 12)]),
}
"""The candidate laws of a mark's length: (σ,) or (μ, s)."""


def length_distribution(lengths: Lengths, shape: Sequence[float] | Array) -> Array:
    """C(k), the probability that a mark is at most k long, for k from 0 to `LONGEST_RUN`."""
    k = np.arange(LONGEST_RUN + 1)
    if lengths == "rayleigh":
        return np.asarray(-np.expm1(-(k**2) / (2 * shape[0] ** 2)))
    longer = ndtr((shape[0] - k - 0.5) / shape[1])
    return np.asarray(1 - longer / longer[0])


@kernel("f8[:, ::1](f8[::1], f8[::1])")
def foreground_law(p: Array, distribution: Array) -> Array:
    """P(a foreground run is m long) as [m, index of p], for marks whose length has that distribution function.

    With F(k) = 1 − p + p C(k) and U(j) = F(0) … F(j − 1), marks at 1 to m cover just those positions with probability
    D(m) = Σ [F(m) − F(j)] U(j) D(m − 1 − j) over j < m, and the law is D(m) (1 − p) / p. No term is negative.
    """
    count = len(distribution)
    clear, exact = np.ones((count, len(p))), np.zeros((count, len(p)))
    for j in range(1, count):
        for i in range(len(p)):
            # The floors keep clear of subnormal numbers, which are a hundred times slower.
            clear[j, i] = max(clear[j - 1, i] * (1 - p[i] + p[i] * distribution[j - 1]), 1e-100)
    exact[0].fill(1)
    for m in range(1, count):
        total = exact[m]
        for j in range(m):
            gap = distribution[m] - distribution[j]
            if gap <= 0:
                continue
            for i in range(len(p)):
                total[i] += gap * clear[j, i] * exact[m - 1 - j, i]
        for i in range(len(p)):
            total[i] = max(total[i] * p[i], 1e-100)
    for m in range(count):
        for i in range(len(p)):
            exact[m, i] *= (1 - p[i]) / p[i] if m else 0
    return exact


def _log_law(p: Array, lengths: Lengths, shape: Array) -> Array:
    logs: Array = np.log(np.maximum(foreground_law(p, length_distribution(lengths, shape)), MIN_PROBABILITY))
    return logs


@functools.cache
def log_laws(lengths: Lengths) -> Floats:
    """[index of p, run length, index of shape]"""
    laws = np.array([_log_law(P_GRID, lengths, shape).astype(np.float32) for shape in SHAPES[lengths]])
    return np.ascontiguousarray(laws.T)


@functools.cache
def _mark_laws(lengths: Lengths) -> Floats:
    """[index of shape, length − 1], with every length past `LONGEST_MARK` in one last bin."""
    distributions = [length_distribution(lengths, shape)[: LONGEST_MARK + 1] for shape in SHAPES[lengths]]
    laws = np.diff(distributions, append=1)
    return np.where(laws > MIN_PROBABILITY, laws, 0).astype(np.float32)


def fit_on_grid(runs: Array, lengths: Lengths) -> Array:
    """(n, 2, 2) from (n, 2, 256) counts of runs of zeros and ones by length: p and an index into `SHAPES`.

    Each line is fitted with zeros as foreground, then with ones. p comes from the background runs, and the shape is the
    likeliest for the foreground runs. With no run of either colour, p is 0.
    """
    return _fit_on_grid(runs, P_GRID, log_laws(lengths))


def refine(p: float, start: int, foreground: Array, lengths: Lengths) -> Array:
    """The likeliest shape, free of the grid, from where `fit_on_grid` left it."""
    shapes = np.log(SHAPES[lengths])

    def loss(log_shape: Array) -> float:
        return float(-foreground @ _log_law(np.array([p]), lengths, np.exp(log_shape))[:, 0] / foreground.sum())

    bounds = list(zip(shapes.min(axis=0), shapes.max(axis=0), strict=True))
    shape: Array = np.exp(minimize(loss, shapes[start], bounds=bounds, tol=1e-10).x)
    return shape


def overlap_distances(query: Floats, references: Floats, lengths: Lengths) -> Floats:
    """To each row of grid fits: Σ over the fits of 1 − the overlap of the laws of what starts at a position."""
    return _overlap_distances(query, references, _mark_laws(lengths))


@kernel("f8[:, :, ::1](i8[:, :, ::1], f8[::1], f4[:, :, ::1])")
def _fit_on_grid(runs: Array, grid: Array, laws: Floats) -> Array:
    fits = np.zeros((len(runs), 2, 2))
    lowest, highest = np.log(grid[0] / (1 - grid[0])), np.log(grid[-1] / (1 - grid[-1]))
    likelihoods = np.empty(laws.shape[2])
    for line in range(len(runs)):
        for colour in range(2):
            foreground, background = runs[line, colour], runs[line, 1 - colour]
            count = length = 0
            for n in range(len(background)):
                count += background[n]
                length += n * background[n]
            if not count or not foreground.sum():
                continue
            p = min(max(count / length, MIN_P), MAX_P)
            table = laws[int((np.log(p / (1 - p)) - lowest) / (highest - lowest) * (len(grid) - 1) + 0.5)]
            likelihoods.fill(0)
            for m in range(len(foreground)):
                weight = foreground[m]
                if weight > 0:
                    for shape in range(len(likelihoods)):
                        likelihoods[shape] += weight * table[m, shape]
            fits[line, colour, 0], fits[line, colour, 1] = p, likelihoods.argmax()
    return fits


@kernel("f4[::1](Array(f4, 1, 'C', True), Array(f4, 2, 'C', True), f4[:, ::1])", fastmath={"reassoc", "contract"})
def _overlap_distances(query: Floats, references: Floats, laws: Floats) -> Floats:
    """One minus an overlap is half the sum of absolute differences, which is exactly 0 for equal laws."""
    distances, last = np.zeros(len(references), np.float32), len(laws) - 1
    for row in range(len(references)):
        for fit in range(0, len(query), 2):
            p, other_p = query[fit], references[row, fit]
            shape = max(0, min(int(query[fit + 1]), last))
            other = max(0, min(int(references[row, fit + 1]), last))
            total = abs(p - other_p) + abs(p * laws[shape, LONGEST_MARK] - other_p * laws[other, LONGEST_MARK])
            for k in range(LONGEST_MARK):
                total += abs(p * laws[shape, k] - other_p * laws[other, k])
            distances[row] += total * np.float32(0.5)
    return distances
