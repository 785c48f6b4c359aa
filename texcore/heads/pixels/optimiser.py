"""Orthogonalised momentum (Muon; Jordan et al., 2024), as if every layer's inputs were centred and partly whitened.

In the few seconds that training may take, that leaves far fewer errors than either idea alone.
"""

import numpy as np

from texcore.arrays import Array, Floats
from texcore.heads.pixels.unet import HEADS
from texcore.kernels.vector_code import aligned_copy

RATE, FILTER_RATE, HEAD_RATE, BIAS_RATE = 0.028, 0.14, 0.008, 0.005
MOMENTUM = 0.92
DECAY = 0.004
STEPS_A_WHITENING = 24


class Optimiser:
    """Owns one layer's weights, as (taps, inputs, outputs), and its bias.

    The filters are whitened once, over whole `windows`; other layers by running statistics of their channels.
    """

    def __init__(self, name: str, shape: tuple[int, ...], rng: np.random.Generator, windows: Floats | None) -> None:
        self._head, self._fixed, self._steps = name in HEADS, windows is not None, 0
        self._rate = HEAD_RATE if self._head else FILTER_RATE if self._fixed else RATE
        inputs, outputs = shape[2:] if windows is None else (windows.shape[1], shape[3])
        left, _, right = np.linalg.svd(rng.normal(size=(np.prod(shape[:3]), outputs)), full_matrices=False)
        weights = left @ right
        residual = shape[0] == 3 and inputs == outputs
        gain = 0 if self._head else 0.3 if residual else 0.7 if name.startswith("across") else 1 if self._fixed else 1.4
        self.weights = (
            (gain * weights / weights.std() / len(weights) ** 0.5).astype(np.float32).reshape(-1, inputs, outputs)
        )
        self.bias = np.zeros(outputs, np.float32)
        self._mean, self._scatter = np.zeros(inputs, np.float32), np.zeros((inputs, inputs), np.float32)
        self._whitening = np.eye(inputs, dtype=np.float32)
        if windows is not None:
            self._mean, scatter = windows.mean(axis=0), np.cov(windows.T)
            self._whitening = _whitening(scatter, 0.05, 0.4) / np.float32(np.sqrt(scatter.diagonal().mean()) + 1e-3)
            self.weights = self._whitening @ self.weights
            self.bias -= self._mean @ self.weights[0]
        self.weights = aligned_copy(self.weights)
        self._momentum, self._bias_momentum = np.zeros_like(self.weights), np.zeros_like(self.bias)
        self._energy, self._bias_energy = np.zeros_like(self.bias), np.zeros_like(self.bias)

    def step(self, source: Floats, gradient: Floats, bias_gradient: Floats, pace: float) -> None:
        if not self._fixed and self._steps % 2 == 0:
            self._observe(source)
        self._steps += 1
        gradient = gradient.reshape(self.weights.shape) - np.outer(self._mean, bias_gradient)
        self._momentum *= MOMENTUM
        self._momentum += gradient
        direction = self._whitening @ (gradient + MOMENTUM * self._momentum)
        memory = max(0.01, 1 / self._steps)
        if self._head:
            self._energy += memory * (np.square(self._whitening @ gradient[0]).mean(axis=0) - self._energy)
            direction *= (1 - MOMENTUM) / (np.sqrt(self._energy) + 1e-9)
        else:
            direction = _orthogonal(direction.reshape(-1, len(self.bias))).reshape(direction.shape)
        change = (pace * self._rate * self._whitening) @ direction + pace * DECAY * self.weights
        self.weights -= change
        self._bias_momentum += (1 - MOMENTUM) * (bias_gradient - self._bias_momentum)
        self._bias_energy += memory * (bias_gradient**2 - self._bias_energy)
        self.bias += (self._mean @ change).sum(axis=0)
        self.bias -= pace * BIAS_RATE * self._bias_momentum / (np.sqrt(self._bias_energy) + 1e-9)

    def _observe(self, source: Floats) -> None:
        skip, memory = max(1, (len(source) - 2) // 10), max(0.07, 2 / (self._steps + 2))
        rows = source[1:-1:skip, 1:-1:skip].reshape(-1, source.shape[2])
        self._mean += memory * (rows.mean(axis=0) - self._mean)
        rows = rows - self._mean
        self._scatter += memory * (rows.T @ rows / len(rows) - self._scatter)
        if self._steps % STEPS_A_WHITENING == 0 or self._steps in (4, 10):
            self._whitening = _whitening(self._scatter, 0.1, 0.25)


def _whitening(scatter: Array, ridge: float, power: float) -> Floats:
    """The scatter to the negative power, scaled to keep the mean variance."""
    variances, axes = np.linalg.eigh(scatter.astype(float))
    variances = variances.clip(1e-12) / variances.clip(1e-12).mean()
    factors = (variances + ridge) ** -power
    whitening: Floats = (axes * factors / np.sqrt(np.mean(factors**2 * variances)) @ axes.T).astype(np.float32)
    return whitening


def _orthogonal(matrix: Floats) -> Floats:
    """The matrix with its larger singular values brought near 1, by Newton–Schulz steps on its Gram matrix."""
    matrix = matrix / np.float32(np.abs(matrix).max() + 1e-30)
    gram = matrix.T @ matrix
    size, identity = np.linalg.norm(gram) + np.float32(1e-9), np.eye(len(gram), dtype=np.float32)
    gram, total = gram / size, identity / np.sqrt(size)
    for remaining in (3, 2, 1, 0):
        factor = 3.4445 * identity - 4.775 * gram + 2.0315 * (gram @ gram)
        total = total @ factor
        if remaining:
            gram = factor @ gram @ factor
    result: Floats = matrix @ total
    return result
