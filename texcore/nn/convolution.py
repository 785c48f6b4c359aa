"""Kernels for the layers of a convolutional network, and for their gradients.

A map is (height + 2, width + 2, channels): a frame of zeros surrounds it, and must stay zero. Channels come in
multiples of 32. Weights are (side, side, inputs, outputs).
"""

import functools

import numpy as np

from texcore.arrays import Floats
from texcore.kernels.compiling import kernel
from texcore.kernels.gemm import TERMS_IN_CACHE, Offsets, add_products
from texcore.kernels.threads import spread
from texcore.kernels.vector_code import aligned_copy, aligned_empty

PIXELS_PER_TASK = 8192


def convolve(source: Floats, weights: Floats, bias: Floats, *, stride: int = 1, rectify: bool = True) -> Floats:
    """A new map. With a stride, the source is a picture whose frame is `(side - stride) / 2` wide."""
    assert weights.shape[1:] == (len(weights), source.shape[2], len(bias)), "kernels check no bounds"
    assert len(bias) % 32 == 0
    pixels, taps, shape = _windows(source.shape, len(weights), stride)
    result = aligned_empty((*shape, len(bias)))
    result[1] = bias
    result[1, 0] = result[1, -1] = result[0] = result[-1] = 0
    result[2:-1] = result[1]
    _accumulate(source, pixels, taps, weights, result, 0.0 if rectify else -np.inf)
    return result


def weight_gradient(source: Floats, gradient: Floats, side: int, stride: int = 1) -> Floats:
    """The gradient of `convolve`'s weights, given that of its result before rectifying."""
    pixels, taps, _ = _windows(source.shape, side, stride)
    width = gradient.shape[2]
    result = np.zeros((side, side, source.shape[2], width), np.float32)
    left, right, places = source.reshape(-1), gradient.reshape(-1), np.arange(len(taps)) * width
    terms = _interior(gradient.shape)
    add_products(left, taps, pixels, right, terms, result.reshape(-1), places, width, TERMS_IN_CACHE, -np.inf)
    return result


def source_gradient(gradient: Floats, weights: Floats) -> Floats:
    """The gradient of `convolve`'s source, for a stride of 1."""
    reversed_weights = aligned_copy(weights[::-1, ::-1].transpose(0, 1, 3, 2))
    return convolve(gradient, reversed_weights, np.zeros(weights.shape[2], np.float32), rectify=False)


def _accumulate(source: Floats, pixels: Offsets, taps: Offsets, weights: Floats, result: Floats, floor: float) -> None:
    width, places = result.shape[2], _interior(result.shape)
    left, right, terms = source.reshape(-1), weights.reshape(-1), np.arange(len(taps)) * width

    def run(start: int) -> None:
        part = slice(start, start + PIXELS_PER_TASK)
        add_products(left, pixels[part], taps, right, terms, result.reshape(-1), places[part], width, len(taps), floor)

    spread(run, range(0, len(pixels), PIXELS_PER_TASK))


def _grid(rows: int, row_step: int, columns: int, column_step: int) -> Offsets:
    return np.add.outer(np.arange(rows) * row_step, np.arange(columns) * column_step).reshape(-1)


@functools.lru_cache(32)
def _interior(shape: tuple[int, ...]) -> Offsets:
    height, width, channels = shape
    return _grid(height - 2, width * channels, width - 2, channels) + (width + 1) * channels


@functools.lru_cache(32)
def _windows(shape: tuple[int, ...], side: int, stride: int) -> tuple[Offsets, Offsets, tuple[int, int]]:
    """Where each window starts, where its values lie from there, and the framed shape of the result."""
    height, width, channels = shape
    if side == 1:
        return _interior(shape), np.arange(channels), (height, width)
    rows, columns = (height - side) // stride + 1, (width - side) // stride + 1
    pixels = _grid(rows, stride * width * channels, columns, stride * channels)
    return pixels, _grid(side, width * channels, side * channels, 1), (rows + 2, columns + 2)


@kernel("f4[:,:,::1](f4[:,:,::1], f4)")
def block_sums(source: Floats, factor: float) -> Floats:
    """A map of half the size: `factor` times the sum of each 2×2 block."""
    height, width, channels = source.shape
    result = np.zeros((height // 2 + 1, width // 2 + 1, channels), np.float32)
    for y in range(1, height // 2):
        for x in range(1, width // 2):
            for c in range(channels):
                upper = source[2 * y - 1, 2 * x - 1, c] + source[2 * y - 1, 2 * x, c]
                result[y, x, c] = factor * (upper + source[2 * y, 2 * x - 1, c] + source[2 * y, 2 * x, c])
    return result


@kernel("void(f4[:,:,::1], f4[:,:,::1], f4)")
def add_upsampled(target: Floats, source: Floats, factor: float) -> None:
    """The transpose of `block_sums`, added to a map of twice the size."""
    height, width, channels = target.shape
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            fine, coarse = target[y, x], source[(y + 1) // 2, (x + 1) // 2]
            for c in range(channels):
                fine[c] += factor * coarse[c]


@kernel("f4[::1](f4[:,:,::1], f4[:,:,::1], f4)")
def relu_backward(gradient: Floats, result: Floats, slope: float) -> Floats:
    """Multiply a gradient by `slope` where `result` is not positive, in place. Returns the bias's gradient."""
    total = np.zeros(gradient.shape[2], np.float32)
    for y in range(1, gradient.shape[0] - 1):
        for x in range(1, gradient.shape[1] - 1):
            values, outputs = gradient[y, x], result[y, x]
            for c in range(len(total)):
                values[c] *= np.float32(1) if outputs[c] > 0 else slope
                total[c] += values[c]
    return total


@kernel("f4[:,::1](f4[:,:,::1])", fastmath={"reassoc"})
def rms_norm(values: Floats) -> Floats:
    """Bring each pixel's channels to a root mean square of about 1, in place. Returns the factors."""
    height, width, channels = values.shape
    factors = np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            pixel, energy = values[y, x], np.float32(0)
            for c in range(channels):
                energy += pixel[c] * pixel[c]
            factors[y, x] = factor = np.float32(1 / np.sqrt(energy / channels + 0.1))
            for c in range(channels):
                pixel[c] *= factor
    return factors


@kernel("void(f4[:,:,::1], f4[:,:,::1], f4[:,::1])", fastmath={"reassoc"})
def rms_norm_backward(gradient: Floats, result: Floats, factors: Floats) -> None:
    """Take a gradient back through `rms_norm`, in place."""
    height, width, channels = gradient.shape
    for y in range(height):
        for x in range(width):
            values, outputs, factor, along = gradient[y, x], result[y, x], factors[y, x], np.float32(0)
            for c in range(channels):
                along += values[c] * outputs[c]
            along /= np.float32(channels)
            for c in range(channels):
                values[c] = factor * (values[c] - along * outputs[c])
