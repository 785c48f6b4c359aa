"""The patch network: a few dense layers on each patch, their mean over a region, and a linear classifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from texcore.arrays import Array, Arrays, Floats
from texcore.features.patches import patch_rows
from texcore.features.resampling import stratified
from texcore.kernels.vector_code import aligned_copy
from texcore.nn.operations import dense_relu
from texcore.nn.tape import Tensor, constants

WIDTHS = (128, 128, 192)
OUTPUT = str(len(WIDTHS))


def hidden_layers(weights: Mapping[str, Tensor], rows: Floats) -> list[Tensor]:
    values = [Tensor(rows.reshape(-1, rows.shape[-1]))]
    for depth in range(len(WIDTHS)):
        values.append(dense_relu(values[-1], weights[str(depth)]))
    return values[1:]


@dataclass(frozen=True, eq=False)
class PatchNetwork:
    bands: int
    steered: bool
    centre: Floats
    scale: Floats
    """With `centre`, standardises the input."""
    layers: Arrays
    """By depth. Each is (inputs + 1, outputs), with the bias last."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        layers = {name: aligned_copy(layer) for name, layer in arrays.items() if name.isdigit()}
        return cls(int(arrays["bands"]), bool(arrays["steered"]), arrays["centre"], arrays["scale"], layers)

    def arrays(self) -> Arrays:
        shape = {"bands": np.array(self.bands), "steered": np.array(self.steered)}
        return shape | {"centre": self.centre, "scale": self.scale} | self.layers

    def rows(self, crops: Floats, places: Array) -> Floats:
        rows = patch_rows(crops, places, self.bands, steered=self.steered)
        rows -= self.centre
        rows *= self.scale
        return rows

    def features(self, crops: Floats, points: int) -> Floats:
        """Square roots of the means of the last two hidden layers over evenly spread points of each crop."""
        rows = self.rows(crops, stratified(points)[None].repeat(len(crops), axis=0))
        even = np.full(points, 1 / points, np.float32)
        hidden = hidden_layers(constants(self.layers), rows)[-2:]
        means: Floats = np.concatenate(
            [even @ layer.values.reshape(len(crops), points, -1) for layer in hidden], axis=1
        )
        return np.sqrt(means)

    def logits(self, features: Floats) -> Floats:
        last = self.layers[OUTPUT]
        logits: Floats = features[:, 1 - len(last) :] ** 2 @ last[:-1] + last[-1]
        return logits
