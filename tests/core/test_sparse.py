import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter

from texcore.region import Intensities, Region
from texcore.sparse.blocks import PixelBlocks, sample_blocks
from texcore.sparse.design import design_frame
from texcore.sparse.ormp import Frame


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def texture_blocks(side, count, contrast=0.15, seed=0):
    """Like a photograph's: nearly parallel, since all hold the mean."""
    rng = np.random.default_rng(seed)
    field = gaussian_filter(rng.normal(size=(200, 200)), 1.0)
    blocks = sliding_window_view(0.5 + contrast * field / field.std(), (side, side)).reshape(-1, side**2)
    return rng.permutation(blocks)[:count].astype(np.float32)


def slow_ormp(block, atoms, sparsity):
    """Try every atom at every step, by least squares in float64."""
    block, atoms, chosen = block.astype(float), atoms.astype(float), []
    for _ in range(sparsity):
        bases = np.stack([atoms[[*chosen, atom]].T for atom in range(len(atoms))])
        errors = ((block - (bases @ np.linalg.pinv(bases) @ block)) ** 2).sum(axis=1)
        chosen.append(int(errors.argmin()))
    return chosen, errors.min()


@pytest.mark.parametrize(("side", "size", "sparsity"), [(5, 200, 3), (7, 100, 4), (2, 3, 1), (4, 17, 6), (9, 33, 2)])
def test_ormp_agrees_with_least_squares_over_every_atom(side, size, sparsity):
    blocks, atoms = texture_blocks(side, 37), unit(texture_blocks(side, size, seed=1))
    code = Frame(atoms).code(blocks, sparsity)
    chosen, errors = zip(*(slow_ormp(block, atoms, sparsity) for block in blocks), strict=True)
    same = (code.chosen == chosen).all(axis=1)
    assert same.mean() > 0.94
    np.testing.assert_allclose(code.errors[same], np.array(errors)[same], rtol=1e-3)
    residuals = blocks - np.einsum("bs,bsp->bp", code.weights, atoms[code.chosen])
    np.testing.assert_allclose(code.errors, (residuals**2).sum(axis=1), rtol=1e-3)


@pytest.mark.parametrize(("side", "size", "sparsity"), [(5, 200, 1), (5, 200, 3), (5, 200, 6), (7, 100, 4)])
def test_mean_residual_is_within_a_thousandth_of_spams(side, size, sparsity):
    spams = pytest.importorskip("spams")
    blocks, atoms = texture_blocks(side, 5000), unit(texture_blocks(side, size, seed=1))
    weights = spams.omp(blocks.T.astype(float), atoms.T.astype(float), L=sparsity, eps=0, lambda1=0, numThreads=1)
    expected = ((blocks - weights.T @ atoms) ** 2).sum(axis=1).mean()
    assert Frame(atoms).code(blocks, sparsity).errors.mean() == pytest.approx(expected, rel=1e-3)


def test_a_block_gets_the_same_code_whatever_surrounds_it():
    blocks, frame = texture_blocks(5, 20_000), Frame(unit(texture_blocks(5, 50, seed=1)))
    for whole, part in zip(frame.code(blocks, 3), frame.code(blocks[16_381:16_390], 3), strict=True):
        np.testing.assert_array_equal(whole[16_381:16_390], part)
    assert frame.code(blocks[:0], 3).errors.shape == (0,)


def test_repeated_atoms_and_black_blocks_give_the_plain_answer():
    atoms = unit(np.array([[1, 1, 1, 1]] * 3 + [[1, 0, 0, 0]] * 2, float))
    code = Frame(atoms).code(np.array([[0, 0, 0, 0], [2, 2, 2, 2], [5, 1, 1, 1], [0, 1, 0, -1]]), 4)
    np.testing.assert_allclose(code.errors, [0, 0, 0, 2], atol=1e-5)
    assert np.abs(code.weights).max() < 10


def test_kernels_compiled_for_the_plainest_cpu_agree(tmp_path):
    atoms, blocks = unit(texture_blocks(5, 50, seed=1)), texture_blocks(5, 500)
    np.savez(tmp_path / "input.npz", atoms=atoms, blocks=blocks)
    script = (
        "import numpy as np; from texcore.sparse.ormp import Frame; given = np.load('input.npz');"
        "np.save('errors.npy', Frame(given['atoms']).code(given['blocks'], 3).errors)"
    )
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | settings, check=True)
    assert np.isclose(np.load(tmp_path / "errors.npy"), Frame(atoms).code(blocks, 3).errors, rtol=1e-3).mean() > 0.98


