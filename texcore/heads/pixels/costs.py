"""From the scores of a network trained on mosaics to labels: its costs and boundary prices go to the Potts model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from texcore.arrays import Array, Arrays, Floats, Mask
from texcore.heads.pixels.unet import GRID, framed, input_map, unet
from texcore.kernels.compiling import kernel
from texcore.kernels.mincut import STEPS
from texcore.labelling.potts import minimise
from texcore.labelling.smoothing import gaussian_labels
from texcore.nn.operations import linear
from texcore.nn.tape import Tensor, constants
from texcore.protocol import PixelLabels
from texcore.stages import Progress, no_progress

HEADS = {"fine": 2, "near": 4, "far": 8}
"""Each head's cell in pixels. All score the classes; `fine` also scores a boundary towards each of `STEPS`."""
MAX_COST = 5.0
MAX_EDGE_LOGIT = 3.0
SEED_SIGMAS = (1.0, 6.0)
CELL_AGREEMENT = 4.0
"""How much a pixel prefers the labels of the cells nearest to it, against their costs."""


def head_maps(layers: Mapping[str, Tensor], values: Floats, mask: Mask) -> dict[str, Tensor]:
    """What each head reads."""
    up, down = unet(layers, framed(input_map(values, mask)))
    return dict(zip(HEADS, [up, *down[1:3]], strict=True))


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
        maps = head_maps(constants(layers), np.pad(values, [(0, 0), *padding]), padded)

        def scores(head: str) -> Floats:
            source = maps[head].values[1:-1, 1:-1]
            logits = linear(Tensor(source.reshape(-1, source.shape[2])), Tensor(layers[head]))
            return logits.values.T.reshape(-1, *source.shape[:2])

        inside = padded[::2] | padded[1::2]
        inside = inside[:, ::2] | inside[:, 1::2]
        costs, boundaries = np.split(scores("fine"), [-len(STEPS)])
        for plane, near in zip(costs, scores("near"), strict=True):
            plane += near.repeat(2, axis=0).repeat(2, axis=1)
        costs -= costs.max(axis=0)
        costs *= -0.5
        costs += np.log(sum(np.exp(-plane) for plane in costs))
        np.minimum(costs, MAX_COST, out=costs)
        edges: Array = np.log1p(np.exp(-boundaries.clip(-MAX_EDGE_LOGIT, 30))) / MAX_EDGE_LOGIT
        return cls(mask, inside, costs, edges)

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
                    if cost - CELL_AGREEMENT * support < least:
                        least, labels[y, x] = cost - CELL_AGREEMENT * support, label
                        confidence[y, x] = round(255 * np.exp(-cost))
