"""The U-Net as it runs on real scenes: with pretrained features, and a score for every pixel."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from texcore.arrays import Array, Arrays, Floats, under
from texcore.heads.pixels import perceptron, unet
from texcore.heads.pixels.hypercolumns import Hypercolumns
from texcore.nn import operations
from texcore.nn.tape import Tensor, constants

Symmetry = tuple[int, int, bool]
"""The steps down and across, each 1 or -1, and whether to transpose after that."""
HALF_TURNS: list[Symmetry] = [(1, 1, False), (-1, -1, False)]
SYMMETRIES: list[Symmetry] = [
    *HALF_TURNS, (1, -1, True), (-1, 1, True), (1, -1, False), (-1, 1, False), (1, 1, True), (-1, -1, True)
]  # fmt: skip


def transformed(cells: Array, symmetry: Symmetry) -> Array:
    down, across, transpose = symmetry
    return cells[::down, ::across].swapaxes(0, int(transpose))


@dataclass(frozen=True, eq=False)
class SceneInput:
    """(rows, columns, channels) maps without frames."""

    picture: Floats
    features: list[Floats]
    """None, or those of the U-Net's levels after the first."""

    @classmethod
    def of(cls, planes: Floats, projected: Sequence[Floats]) -> Self:
        """From planes that are NaN outside the mask, and their `Hypercolumns.pretrained`."""
        planes = unet.padded(planes)
        mask = ~np.isnan(planes[0])
        values = np.where(mask, planes, 0)
        picture = np.dstack([unet.standardised(values.mean(axis=0), mask), unet.input_map(values, mask)])
        return cls(picture, [*projected[:2], np.dstack(projected[2:])] if projected else [])

    def crop(self, top: int, left: int, side: int) -> Self:
        """At multiples of `unet.GRID`."""

        def part(cells: Floats) -> Floats:
            stride = len(self.picture) // len(cells)
            return cells[top // stride : (top + side) // stride, left // stride : (left + side) // stride].copy()

        return type(self)(part(self.picture), [part(cells) for cells in self.features])

    def jittered(self, strength: float, dropout: float, rng: np.random.Generator) -> Self:
        """In place: shift the brightness and the log contrast, and drop some channels of the features."""
        self.picture[..., [1, 3]] += strength * rng.normal(0, [0.5, 1]).astype(np.float32) * self.picture[..., 4:5]
        for cells in self.features:
            cells *= (rng.random(cells.shape[2]) > dropout) / np.float32(1 - dropout)
        return self

    def forward(self, layers: Mapping[str, Tensor], symmetry: Symmetry) -> Tensor:
        """(cells of 2×2 pixels, classes × 4) logits of the transformed input: a sub-pixel convolution."""
        picture = unet.framed(transformed(self.picture, symmetry))
        features = [unet.framed(transformed(cells, symmetry), 1) for cells in self.features]
        last = unet.unet(layers, picture, features)[0]
        rows, columns = np.indices([n - 2 for n in last.values.shape[:2]]).reshape(2, -1)
        return operations.linear(operations.cells(last, rows, columns), layers["pixels"])

    def logits(self, layers: Arrays, symmetries: Sequence[Symmetry]) -> Floats:
        """(classes, height, width), averaged over the symmetries."""

        def run(symmetry: Symmetry) -> Floats:
            down, across, transpose = symmetry
            height, width = transformed(self.picture, symmetry).shape[:2]
            cells = self.forward(constants(layers), symmetry).values.T.reshape(-1, 2, 2, height // 2, width // 2)
            planes = cells.transpose(0, 3, 1, 4, 2).reshape(-1, height, width)
            return planes.swapaxes(1, 1 + transpose)[:, ::down, ::across]

        total = np.zeros((layers["pixels"].shape[1] // 4, *self.picture.shape[:2]), np.float32)
        for symmetry in symmetries:
            total += run(symmetry)
        total /= len(symmetries)
        return total


def ensemble_logits(arrays: Arrays, columns: Hypercolumns, scene: SceneInput, symmetries: Sequence[Symmetry]) -> Floats:
    """The mean of the U-Net's and the perceptron's. The first draws better outlines, and the second overfits less."""
    logits = perceptron.logit_planes(under("perceptron", arrays), columns)
    logits += scene.logits(under("layers", arrays), symmetries)[:, : logits.shape[1], : logits.shape[2]]
    logits /= 2
    return logits


def random_layers(examples: Sequence[SceneInput], classes: int, rng: np.random.Generator) -> Arrays:
    layers = unet.random_layers([example.picture for example in examples], rng)
    for level, cells in enumerate(examples[0].features, 1):
        layers[f"lateral{level}"] = operations.random_layer(cells.shape[2], unet.WIDTHS[level], rng, 0.3)
    return layers | {"pixels": np.zeros((unet.WIDTHS[0] + 1, 4 * classes), np.float32)}
