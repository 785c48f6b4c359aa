"""The segmenting network: a small U-Net (Ronneberger et al., 2015) over a bank of learned, rectified filters.

It works at a half, a quarter, an eighth and a sixteenth of the picture's size.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from texcore.arrays import Array, Arrays, Floats, Mask
from texcore.nn import operations
from texcore.nn.tape import Tensor
from texcore.nn.training_loop import Trainer

GRID = 16
"""The picture's sides must be multiples of this."""
FILTER_SIDE = 6
FILTERS = 64
WIDTHS = (32, 64, 64, 64)
CONTRAST_SIDE, SURROUND_SIDE = 7, 65
RATE, FILTER_RATE = 0.045, 0.15


def padded(planes: Floats) -> Floats:
    """With NaN below and to the right, up to a multiple of `GRID`."""
    return np.pad(planes, [(0, 0), *((0, -n % GRID) for n in planes.shape[1:])], constant_values=np.nan)


def chroma(values: Floats) -> Floats:
    """Differences from the mean of the channels: none for grey, two for RGB, and otherwise all."""
    differences: Floats = {1: values[:0], 3: values[::2]}.get(len(values), values) - values.mean(axis=0)
    return differences


def standardised(grey: Array, mask: Mask) -> Floats:
    """A plane that is 0 outside the mask, less the mean of each pixel's surround and over its contrast."""
    return _local_contrast(grey, mask, SURROUND_SIDE)[0]


def _local_contrast(grey: Floats, mask: Mask, side: int) -> tuple[Floats, Floats]:
    def local_mean(plane: Array) -> Floats:
        mean: Floats = ndimage.uniform_filter(plane, side, mode="constant")
        return mean

    share = np.maximum(local_mean(mask.astype(np.float32)), np.float32(1e-4))
    detail = (grey - local_mean(grey) / share) * mask
    contrast = np.sqrt(local_mean(detail * detail).clip(0) / share + np.float32(1e-4))
    return detail / contrast, contrast


def input_map(values: Floats, mask: Mask) -> Floats:
    """Brightness, detail over local contrast, log contrast, the mask and chroma, of values that are 0 outside it."""
    inside, grey = mask.astype(np.float32), values.mean(axis=0)
    detail, contrast = _local_contrast(grey, mask, CONTRAST_SIDE)
    return np.dstack([2 * grey - inside, detail, np.log(10 * contrast) * inside, inside, *6 * chroma(values)])


def framed(cells: Floats, frame: int = FILTER_SIDE // 2 - 1) -> Floats:
    """A (rows, columns, channels) map inside a frame of zeros. The default is the frame of the network's input."""
    result = np.zeros((len(cells) + 2 * frame, cells.shape[1] + 2 * frame, cells.shape[2]), np.float32)
    result[frame:-frame, frame:-frame] = cells
    return result


def unet(layers: Mapping[str, Tensor], picture: Floats, features: Sequence[Floats] = ()) -> tuple[Tensor, list[Tensor]]:
    """The decoder's last map, and the encoder's at each level. Framed `features` join the levels after the first."""

    def block(name: str, source: Tensor) -> Tensor:
        result = operations.convolve(source, layers[name], relu=True)
        return operations.add(source, result) if result.values.shape == source.values.shape else result

    # Texture is in the energy of the filters' responses, not in their sign.
    down = [block("down0", operations.absolute(operations.convolve(Tensor(picture), layers["filters"], stride=2)))]
    for level in range(1, len(WIDTHS)):
        down.append(block(f"down{level}", operations.pool_and_normalise(down[-1])))
        if features:
            lateral = operations.convolve(Tensor(features[level - 1]), layers[f"lateral{level}"])
            down[-1] = operations.add(down[-1], lateral)
    up = block("bottom", down[-1])
    for level in reversed(range(len(WIDTHS) - 1)):
        coarse = operations.convolve(up, layers[f"across{level}"])
        up = block(f"up{level}", operations.add_upsampled(down[level], coarse))
    return up, down


def random_layers(pictures: Sequence[Floats], rng: np.random.Generator) -> Arrays:
    """An untrained network, whose filters partly whiten the windows of some typical inputs."""
    shape = FILTER_SIDE, FILTER_SIDE, pictures[0].shape[2]
    windows = np.vstack([sliding_window_view(p, shape)[::5, ::5].reshape(-1, np.prod(shape)) for p in pictures])
    variances, axes = np.linalg.eigh(np.cov(windows.T))
    factors = (variances + 0.05 * variances.mean() + 1e-6) ** -0.4
    filters = operations.random_layer(windows.shape[1], FILTERS, rng)
    filters[:-1] = axes * factors / np.sqrt(np.mean(factors**2 * variances) + 1e-3) @ axes.T @ filters[:-1]
    filters[-1] = -windows.mean(axis=0) @ filters[:-1]
    layers = {"filters": filters, "down0": operations.random_layer(FILTERS, WIDTHS[0], rng, 1.4)}
    for level, (finer, width) in enumerate(pairwise(WIDTHS)):
        layers[f"down{level + 1}"] = operations.random_layer(9 * finer, width, rng, 0.3 if finer == width else 1.4)
        layers[f"across{level}"] = operations.random_layer(width, finer, rng, 0.7)
        layers[f"up{level}"] = operations.random_layer(9 * finer, finer, rng, 0.3)
    return layers | {"bottom": operations.random_layer(9 * WIDTHS[-1], WIDTHS[-1], rng, 0.3)}


def trainer(layers: Arrays, examples: int, batch: int, rate_factor: float) -> Trainer:
    rates = {name: rate_factor * (FILTER_RATE if name == "filters" else RATE) for name in layers}
    return Trainer(layers, rates, examples // batch, batch, orthogonal=True)
