"""The feature functions of the classical methods, against worked examples, slow twins and other libraries."""

import doctest
import itertools
import tracemalloc

import numpy as np
import pytest
import pywt

from texcore.errors import InputError
from texcore.methods import boolean, cooccurrence, pairs, sumdiff, sumdiff_features, wavelet
from texcore.methods.cooccurrence import cooccurrence_features
from texcore.methods.nearest import squared_distances
from texcore.methods.pairs import count_pairs
from texcore.methods.sumdiff import log_frequencies, sumdiff_histograms
from texcore.methods.wavelet import Wavelet, WaveletParams, wavelet_energies
from texcore.region import Box, Region

WORKED = np.uint8([[0, 0, 1, 9], [0, 0, 1, 1], [0, 2, 2, 2], [9, 2, 3, 3]])
INSIDE = WORKED < 9
FOUR_LEVELS = WORKED * 64
FEATURES = [
    cooccurrence_features,
    sumdiff_histograms,
    sumdiff_features.sumdiff_features,
    wavelet_energies,
    boolean.run_lengths,
]


def ragged(height=37, width=50, seed=0):
    rng = np.random.default_rng(seed)
    image = (rng.integers(0, 128, (height, width)) + np.arange(width) * 127 // width).astype(np.uint8)
    mask = rng.random((height, width)) < 0.85
    mask[height // 3 : height // 2, width // 3 : width // 2] = False
    mask[0, 0] = mask[-1, -1] = True
    return image, mask


def offsets(distances):
    return [(y * d, x * d) for d in range(1, distances + 1) for y, x in [(0, 1), (-1, 1), (-1, 0), (-1, -1)]]


def slow_pairs(image, mask, levels, distances):
    counts, grey = np.zeros((4 * distances, levels, levels), int), image.astype(int) * levels // 256
    inside = set(map(tuple, np.argwhere(mask).tolist()))
    for index, (dy, dx) in enumerate(offsets(distances)):
        for y, x in inside:
            if (y + dy, x + dx) in inside:
                counts[index, grey[y, x], grey[y + dy, x + dx]] += 1
    return counts


@pytest.mark.parametrize("module", [boolean, cooccurrence, sumdiff, sumdiff_features, wavelet])
def test_the_examples_in_docstrings_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_the_worked_region_has_its_pairs_and_cooccurrence_features():
    counts = count_pairs(Region.of(FOUR_LEVELS, INSIDE), 4, 1)
    assert counts.sum(axis=(1, 2)).tolist() == [10, 7, 10, 9]
    assert counts[0].tolist() == [[2, 2, 1, 0], [0, 1, 0, 0], [0, 0, 2, 1], [0, 0, 0, 1]]
    features = cooccurrence_features(FOUR_LEVELS, INSIDE, levels=4, distances=1)
    assert features[0, 0] == pytest.approx([0.13, 0.7, 0.705263, 2.163956], abs=1e-6)


def test_the_worked_region_has_its_histograms_features_and_likelihood():
    histograms = sumdiff_histograms(FOUR_LEVELS, INSIDE, levels=4)[0, 0]
    assert histograms.tolist() == [[2, 2, 2, 0, 2, 1, 1], [0, 1, 3, 6, 0, 0, 0]]
    assert -(histograms * log_frequencies(histograms)).sum() == pytest.approx(29.96158, abs=1e-5)
    features = sumdiff_features.sumdiff_features(FOUR_LEVELS, INSIDE, levels=4, distances=1)[0, 0]
    assert features == pytest.approx([1.25, 2.375, 0.0828, 1.675, 2.646013, 0.7, 0.77, 2.7, 28.7625], abs=1e-6)


def test_the_worked_region_has_its_haar_energies():
    energies = wavelet_energies(WORKED, INSIDE, filter="haar", depth=1)
    assert energies.ravel()[1:] == pytest.approx([3 / 7, 24 / 49, 10 / 49])


@pytest.mark.parametrize(("shape", "levels", "distances"), [((37, 50), 8, 3), ((9, 5), 5, 10), ((30, 2), 256, 2)])
@pytest.mark.parametrize("tile", [pairs.TILE, 7])
def test_pair_counts_match_a_slow_count_however_they_are_tiled(shape, levels, distances, tile, monkeypatch):
    monkeypatch.setattr(pairs, "TILE", tile)
    image, mask = ragged(*shape)
    expected = slow_pairs(image, mask, levels, distances)
    assert np.array_equal(count_pairs(Region.of(image, mask), levels, distances), expected)


def test_cooccurrence_matches_scikit_image():
    feature = pytest.importorskip("skimage.feature")
    image, mask = ragged()
    counts, ours = count_pairs(Region.of(image, mask), 8, 3), cooccurrence_features(image, mask).reshape(-1, 4)
    for index, (dy, dx) in enumerate(offsets(3)):
        matrix = feature.graycomatrix(np.where(mask, image // 32, 8), [np.hypot(dy, dx)], [np.arctan2(dy, dx)], 9)
        matrix = matrix[:8, :8]
        assert np.array_equal(counts[index], matrix[..., 0, 0])
        symmetric = matrix + matrix.transpose(1, 0, 2, 3)
        theirs = [feature.graycoprops(symmetric, name).item() for name in ("ASM", "contrast", "correlation", "entropy")]
        assert ours[index] == pytest.approx(theirs)


def test_both_kinds_of_pair_features_match_mahotas():
    mahotas = pytest.importorskip("mahotas")
    image, mask = ragged()
    theirs = mahotas.features.haralick((image // 32 + 1) * mask, ignore_zeros=True)[[0, 3, 2, 1]]
    assert np.allclose(cooccurrence_features(image, mask)[0], theirs[:, [0, 1, 2, 8]] * [1, 1, 1, np.log(2)])
    mean, variance, _, covariance, _, _, homogeneity, _, _ = sumdiff_features.sumdiff_features(image, mask)[0].T
    assert np.allclose([homogeneity, 2 * mean + 2, variance + covariance], theirs[:, 4:7].T)


@pytest.mark.parametrize("name", ["haar", "db2", "db6", "db10"])
@pytest.mark.parametrize(("shape", "side"), [((5, 9), 16), ((37, 64), 64), ((150, 71), 256)])
def test_wavelet_energies_match_pywavelets(name, shape, side):
    image, mask = ragged(*shape)
    square = np.full((side, side), image[mask].mean())
    square[Box((side - shape[1]) // 2, (side - shape[0]) // 2, *shape[::-1]).slices][mask] = image[mask]
    ours = wavelet_energies(image, mask, filter=name)
    for node in pywt.WaveletPacket2D(square, name, "periodization", maxlevel=4).get_level(4)[1:]:
        row, column = (int("".join(str(int(step in high)) for step in node.path), 2) for high in ("hd", "vd"))
        assert ours[row, column] == pytest.approx(np.abs(node.data).mean() * side**2 / mask.sum(), rel=1e-6)


def test_a_wavelet_query_keeps_its_strongest_channels():
    region = Region.of(*ragged())
    full = Wavelet.measure(region, WaveletParams())
    query = Wavelet({}, WaveletParams(channels=10)).query(region)
    assert sorted(query[np.isfinite(query)]) == sorted(full)[-10:]


def test_the_adaptive_tree_splits_only_strong_channels_and_the_low_pass():
    stripes = Region.of(np.tile(np.uint8([0, 200]), (32, 16)))
    query = Wavelet({}, WaveletParams(filter="haar", depth=2, split_threshold=0.3)).query(stripes)
    assert np.isfinite(query[:3]).tolist() == [False, True, True]
    assert np.isfinite([np.nan, *query[3:]]).reshape(4, 4).sum(axis=1).tolist() == [3, 4, 0, 0]


@pytest.mark.parametrize("splitting", ["bit-slicing", "quantisation"])
@pytest.mark.parametrize(("planes", "band"), [(8, boolean.BAND_PIXELS), (3, 700)])
def test_run_counts_match_a_slow_count_however_they_are_banded(splitting, planes, band, monkeypatch):
    monkeypatch.setattr(boolean, "BAND_PIXELS", band)
    image, mask = ragged(12, 300)
    image[3], mask[3] = [0, *[255] * 298, 0], True
    expected = np.zeros((2, planes, 2, 256), int)
    for direction, plane in np.ndindex(2, planes):
        colours = image >> (7 - plane) & 1 if splitting == "bit-slicing" else image.astype(int) * planes // 256 == plane
        coded = np.where(mask, colours, 2)
        for line in coded.T if direction else coded:
            runs = [(colour, len(list(run))) for colour, run in itertools.groupby(line)]
            for before, (colour, length), after in zip(runs, runs[1:], runs[2:], strict=False):
                if 2 not in (before[0], colour, after[0]):
                    expected[direction, plane, colour, min(length, 255)] += 1
    assert np.array_equal(boolean.run_lengths(image, mask, splitting=splitting, planes=planes), expected)


def test_distances_weigh_features_and_skip_those_that_a_query_lacks():
    query, weights, *references = np.random.default_rng(0).random((7, 41), np.float32)
    query[::3] = np.nan
    expected = np.nansum(weights * (np.array(references) - query) ** 2, axis=1)
    assert squared_distances(query, np.array(references), weights) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("features", FEATURES)
def test_features_ignore_where_a_region_lies_and_what_surrounds_it(features):
    image, mask = ragged()
    moved, moved_mask = np.pad(np.where(mask, image, 255), (11, 4), constant_values=77), np.pad(mask, (11, 4))
    assert np.array_equal(features(moved, moved_mask), features(image, mask))


@pytest.mark.parametrize("features", FEATURES)
def test_features_are_the_same_at_every_depth(features):
    image, mask = ragged()
    for copy in (image.astype(np.uint16) * 257, image / 255, np.dstack([image] * 3)):
        assert np.array_equal(features(copy, mask), features(image, mask))


@pytest.mark.parametrize("kind", [np.int64, np.float64])
def test_bytes_in_a_wider_type_are_refused_rather_than_read_as_flat(kind):
    with pytest.raises(InputError):
        cooccurrence_features(ragged()[0].astype(kind))


@pytest.mark.parametrize("features", FEATURES)
def test_a_long_diagonal_band_costs_little_beyond_its_mask(features):
    side = 4200
    image = np.broadcast_to(np.random.default_rng(0).integers(0, 65536, side, np.uint16), (side, side))
    mask = np.tri(side, k=2, dtype=bool) & ~np.tri(side, k=-3, dtype=bool)
    features(*ragged())
    tracemalloc.start()
    found, (_, peak) = features(image, mask), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert np.nansum(found) > 0
    assert peak < mask.size + 20e6
