"""Differentiable operations. A layer's weights are one (inputs + 1, outputs) matrix, with the bias last.

Rows are (count, channels). Maps are framed, as `convolution` describes.
"""

import math

import numpy as np

from texcore.arrays import Array, Floats
from texcore.kernels import gemm
from texcore.kernels.vector_code import aligned_copy
from texcore.nn import convolution
from texcore.nn.tape import Tensor, record


def random_layer(inputs: int, outputs: int, rng: np.random.Generator, gain: float = 1) -> Floats:
    return aligned_copy(np.vstack([rng.normal(0, gain * inputs**-0.5, (inputs, outputs)), np.zeros(outputs)]))


def dense_relu(rows: Tensor, layer: Tensor) -> Tensor:
    """A hidden layer. Its width, and that of rows that need a gradient, is a multiple of 32."""
    weights = layer.values[:-1]
    result = gemm.dense(rows.values, weights, layer.values[-1], rectify=True)

    def backward(gradient: Floats) -> None:
        gradient *= result > 0
        layer.accumulate(np.vstack([gemm.dense(rows.values.T, gradient), np.ones(len(result), np.float32) @ gradient]))
        if rows.tape:
            rows.accumulate(gemm.dense(gradient, weights.T))

    return record(result, layer.tape, backward)


def linear(rows: Tensor, layer: Tensor) -> Tensor:
    """An output layer of any width. The result is column-major, in which a softmax over few classes is fastest."""
    weights = layer.values[:-1]

    def backward(gradient: Floats) -> None:
        layer.accumulate(np.vstack([rows.values.T @ gradient, gradient.sum(axis=0)]))
        rows.accumulate(gradient @ weights.T)

    return record((weights.T @ rows.values.T + layer.values[-1:].T).T, layer.tape, backward)


def bag_means(rows: Tensor, size: int) -> Tensor:
    """The mean of each run of `size` rows."""
    share = np.float32(1 / size)
    means = np.full(size, share) @ rows.values.reshape(-1, size, rows.values.shape[1])
    return record(means, rows.tape, lambda gradient: rows.accumulate((gradient * share).repeat(size, axis=0)))


def convolve(source: Tensor, layer: Tensor, *, stride: int = 1, relu: bool = False) -> Tensor:
    """The window is the square that the layer's size implies. Only a constant source may be read with a stride."""
    channels, outputs = source.values.shape[2], layer.values.shape[1]
    side = math.isqrt((len(layer.values) - 1) // channels)
    weights = layer.values[:-1].reshape(side, side, channels, outputs)
    result = convolution.convolve(source.values, weights, layer.values[-1], stride=stride, rectify=relu)

    def backward(gradient: Floats) -> None:
        bias = convolution.relu_backward(gradient, result, 0 if relu else 1)
        found = convolution.weight_gradient(source.values, gradient, side, stride)
        layer.accumulate(np.vstack([found.reshape(-1, outputs), bias]))
        if source.tape:
            source.accumulate(convolution.source_gradient(gradient, weights))

    return record(result, layer.tape, backward)


def absolute(source: Tensor) -> Tensor:
    """Of a map. A constant is overwritten."""

    def backward(gradient: Floats) -> None:
        convolution.relu_backward(gradient, source.values, -1)
        source.accumulate(gradient)

    return record(np.abs(source.values, out=None if source.tape else source.values), source.tape, backward)


def add(first: Tensor, second: Tensor) -> Tensor:
    def backward(gradient: Floats) -> None:
        first.accumulate(gradient.copy())
        second.accumulate(gradient)

    return record(first.values + second.values, first.tape, backward)


def add_upsampled(fine: Tensor, coarse: Tensor) -> Tensor:
    """A map plus one of half its size, enlarged by nearest neighbours."""
    result = fine.values.copy()
    convolution.add_upsampled(result, coarse.values, 1)

    def backward(gradient: Floats) -> None:
        coarse.accumulate(convolution.block_sums(gradient, 1))
        fine.accumulate(gradient)

    return record(result, fine.tape, backward)


def pool_and_normalise(source: Tensor) -> Tensor:
    """2×2 average pooling of a map, and RMS normalisation of each cell's channels."""
    result = convolution.block_sums(source.values, 0.25)
    factors = convolution.rms_norm(result)

    def backward(gradient: Floats) -> None:
        convolution.rms_norm_backward(gradient, result, factors)
        if source.gradient is None:
            source.gradient = np.zeros_like(source.values)
        convolution.add_upsampled(source.gradient, gradient, 0.25)

    return record(result, source.tape, backward)


def cells(source: Tensor, rows: Array, columns: Array) -> Tensor:
    """Distinct cells of a map, as rows. Their coordinates do not count the frame."""
    _, width, channels = source.values.shape
    places = (rows + 1) * width + columns + 1

    def backward(gradient: Floats) -> None:
        whole = np.zeros_like(source.values)
        whole.reshape(-1, channels)[places] = gradient
        source.accumulate(whole)

    return record(source.values.reshape(-1, channels).take(places, axis=0), source.tape, backward)


def softmax(logits: Floats, axis: int = 1) -> Floats:
    """Less the targets, this is the gradient of cross-entropy. A floor keeps out denormal numbers, which are slow."""
    odds: Floats = np.exp(np.maximum(logits - logits.max(axis=axis, keepdims=True), -20))
    odds /= odds.sum(axis=axis, keepdims=True)
    return odds
