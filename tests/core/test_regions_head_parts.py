import numpy as np
import pytest
from scipy import ndimage

from texcore.features import patches
from texcore.features.resampling import halve, rescale
from texcore.heads.algebra import solve_scatter, unit
from texcore.heads.classes import ClassHead
from texcore.heads.embedding import LENGTH, Embedding, Prototypes
from texcore.heads.regions.network_training import cross_entropy
from texcore.heads.regions.sizes import MAX_WINDOWS, SIZES, size_of, windows_of
from texcore.kernels.gemm import dense
from texcore.nn.augmentation import rephotograph, rotations, viewpoints
from texcore.nn.tape import Tape
from texcore.region import Region
from texcore.sampling.crops import draw
from texcore.sampling.random_regions import random_shape
from texcore.sampling.sources import UNLABELLED
from texcore.sampling.warping import AS_LIT, upright, warp


def masked_noise(channels, seed=0):
    rng = np.random.default_rng(seed)
    mask = random_shape(9, rng)
    return np.where(mask, rng.random((channels, *mask.shape)), np.nan).astype(np.float32)


def slow_patch_row(planes, y, x):
    mask = ~np.isnan(planes[0])
    if len(planes) == 3:
        red, green, blue = planes
        planes = np.array([(red + green + blue) / 3, red - blue, green - (red + blue) / 2])
    elif len(planes) > 1:
        planes = np.array([planes.mean(axis=0), *(planes - planes.mean(axis=0))])
    level, row = np.nan_to_num(planes).astype(float), []
    first = level[:, y, x]
    for step in (1 << band for band in range(3)):
        taps = np.zeros(2 * step + 1)
        taps[::step] = 1, 2, 1
        cover = ndimage.convolve(mask * 1.0, np.outer(taps, taps), mode="constant")
        coarse = mask * ndimage.convolve(level, np.outer(taps, taps)[None], mode="constant") / (cover + 1e-9)
        row.append(16 / cover[y, x])
        for channel, band in enumerate(np.pad(level - coarse, [(0, 0), (16, 16), (16, 16)])):
            steps = 16 + step * (np.arange(-1, 2) if channel else np.arange(-2, 3))
            square = band[np.ix_(y + steps, x + steps)].ravel()
            contrast = np.sqrt(np.mean(square**2)) + patches.NOISE
            row += [*square / contrast, np.log(contrast)]
        level = coarse
    return [*first, *level[:, y, x], *row]


@pytest.mark.parametrize("channels", [1, 3, 5])
def test_patch_rows_match_their_definition_at_every_pixel(channels):
    planes = masked_noise(channels)
    pixels = np.argwhere(~np.isnan(planes[0]))
    places = (np.arange(len(pixels)) + 0.5) / len(pixels)
    rows = patches.patch_rows(np.stack([np.ones_like(planes), planes]), np.stack([places, places]), 3, steered=False)[1]
    np.testing.assert_allclose(rows, [slow_patch_row(planes, y, x) for y, x in pixels], atol=2e-4)


def test_steered_patches_turn_with_the_picture():
    planes = masked_noise(3)
    turned, numbers = np.rot90(planes, axes=(1, 2)), np.cumsum(~np.isnan(planes[0])).reshape(planes[0].shape) - 1
    places = (np.arange(numbers.max() + 1)[None] + 0.5) / (numbers.max() + 1)
    before, after = (patches.patch_rows(crop[None], places, 4, steered=True)[0] for crop in (planes, turned))
    np.testing.assert_allclose(after, before[np.rot90(numbers)[~np.isnan(turned[0])]], atol=2e-3)


@pytest.mark.parametrize("channels", [1, 3, 6])
def test_another_photograph_keeps_the_mask_and_the_pattern(channels):
    before = np.array([rescale(masked_noise(channels), 4)] * 40)
    rephotograph(after := before.copy(), np.random.default_rng(0))
    inside = ~np.isnan(before[0])
    assert (np.isnan(after) != inside).all()
    assert 0 <= np.nanmin(after) <= np.nanmax(after) <= 1
    assert np.std([crop[inside].mean() for crop in after]) > 0.04
    assert all(np.corrcoef(crop[0][inside[0]], before[0, 0][inside[0]])[0, 1] > 0.7 for crop in after)


