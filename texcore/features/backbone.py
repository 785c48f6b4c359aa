"""What a pretrained backbone provides, and its features for masked images of any size."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from texcore.arrays import Arrays, Floats
from texcore.features.resampling import coverage, network_input
from texcore.features.weights import Pretrained
from texcore.region import Box


class Layer(NamedTuple):
    channels: int
    stride: int | None
    """Input pixels per cell, or None for one vector that describes the whole image."""


class Backbone(ABC):
    """A subclass declares its layers, and gives `convert`, `__init__` and `forward`. Threads may share one."""

    name: ClassVar[str]
    pretrained: ClassVar[Pretrained]
    layers: ClassVar[tuple[Layer, ...]]
    """Shallowest first."""
    input_multiple: ClassVar[int]
    """The input's sides are multiples of this."""

    @staticmethod
    @abstractmethod
    def convert(published: Arrays) -> Arrays:
        """The published weights in the form that a model stores."""

    @abstractmethod
    def __init__(self, arrays: Arrays) -> None:
        """From what `convert` gave."""

    @abstractmethod
    def forward(self, image: Floats, mask: Floats, depth: int) -> list[Floats]:
        """The first `depth` layers' (rows, columns, channels) maps of a standardised (3, height, width) image.

        `mask` is the share inside the mask of each `input_multiple` square. Cells outside may be left at 0.
        """

    def maps(self, planes: Floats, zoom: float = 1, depth: int | None = None) -> list[Floats]:
        """(rows, columns, channels) feature maps of (channels, height, width) values that are NaN outside the mask.

        Each map's cells divide the image evenly. It is resized by about `zoom`, to the nearest `input_multiple`.
        """
        mask = ~np.isnan(planes[0])
        rows, columns = (max(1, round(n * zoom / self.input_multiple)) for n in mask.shape)
        image = network_input(planes, mask, rows * self.input_multiple, columns * self.input_multiple)
        return self.forward(image, coverage(mask, rows, columns), depth or len(self.layers))

    def pooled(self, planes: Floats, zoom: float = 1, depth: int | None = None) -> Floats:
        """Each layer's mean under the mask, end to end."""
        planes = planes[:, *Box.around(~np.isnan(planes[0])).slices]
        mask = ~np.isnan(planes[0])
        means = []
        for cells in self.maps(planes, zoom, depth):
            weights = cell_weights(coverage(mask, *cells.shape[:2])).ravel()
            means.append(weights / weights.sum() @ cells.reshape(len(weights), -1))
        return np.concatenate(means)


MIN_COVERAGE = 0.3


def cell_weights(shares: Floats) -> Floats:
    """Each cell's share inside the mask, or 0 where that is too small for the cell to count."""
    return shares * (shares >= MIN_COVERAGE * shares.max())
