"""From the segmenting network's scores to labels: its costs and boundary prices go to the Potts model."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from texcore.arrays import Array, Arrays, Floats, Mask
from texcore.heads.pixels.unet import GRID, Pass, head_scores, picture
from texcore.kernels.compiling import kernel
from texcore.kernels.mincut import STEPS
from texcore.labelling.potts import minimise
from texcore.labelling.smoothing import gaussian_labels
from texcore.protocol import PixelLabels
from texcore.stages import Progress, no_progress

GREATEST_COST = 5.0
SUREST_EDGE = 3.0
SEED_SIGMAS = (1.0, 6.0)
LOYALTY = 4.0
"""How much a pixel prefers the labels of the cells nearest to it, against their costs."""
STRANGE = 0.05
"""The `strangeness` past which pixels lean towards unknown."""


@dataclass(frozen=True, eq=False)
class CellCosts:
    """What the network makes of a picture, in cells of 2×2 pixels."""

    mask: Mask
    inside: Mask
    costs: Floats
    """(classes, rows, columns): negative log probabilities."""
    edges: Floats
    """(4, rows, columns): from 0 across a certain boundary to 1 where there is surely none."""

    @classmethod
    def of(cls, layers: Arrays, values: Floats, mask: Mask) -> Self:
        padding = [(0, -n % GRID) for n in mask.shape]
        padded = np.pad(mask, padding)
        maps = Pass(layers, picture(np.pad(values, [(0, 0), *padding]), padded)).maps

        def scores(head: str) -> Floats:
            source = maps[head].values[1:-1, 1:-1]
            return head_scores(layers, head, source.reshape(-1, source.shape[2])).reshape(-1, *source.shape[:2])

        inside = padded[::2] | padded[1::2]
        inside = inside[:, ::2] | inside[:, 1::2]
        costs, boundaries = np.split(scores("fine"), [-len(STEPS)])
        for plane, near in zip(costs, scores("near"), strict=True):
            plane += near.repeat(2, axis=0).repeat(2, axis=1)
        costs -= costs.max(axis=0)
        costs *= -0.5
        costs += np.log(sum(np.exp(-plane) for plane in costs))
        np.minimum(costs, GREATEST_COST, out=costs)
        edges = np.log1p(np.exp(-boundaries.clip(-SUREST_EDGE, 30))) / SUREST_EDGE
        return cls(mask, inside, costs, edges)

    def doubting(self, strangeness: Floats) -> Self:
        """The same picture as two classes: pixels like their own class, and pixels unlike it."""
        excess = (strangeness - np.float32(STRANGE)).clip(-1, 1)
        excess = excess.repeat(2, axis=0).repeat(2, axis=1)
        return replace(self, costs=np.stack([excess.clip(0), (-excess).clip(0)]))

    def labelled(self, weight: float, progress: Progress = no_progress) -> PixelLabels:
        seeds = [gaussian_labels(self.costs, self.inside, sigma).labels for sigma in SEED_SIGMAS]
        cells = minimise(self.costs, seeds, self.edges * np.float32(weight), progress)
        labels, confidence = np.zeros(self.mask.shape, np.uint16), np.zeros(self.mask.shape, np.uint8)
        _enlarge(cells, self.costs, self.mask, labels, confidence)
        return PixelLabels(labels, confidence)


@kernel("void(u2[:,:], f4[:,:,::1], Array(b1, 2, 'A', readonly=True), u2[:,::1], u1[:,::1])")
def _enlarge(cells: Array, costs: Floats, mask: Mask, labels: Array, confidence: Array) -> None:
    """Give each pixel the best label of its four nearest cells, by their interpolated costs."""
    for y in range(mask.shape[0]):
        v = min(max(y // 2 + 2 * (y & 1) - 1, 0), cells.shape[0] - 1)
        for x in range(mask.shape[1]):
            if not mask[y, x]:
                continue
            u = min(max(x // 2 + 2 * (x & 1) - 1, 0), cells.shape[1] - 1)
            around = ((y // 2, x // 2, 9 / 16), (y // 2, u, 3 / 16), (v, x // 2, 3 / 16), (v, u, 1 / 16))
            least = np.inf
            for row, column, _ in around:
                label = cells[row, column]
                if label and label != labels[y, x]:
                    cost = support = 0.0
                    for other_row, other_column, share in around:
                        cost += share * costs[label - 1, other_row, other_column]
                        support += share * (cells[other_row, other_column] == label)
                    if cost - LOYALTY * support < least:
                        least, labels[y, x] = cost - LOYALTY * support, label
                        confidence[y, x] = round(255 * np.exp(-cost))
