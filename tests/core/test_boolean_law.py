import itertools

import numpy as np
import pytest

from texcore.methods.boolean import boolean_features
from texcore.methods.boolean_law import (
    P_GRID,
    SHAPES,
    fit_on_grid,
    foreground_law,
    length_distribution,
    overlap_distances,
)


def law(p, sigma):
    return foreground_law(np.array([p]), length_distribution("rayleigh", [sigma]))[:, 0]


def start_law(p, sigma):
    return np.r_[1 - p, p * np.diff(length_distribution("rayleigh", [sigma])[:65], append=1)]


def simulated(p, distribution, size, seed=0):
    rng = np.random.default_rng(seed)
    ends = (np.arange(size) + np.searchsorted(distribution, rng.random(size))) * (rng.random(size) < p)
    return np.uint8(255) * (np.maximum.accumulate(ends) > np.arange(size))[None]


def test_the_law_matches_an_enumeration_of_all_marks():
    found = foreground_law(np.array([0.5]), np.r_[0, 0.5, np.ones(6)])[1:6, 0]
    assert found == pytest.approx([1 / 4, 1 / 4, 5 / 32, 7 / 64, 19 / 256])
    enumerated = np.zeros(7)
    for marks in itertools.product([0, 0, 1, 2], repeat=6):
        if marks[0]:
            covered = {at + step for at, length in enumerate(marks) for step in range(length)}
            enumerated[min(set(range(7)) - covered, default=6)] += 2 / 4**6
    assert found == pytest.approx(enumerated[1:6])


def test_the_rayleigh_law_has_its_worked_values_and_mean():
    assert law(0.2, 3)[1:6] == pytest.approx([0.043232, 0.094665, 0.110575, 0.108475, 0.099009], abs=1e-6)
    assert law(0.1, 3).sum() == pytest.approx(1)
    assert law(0.1, 3) @ np.arange(256) == pytest.approx(5.56971, abs=1e-5)


def test_the_law_matches_the_first_return_form():
    clear = np.cumprod(np.r_[1, 0.8 + 0.2 * length_distribution("rayleigh", [3])])
    returns = np.zeros(80)
    for n in range(1, 80):
        returns[n] = clear[n] - returns[1:n] @ clear[n - 1 : 0 : -1]
    assert law(0.2, 3)[1:79] == pytest.approx(returns[2:] / 0.2, abs=1e-13)


def test_the_distance_is_one_minus_the_overlap():
    assert 1 - np.minimum(start_law(0.2, 3), start_law(0.3, 2)).sum() == pytest.approx(0.141622, abs=1e-6)
    rng = np.random.default_rng(0)
    fits = np.stack([rng.random((5, 6)), rng.integers(0, 200, (5, 6))], axis=2).astype(np.float32)
    laws = np.array([[start_law(p, SHAPES["rayleigh"][int(shape), 0]) for p, shape in row] for row in fits])
    expected = (1 - np.minimum(laws[0], laws).sum(axis=2)).sum(axis=1)
    assert overlap_distances(fits[0].ravel(), fits.reshape(5, -1), "rayleigh") == pytest.approx(expected, abs=1e-5)


def test_the_grid_fit_is_the_likeliest_shape():
    runs = np.zeros((1, 2, 256), np.int64)
    runs[0, :, 1:12] = np.random.default_rng(0).integers(0, 50, (2, 11))
    p = runs[0, 0].sum() / (runs[0, 0] @ np.arange(256))
    nearest = P_GRID[np.abs(P_GRID - p).argmin()]
    likelihoods = [runs[0, 1] @ np.log(np.maximum(law(nearest, sigma), 1e-12)) for (sigma,) in SHAPES["rayleigh"]]
    assert fit_on_grid(runs, "rayleigh")[0, 1] == pytest.approx([p, np.argmax(likelihoods)])


@pytest.mark.parametrize(
    ("lengths", "truth"),
    [("rayleigh", (0.1, 3)), ("rayleigh", (0.3, 2)), ("rayleigh", (0.05, 8)), ("normal", (0.1, 6, 2))],
)
def test_a_fit_recovers_the_parameters_of_a_simulated_line(lengths, truth):
    line = simulated(truth[0], length_distribution(lengths, truth[1:]), 1_000_000)
    assert boolean_features(line, planes=1, lengths=lengths)[0, 0, 1] == pytest.approx(truth, rel=0.02)


def test_only_complete_runs_are_fitted():
    features = boolean_features(255 * np.uint8([[1, 1, 0, 0, 0, 1, 0, 1, 1]]), planes=1)
    assert features[0, 0, 1, 0] == 0.5
    assert not features[1].any()
