"""The segmenting network: a small U-Net (Ronneberger et al., 2015) over a bank of learned, rectified filters.

It works at a half, a quarter, an eighth and a sixteenth of the picture's size. Linear heads read three of its maps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage

from texcore.arrays import Arrays, Floats, Mask
from texcore.kernels.mincut import STEPS
from texcore.nn import convolution

GRID = 16
"""The picture's sides must be multiples of this."""
FILTER_SIDE = 6
FILTERS = 64
WIDTHS = (32, 64, 64, 64)
CONTRAST_SIDE = 7
HEADS = {"fine": 2, "near": 4, "far": 8}
"""Each head's cell in pixels. All score the classes; `fine` also scores a boundary towards each of `STEPS`."""


def layer_shapes(channels: int, classes: int) -> dict[str, tuple[int, int, int, int]]:
    """The shape of each layer's weights. A model holds them by name, and their biases as `name/bias`."""
    shapes = {"filters": (FILTER_SIDE, FILTER_SIDE, channels + 3, FILTERS), "down0": (1, 1, FILTERS, WIDTHS[0])}
    for level, (finer, width) in enumerate(pairwise(WIDTHS)):
        shapes[f"down{level + 1}"] = (3, 3, finer, width)
        shapes[f"across{level}"] = (1, 1, width, finer)
        shapes[f"up{level}"] = (3, 3, finer, finer)
    shapes["bottom"] = (3, 3, WIDTHS[-1], WIDTHS[-1])
    for head, width in zip(HEADS, WIDTHS, strict=False):
        shapes[head] = (1, 1, width, classes + len(STEPS) * (head == "fine"))
    return shapes


def picture(values: Floats, mask: Mask) -> Floats:
    """The network's input, framed, from (channels, height, width) values that are 0 outside the mask.

    Its planes are brightness, detail over local contrast, log contrast, the mask and, in colour, two hues.
    """

    def local_mean(plane: Floats) -> Floats:
        mean: Floats = ndimage.uniform_filter(plane, CONTRAST_SIDE, mode="constant")
        return mean

    inside, grey = mask.astype(np.float32), values.mean(axis=0)
    share = np.maximum(local_mean(inside), np.float32(1e-3))
    detail = (grey - local_mean(grey) / share) * inside
    contrast = np.sqrt(local_mean(detail * detail) / share + np.float32(1e-4))
    hues = [6 * (plane - grey) for plane in values[::2]] if len(values) == 3 else []
    planes = [2 * grey - inside, detail / contrast, np.log(10 * contrast) * inside, inside, *hues]
    frame = FILTER_SIDE // 2 - 1
    result = np.zeros((mask.shape[0] + 2 * frame, mask.shape[1] + 2 * frame, len(planes)), np.float32)
    for index, plane in enumerate(planes):
        result[frame:-frame, frame:-frame, index] = plane
    return result


@dataclass(eq=False)
class Map:
    values: Floats
    gradient: Floats | None = None

    def receive(self, gradient: Floats) -> None:
        """Add to the gradient. The array may be kept and changed."""
        if self.gradient is None:
            self.gradient = gradient
        else:
            self.gradient += gradient


class Pass:
    """One run of the network. With `learning`, it keeps what `backward` needs."""

    def __init__(self, layers: Arrays, picture: Floats, *, learning: bool = False) -> None:
        self._layers, self._learning = layers, learning
        self._undo: list[tuple[Map, Callable[[Floats], None]]] = []
        self.sources: dict[str, Floats] = {}
        """What each layer read, if `learning`."""
        self.gradients: Arrays = {}

        down = [self._rectified("down0", self._filtered(picture))]
        for level in range(1, len(WIDTHS)):
            down.append(self._rectified(f"down{level}", self._shrunk(down[-1])))
        up = self._rectified("bottom", down[-1])
        for level in reversed(range(len(WIDTHS) - 1)):
            up = self._rectified(f"up{level}", self._merged(f"across{level}", up, down[level]))
        self.maps = {"fine": up, "near": down[1], "far": down[2]}
        """What each head reads."""

    def backward(self) -> None:
        """Fill in `gradients`, once each of `maps` has received its own."""
        for result, undo in reversed(self._undo):
            assert result.gradient is not None
            undo(result.gradient)
        self._undo.clear()

    def _record(self, values: Floats, undo: Callable[[Floats], None]) -> Map:
        result = Map(values)
        if self._learning:
            self._undo.append((result, undo))
        return result

    def _convolve(self, name: str, source: Floats, *, stride: int = 1, rectify: bool = False) -> Floats:
        weights, bias = self._layers[name], self._layers[f"{name}/bias"]
        return convolution.convolve(source, weights, bias, stride=stride, rectify=rectify)

    def _learn(self, name: str, source: Floats, gradient: Floats, bias_gradient: Floats, stride: int = 1) -> None:
        self.sources[name], self.gradients[f"{name}/bias"] = source, bias_gradient
        self.gradients[name] = convolution.weight_gradient(source, gradient, len(self._layers[name]), stride)

    def _filtered(self, picture: Floats) -> Map:
        """The magnitudes of the filters' responses: texture is in their energy, not their sign."""
        responses = self._convolve("filters", picture, stride=2)

        def undo(gradient: Floats) -> None:
            self._learn("filters", picture, gradient, convolution.relu_backward(gradient, responses, -1), stride=2)

        return self._record(np.abs(responses, out=None if self._learning else responses), undo)

    def _rectified(self, name: str, source: Map) -> Map:
        """A rectified layer, added to its source where the shapes allow."""
        result = self._convolve(name, source.values, rectify=True)
        residual = result.shape == source.values.shape

        def undo(gradient: Floats) -> None:
            if residual:
                source.receive(gradient.copy())
            self._learn(name, source.values, gradient, convolution.relu_backward(gradient, result, 0))
            source.receive(convolution.source_gradient(gradient, self._layers[name]))

        return self._record(result + source.values if residual else result, undo)

    def _shrunk(self, source: Map) -> Map:
        result = convolution.block_sums(source.values, 0.25)
        factors = convolution.rms_norm(result)

        def undo(gradient: Floats) -> None:
            convolution.rms_norm_backward(gradient, result, factors)
            if source.gradient is None:
                source.gradient = np.zeros_like(source.values)
            convolution.add_upsampled(source.gradient, gradient, 0.25)

        return self._record(result, undo)

    def _merged(self, name: str, coarse: Map, fine: Map) -> Map:
        result = fine.values.copy()
        convolution.add_upsampled(result, self._convolve(name, coarse.values), 1)

        def undo(gradient: Floats) -> None:
            small = convolution.block_sums(gradient, 1)
            self._learn(name, coarse.values, small, small.sum(axis=(0, 1)))
            coarse.receive(convolution.source_gradient(small, self._layers[name]))
            fine.receive(gradient)

        return self._record(result, undo)


def head_scores(layers: Arrays, head: str, features: Floats) -> Floats:
    """(outputs, cells) from (cells, channels)."""
    scores: Floats = layers[head][0, 0].T @ features.T
    scores += layers[f"{head}/bias"][:, None]
    return scores