def test_viewpoints_reach_twice_as_near_and_far_and_every_direction():
    matrices = viewpoints(2000, np.random.default_rng(0))
    zooms, angles = np.linalg.svd(matrices)[1][:, 1], np.arctan2(matrices[:, 0, 1], matrices[:, 0, 0])
    assert zooms.min() < 1 / 2 < 2 < zooms.max()
    assert np.histogram(angles, 12)[0].min() > 100


def test_halving_averages_only_what_is_inside_the_mask():
    planes = np.float32([[[1, 0, np.nan, np.nan, 0.2], [np.nan, 0.5, np.nan, np.nan, 0.4]]])
    np.testing.assert_allclose(halve(planes), [[[0.5, np.nan, 0.3]]], atol=1e-6)


def slow_sample(plane, y, x):
    if not (-0.5 < y < plane.shape[0] - 0.5 and -0.5 < x < plane.shape[1] - 0.5):
        return np.nan
    nearest = plane[int(y + 0.5), int(x + 0.5)]

    def weight(gap):
        return 1.25 * gap**3 - 2.25 * gap**2 + 1 if gap < 1 else -0.75 * (gap**3 - 5 * gap**2 + 8 * gap - 4)

    padded = np.pad(np.nan_to_num(plane, nan=nearest), 3, "edge")
    rows, columns = (range(int(np.floor(at)) - 1, int(np.floor(at)) + 3) for at in (y, x))
    return 0 * nearest + sum(
        weight(abs(y - v)) * weight(abs(x - u)) * padded[v + 3, u + 3] for v in rows for u in columns
    )


