"""Gaussian and Potts labelling, and the minimum cuts under the latter."""

import itertools

import numpy as np
import pytest
from scipy import ndimage, sparse
from scipy.sparse.csgraph import maximum_flow

from texcore.kernels.mincut import STEPS, source_side
from texcore.labelling.potts import EDGE_LENGTHS, minimise, potts_labels
from texcore.labelling.smoothing import gaussian_labels


def noisy_costs(truth, classes, seed=0):
    noise = np.random.default_rng(seed).normal(size=(classes, *truth.shape))
    return (noise - (np.arange(classes)[:, None, None] == truth)).astype(np.float32)


def neighbours(shape):
    for (y, x), (direction, (down, across)) in itertools.product(np.ndindex(shape), enumerate(STEPS)):
        if y + down < shape[0] and 0 <= x + across < shape[1]:
            yield (y, x), (y + down, x + across), direction


@pytest.mark.parametrize(
    ("shape", "sigma"), [((70, 45), 0), ((70, 45), 1.3), ((130, 33), 10), ((5, 3), 6), ((1, 9), 2)]
)
def test_gaussian_labels_are_the_least_of_scipys_smoothed_costs(shape, sigma):
    costs = np.random.default_rng(0).normal(size=(5, *shape)).astype(np.float32)
    smoothed = ndimage.gaussian_filter(costs.astype(float), (0, sigma, sigma))
    best, second = np.sort(smoothed, axis=0)[:2]
    found = gaussian_labels(costs, np.ones(shape, bool), sigma)
    assert (found.labels == smoothed.argmin(axis=0) + 1)[second - best > 1e-5].all()
    assert np.abs(found.confidence - 255 / (1 + np.exp(10 * (best - second)))).max() < 0.51


@pytest.mark.parametrize("label", [lambda c, m: gaussian_labels(c, m, 3), lambda c, m: potts_labels(c, m, 2)])
def test_costs_outside_the_mask_never_count(label):
    y, x = np.indices((61, 47))
    mask, costs = np.hypot(y - 30, x - 20) < 19, noisy_costs(x > 20, 3)
    clean, spoiled = label(costs, mask), label(np.where(mask, costs, np.float32("nan")), mask)
    assert np.array_equal(clean.labels, spoiled.labels)
    assert np.array_equal(clean.confidence, spoiled.confidence)
    assert np.array_equal(clean.labels > 0, mask)
    assert not clean.confidence[~mask].any()


def test_confidence_does_not_fade_towards_the_edge_of_a_mask():
    costs, mask = np.zeros((2, 40, 40), np.float32), np.tri(40, dtype=bool)
    costs[1] = 0.1
    assert set(gaussian_labels(costs, mask, 5).confidence[mask]) == {186}


@pytest.mark.parametrize("seed", range(12))
def test_a_cut_costs_what_the_greatest_flow_carries(seed):
    rng, shape = np.random.default_rng(seed), (9 + seed, 14)
    pull, capacity = rng.integers(-20, 21, shape), np.zeros((*shape, 8), np.float32)
    nodes, graph = np.arange(pull.size).reshape(shape), np.zeros((pull.size + 2, pull.size + 2), np.int32)
    for one, other, direction in neighbours(shape):
        graph[nodes[one], nodes[other]] = capacity[one][direction] = rng.integers(seed + 2)
        graph[nodes[other], nodes[one]] = capacity[other][direction + 4] = rng.integers(seed + 2)
    graph[-2, :-2], graph[:-2, -1] = pull.clip(0).ravel(), (-pull).clip(0).ravel()
    side = source_side(np.pad(pull, 1).astype(np.float32), np.pad(capacity, ((1, 1), (1, 1), (0, 0))))
    side = np.append(side[1:-1, 1:-1], [True, False])
    assert graph[side][:, ~side].sum() == maximum_flow(sparse.csr_array(graph), pull.size, pull.size + 1).flow_value


@pytest.mark.parametrize("seed", range(6))
def test_two_classes_reach_the_least_energy_of_all_labellings(seed):
    rng, shape = np.random.default_rng(seed), (3, 4)
    costs, edges = rng.random((2, *shape), np.float32), rng.random((4, *shape), np.float32)

    def energy(labels):
        boundaries = sum(
            edges[d][one] * EDGE_LENGTHS[d] * (labels[..., *one] != labels[..., *other])
            for one, other, d in neighbours(shape)
        )
        return np.where(labels == 1, *costs).sum(axis=(-2, -1)) + boundaries

    every = np.reshape(list(itertools.product((1, 2), repeat=12)), (-1, *shape))
    found = minimise(costs, [(costs.argmin(axis=0) + 1).astype(np.uint16)], edges)
    assert energy(found) == pytest.approx(energy(every).min(), abs=1e-5)


def test_potts_keeps_corners_that_smoothing_rounds_off():
    y, x = np.indices((128, 128))
    truth, mask = (y // 32 + 2 * (x // 32)) % 4, np.ones((128, 128), bool)
    costs = noisy_costs(truth, 6)
    potts = np.mean(potts_labels(costs, mask, 2).labels != truth + 1)
    assert potts < min(np.mean(gaussian_labels(costs, mask, sigma).labels != truth + 1) for sigma in (2, 3, 5)) / 2