def test_a_round_of_design_is_equation_five():
    blocks = texture_blocks(4, 2000)
    start = design_frame(blocks, 20, 2, 0, np.random.default_rng(0))
    code, weights = Frame(start).code(blocks, 2), np.zeros((2000, 20))
    np.put_along_axis(weights, code.chosen, code.weights, axis=1)
    expected = unit(np.linalg.lstsq(weights, blocks.astype(float))[0])
    np.testing.assert_allclose(design_frame(blocks, 20, 2, 1, np.random.default_rng(0)), expected, atol=1e-4)


def test_design_lowers_the_residual_of_unseen_blocks():
    blocks, unseen = texture_blocks(5, 4000), texture_blocks(5, 2000, seed=1)
    before, after = (Frame(design_frame(blocks, 60, 3, n, np.random.default_rng(0))).code(unseen, 3) for n in (0, 20))
    assert after.errors.mean() < 0.8 * before.errors.mean()


def test_accelerated_design_fits_better_in_fewer_rounds():
    blocks, errors, rounds = texture_blocks(5, 4000), [], [[], []]
    for accelerated, done in zip((False, True), rounds, strict=True):
        atoms = design_frame(blocks, 60, 3, 30, np.random.default_rng(0), done.append, accelerated=accelerated)
        errors.append(Frame(atoms).code(blocks, 3).errors.mean())
    assert errors[1] < errors[0] and len(rounds[1]) < len(rounds[0])


@pytest.mark.parametrize("accelerated", [False, True])
@pytest.mark.parametrize("blocks", [np.zeros((50, 9)), np.full((50, 9), 0.7), texture_blocks(3, 2), np.eye(9) * 1e-30])
def test_design_survives_degenerate_textures(blocks, accelerated):
    atoms = design_frame(blocks, 30, 3, 9, np.random.default_rng(0), accelerated=accelerated)
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1, rtol=1e-5)
    assert Frame(atoms).code(blocks, 3).errors.max() < 1e-8


@pytest.mark.parametrize("side", [2, 5])
def test_sampled_blocks_are_those_wholly_inside_the_mask(side):
    rng = np.random.default_rng(0)
    image, mask = rng.integers(0, 4000, (30, 41, 3), np.uint16), rng.random((30, 41)) < 0.97
    for region in (Region.of(image), Region.of(image, mask).read_as(Intensities(0.01, 0.05))):
        whole = sliding_window_view(region.mask, (side, side)).all(axis=(2, 3))
        expected = sliding_window_view(region.grey(), (side, side))[whole].reshape(-1, side**2)
        np.testing.assert_array_equal(sample_blocks(region, side, 10**6), expected)
        some = sample_blocks(region, side, 50)
        ranks = (some[:, None] == expected).all(axis=2).argmax(axis=1)
        np.testing.assert_array_equal(some, expected[ranks])
        assert np.abs(ranks / len(expected) - (np.arange(50) + 0.5) / 50).max() < 0.015


def test_a_sample_does_not_fall_in_one_column():
    columns = np.tile(np.arange(104, dtype=np.uint8), (104, 1))
    assert len(np.unique(sample_blocks(Region.of(columns), 5, 100)[:, 0])) > 50


def test_each_pixel_gets_the_nearest_whole_block():
    image = np.random.default_rng(0).random((12, 15), np.float32)
    expected = np.pad(sliding_window_view(image, (5, 5)), ((2, 2), (2, 2), (0, 0), (0, 0)), "edge").reshape(-1, 25)
    np.testing.assert_array_equal(PixelBlocks(Region.of(image), 5)[:], expected)
    framed = Region.of(np.pad(image, 3, constant_values=1), np.pad(np.ones(image.shape), 3))
    np.testing.assert_array_equal(PixelBlocks(framed, 5)[:], expected)


@pytest.mark.parametrize("mask", [np.eye(20), np.ones((1, 9)), np.ones((1, 1)), np.eye(30) + np.tri(30, k=-18)])
def test_slivers_get_blocks_of_their_own_pixels_only(mask):
    blocks = PixelBlocks(Region.of(np.where(mask, 0.25, 1.0), mask), 4)[:]
    np.testing.assert_array_equal(blocks, np.full((np.count_nonzero(mask), 16), 0.25))