@pytest.mark.parametrize("angle", [0.0, 0.6])
def test_warping_is_bicubic_sampling_of_pixels_inside_the_mask(angle):
    planes, shape, matrix = masked_noise(3), random_shape(8, np.random.default_rng(1)), rotations(np.array([angle]))
    frames, centre = np.array([[0, *planes.shape[1:]]]), np.array([7, 11])
    cut = warp(planes.ravel(), frames, 3, shape[None].copy(), centre[None], matrix, np.float32([[0.1, 0.8, 0.2]]))[0]
    expected = np.full(cut.shape, np.nan)
    for y, x in np.argwhere(shape):
        place = centre + matrix[0] @ ([y, x] - np.array(shape.shape) // 2)
        expected[:, y, x] = [np.polyval([0.2, 0.8, 0.1], slow_sample(plane, *place)) for plane in planes]
    np.testing.assert_allclose(cut, expected, atol=1e-5)


@pytest.mark.parametrize("angle", np.linspace(0, np.pi, 7))
@pytest.mark.parametrize("crossing", [0, 0.9])
def test_upright_levels_stripes_and_weaves_and_keeps_their_area(angle, crossing):
    across, along = np.einsum("ij,jyx->iyx", rotations(np.array([angle]))[0], np.indices((48, 48)))
    cut = upright(np.float32(np.tanh(3 * np.sin(across / 2)) + crossing * np.tanh(3 * np.sin(along / 2)))[None, None])[
        0, 0
    ]
    middle = cut[len(cut) // 2 - 16 :, len(cut) // 2 - 16 :][:32, :32]
    assert middle.mean(axis=1).std() > 0.8
    assert np.count_nonzero(~np.isnan(cut)) == pytest.approx(48 * 48, rel=0.02)


def test_the_identity_warp_copies_pixels_exactly():
    planes = masked_noise(1)
    frames, whole = np.array([[0, *planes.shape[1:]]]), np.ones(planes.shape, bool)
    cut = warp(planes.ravel(), frames, 1, whole, frames[:, 1:] // 2, rotations(np.zeros(1)), AS_LIT)
    np.testing.assert_array_equal(cut[0], planes)


@pytest.mark.parametrize(("count", "depth", "width"), [(1, 1, 32), (7, 300, 96), (384, 147, 128)])
def test_a_dense_layer_is_a_plain_product_however_its_input_is_laid_out(count, depth, width):
    rng = np.random.default_rng(0)
    left, right, bias = (rng.standard_normal(shape, np.float32) for shape in ((count, depth), (depth, width), width))
    for laid_out in (left, np.asfortranarray(left), left.repeat(2, axis=1)[:, ::2]):
        np.testing.assert_allclose(dense(laid_out, right), left @ right, atol=1e-4)
        np.testing.assert_allclose(dense(laid_out, right, bias, rectify=True), (left @ right + bias).clip(0), atol=1e-4)


def test_gradients_match_finite_differences_when_classes_and_groups_compete_apart():
    rng = np.random.default_rng(0)
    layers = [rng.normal(0, 0.2, shape).astype(np.float32) for shape in ((6, 32), (33, 32), (33, 64), (65, 5))]
    rows, targets = rng.normal(size=(4, 3, 5)).astype(np.float32), np.array([0, 1, 2, 4])

    def loss(layers):
        values = rows.astype(float)
        for layer in layers[:-1]:
            values = np.maximum(values @ layer[:-1] + layer[-1], 0)
        odds = np.exp(values.mean(axis=1) @ layers[-1][:-1] + layers[-1][-1])
        return sum(
            -np.log(row[t] / (row[:2] if t < 2 else row[2:]).sum()) for row, t in zip(odds, targets, strict=True)
        )

    cross_entropy(tape := Tape({str(depth): layer for depth, layer in enumerate(layers)}), rows, targets, 2)
    for depth, gradient in enumerate(tape.gradients().values()):
        nudge = rng.normal(0, 1e-6, gradient.shape)
        moved = [layer + nudge if index == depth else layer for index, layer in enumerate(layers)]
        assert loss(moved) - loss(layers) == pytest.approx((gradient * nudge).sum(), rel=1e-3)


@pytest.mark.parametrize("count", [5, 50])
def test_a_ridge_system_is_solved_with_fewer_or_more_rows_than_columns(count):
    rng = np.random.default_rng(0)
    rows, targets = rng.standard_normal((count, 20), np.float32), rng.standard_normal((20, 3), np.float32)
    np.testing.assert_allclose((rows.T @ rows + 2 * np.eye(20)) @ solve_scatter(rows, targets, 2), targets, atol=1e-4)


def test_draws_follow_the_shares_to_within_one():
    shares = np.array([5, 0, 1, 2.5])
    counts = np.bincount(draw(shares, 100, np.random.default_rng(0)), minlength=4)
    assert np.abs(counts - 100 * shares / shares.sum()).max() < 1


@pytest.mark.parametrize("shape", [(3000, 4000), (2, 5000), (400, 90)])
def test_a_large_or_long_region_is_read_through_a_few_small_windows_spread_over_it(shape):
    region = Region.of(np.zeros(shape, np.uint8))
    size = SIZES[size_of(region.area, 4)]
    windows = windows_of(region, size.radius)
    assert 1 < len(windows) <= MAX_WINDOWS
    assert all(max(window.mask.shape) <= 2.2 * size.radius for window in windows)
    assert np.ptp([window.origin for window in windows], axis=0).max() >= max(shape) / 2


def test_the_kernel_learns_classes_that_no_line_separates_and_a_new_look_scores_as_out_of_distribution():
    rng = np.random.default_rng(0)
    corners = rng.integers(0, 2, (400, 2))
    rows, labels = np.float32(corners + rng.normal(0, 0.1, corners.shape)), corners[:, 0] ^ corners[:, 1]
    head = ClassHead.fit(rows[:300], labels[:300], 2)
    scores, in_distribution = head.predict(rows[300:])
    assert (scores[:, 1].argmax(axis=1) == labels[300:]).all()
    assert head.predict(np.float32([[0.5, 3]]))[1][0] < np.quantile(in_distribution, 0.03)


@pytest.mark.parametrize("sources", [1, 3, 200])
def test_the_descriptor_ignores_what_varies_within_a_source(sources):
    rng = np.random.default_rng(0)
    looks = rng.normal(size=(sources, 150))

    def crops(origins):
        return np.float32(
            np.hstack([looks[origins] + rng.normal(0, 0.3, (len(origins), 150)), rng.normal(0, 30, (len(origins), 50))])
        )

    origins = np.arange(1200) % sources
    rows = crops(origins)
    prototypes = Prototypes.fit(rows - rows.mean(axis=0), origins, origins < 0, np.full(sources, UNLABELLED))
    embedding = Embedding.fit(rows, origins, origins < 0, prototypes)
    queries, references = (embedding.describe(crops(np.arange(sources))) for _ in range(2))
    assert queries.shape == (sources, LENGTH)
    np.testing.assert_allclose(queries, unit(queries), atol=1e-6)
    assert ((queries @ references.T).argmax(axis=1) == np.arange(sources)).all()
