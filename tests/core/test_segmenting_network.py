"""The layers, gradients and training pictures of the segmenting network."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import log_softmax

from texcore.heads.pixels import costs, mosaic_training, mosaics, variation
from texcore.kernels.mincut import STEPS
from texcore.nn import convolution, operations
from texcore.nn.tape import Tape, Tensor, constants
from texcore.sampling.sources import Sources


def framed(rng, height, width, channels):
    return np.pad(rng.normal(size=(height, width, channels)).astype(np.float32), ((1, 1), (1, 1), (0, 0)))


def palette_of(planes, *, turning=False):
    starts = np.cumsum([0, *(plane.size for plane in planes[:-1])])
    sources = Sources(
        pixels=np.concatenate([plane.ravel() for plane in planes], dtype=np.float32),
        frames=np.array([(start, *plane.shape) for start, plane in zip(starts, planes, strict=True)]),
        areas=np.array([np.isfinite(plane).sum() for plane in planes]),
        labels=np.arange(len(planes)),
        held=np.zeros(len(planes), bool),
        channels=1,
        turning=turning,
    )
    return mosaics.Palette.of(sources, ~sources.held, np.random.default_rng(0))


@pytest.mark.parametrize(("side", "stride", "inputs", "outputs"), [(3, 1, 32, 64), (3, 1, 64, 96), (6, 2, 5, 32)])
def test_a_convolution_and_its_weight_gradient_are_plain_sums(side, stride, inputs, outputs):
    rng = np.random.default_rng(0)
    source, weights = framed(rng, 14, 22, inputs), rng.normal(size=(side, side, inputs, outputs)).astype(np.float32)
    bias = rng.normal(size=outputs).astype(np.float32)
    windows = sliding_window_view(source, (side, side), (0, 1))[::stride, ::stride]
    expected = np.pad(np.einsum("yxcij,ijco->yxo", windows, weights) + bias, ((1, 1), (1, 1), (0, 0)))
    assert np.allclose(convolution.convolve(source, weights, bias, stride=stride), expected.clip(0), atol=1e-3)
    gradient = framed(rng, *windows.shape[:2], outputs)
    expected = np.einsum("yxcij,yxo->ijco", windows, gradient[1:-1, 1:-1])
    assert np.allclose(convolution.weight_gradient(source, gradient, side, stride), expected, atol=1e-3)


def test_shrinking_and_normalising_are_block_means_over_their_size():
    source = framed(np.random.default_rng(0), 6, 10, 32)
    means = source[1:-1, 1:-1].reshape(3, 2, 5, 2, 32).mean(axis=(1, 3))
    found = convolution.block_sums(source, 0.25)
    convolution.rms_norm(found)
    expected = means / np.sqrt(np.mean(means**2, axis=2, keepdims=True) + 0.1)
    assert np.allclose(found, np.pad(expected, ((1, 1), (1, 1), (0, 0))), atol=1e-5)


def loss_of(layers, mosaic, classes):
    maps, total = costs.head_maps(constants(layers), mosaic.values, mosaic.mask), 0
    side, around = len(mosaic.truth), np.pad(mosaic.truth, 2, "edge")
    smoothing = mosaic_training.LABEL_SMOOTHING
    for head, cell in costs.HEADS.items():
        scores = maps[head].values[1:-1, 1:-1].astype(float) @ layers[head][:-1] + layers[head][-1]
        logs = log_softmax(scores[..., :classes], axis=2)
        for y, x in np.ndindex(2, 2):
            pixels = np.s_[(1 + 2 * y) * cell // 4 :: cell, (1 + 2 * x) * cell // 4 :: cell]
            targets = np.eye(classes)[mosaic.truth[pixels]] * (1 - smoothing) + smoothing / classes
            loss = -(targets * logs).sum(axis=2)
            for score, (down, across) in zip(np.moveaxis(scores[..., classes:], 2, 0), STEPS, strict=False):
                crossed = (around[2 + 2 * down :, 2 + 2 * across :][:side, :side] != mosaic.truth)[pixels]
                loss += np.logaddexp(0, score) - crossed * score
            total += mosaic_training.HEAD_WEIGHTS[head] * loss.mean() / 4
    return total


def assert_slopes(gradients, layers, loss):
    for name, values in layers.items():
        size = np.linalg.norm(gradients[name])
        nudge = gradients[name] * np.float32(2e-3 / size)
        higher, lower = (loss({**layers, name: values + sign * nudge}) for sign in (1, -1))
        assert (higher - lower) / 4e-3 == pytest.approx(size, rel=0.03), name


def test_every_gradient_is_the_slope_of_the_loss():
    rng = np.random.default_rng(0)
    shapes = mosaic_training.random_layers(palette_of([rng.random((40, 40))] * 3), 3, rng)
    layers = {name: operations.random_layer(len(layer) - 1, layer.shape[1], rng) for name, layer in shapes.items()}
    truth = rng.integers(3, size=(5, 5)).repeat(7, 0).repeat(7, 1)[:32, :32]
    mosaic = mosaics.Mosaic(rng.random((1, 32, 32), np.float32), np.ones((32, 32), bool), truth)
    mosaic_training.mosaic_loss(tape := Tape(layers), mosaic, rng)
    assert_slopes(tape.gradients(), layers, lambda layers: loss_of(layers, mosaic, 3))


def test_the_gradients_of_dense_layers_and_bag_means_are_slopes():
    rng = np.random.default_rng(0)
    layers = {str(n): operations.random_layer(*shape, rng) for n, shape in enumerate([(7, 32), (32, 64), (64, 3)])}
    rows, truth = rng.standard_normal((20, 7), np.float32), np.eye(3, dtype=np.float32)[[0, 1, 2, 0, 1]]

    def forward(weights):
        hidden = operations.dense_relu(operations.dense_relu(Tensor(rows), weights["0"]), weights["1"])
        return operations.linear(operations.bag_means(hidden, 4), weights["2"])

    logits = forward((tape := Tape(layers)).weights)
    logits.accumulate(operations.softmax(logits.values) - truth)
    assert_slopes(tape.gradients(), layers, lambda w: -(truth * log_softmax(forward(constants(w)).values, 1)).sum())


@pytest.mark.parametrize("turning", [False, True])
def test_a_mosaic_shows_each_class_where_its_truth_says(turning):
    stripes = np.where(np.arange(120) % 40 < 14, 0.8, np.nan) * np.ones((90, 1))
    palette, rng = palette_of([np.full((40, 50), 0.1), stripes], turning=turning), np.random.default_rng(0)
    made = [palette.mosaic(96, np.arange(2), rng) for _ in range(10)]
    wrong = [np.mean(((mosaic.values[0] > 0.33) != mosaic.truth)[mosaic.mask]) for mosaic in made]
    assert wrong.count(0) >= 4
    assert max(wrong) < 0.1, "only blurred and faded boundaries may differ"
    assert not any(mosaic.values[0][~mosaic.mask].any() for mosaic in made)
    assert np.mean([mosaic.mask for mosaic in made]) > 0.9


def test_adjusting_sharpens_scales_and_shifts_each_cell():
    rng = np.random.default_rng(0)
    values, cells = rng.random((3, 9, 9), np.float32), rng.integers(4, size=(9, 9))
    sharpening, factors, offsets = (rng.random(shape, np.float32) for shape in (4, (3, 4), (3, 4)))
    wide = np.pad(values, ((0, 0), (1, 1), (1, 1)), "edge")
    around = (wide[:, :-2, 1:-1] + wide[:, 2:, 1:-1] + wide[:, 1:-1, :-2] + wide[:, 1:-1, 2:]) / 4
    expected = (values + sharpening[cells] * (values - around)) * factors[:, cells] + offsets[:, cells]
    assert np.allclose(variation._adjusted(values, cells, sharpening, factors, offsets), expected.clip(0, 1), atol=1e-5)
