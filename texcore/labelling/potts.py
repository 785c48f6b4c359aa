"""Labelling that pays for each pixel's cost and for the length of the boundaries: the Potts model.

It is minimised by the expansion moves of Boykov, Veksler and Zabih (2001). A class may only spread near where its
smoothed cost is least, which keeps time independent of the number of classes and lets tiles agree.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from texcore.arrays import Floats, Mask
from texcore.kernels.compiling import kernel
from texcore.kernels.mincut import STEPS, source_side
from texcore.kernels.threads import spread
from texcore.labelling.smoothing import SHARPNESS, gaussian_labels
from texcore.protocol import PixelLabels
from texcore.region import Box
from texcore.stages import Progress, no_progress

Labels = NDArray[np.uint16]

POTTS_MARGIN = 96
"""The context, in pixels, that tiles need."""
CELL = 2
SEED_SIGMAS = (4.0, 2.0)
"""In cells. The first gives the starting labels."""
REACH = 20
"""How many cells past its seeds a class may spread."""
SWEEPS = 2
EDGE_LENGTHS = np.array([math.pi / 8 / math.hypot(*step) for step in STEPS], np.float32)
"""Cauchy and Crofton's weights: the edges that a curve cuts add up to its length, at any angle."""


def potts_labels(
    costs: Floats, mask: Mask, weight: float, progress: Progress = no_progress, sharpness: float = SHARPNESS
) -> PixelLabels:
    """Label cells of 2×2 pixels by their costs, (classes, height, width), plus `weight` a pixel of boundary.

    Costs outside the mask are never used. Confidence is that of `gaussian_labels`, or its complement where that
    prefers another class.
    """
    height, width = mask.shape
    inside = _cell_sums(mask.astype(np.float32)) > 0
    cells = np.stack(spread(lambda plane: _cell_sums(np.where(mask, plane, np.float32(0))), costs))
    seeds = [gaussian_labels(cells, inside, sigma, sharpness / CELL**2) for sigma in SEED_SIGMAS]
    edges = np.broadcast_to(np.float32(weight * CELL), (len(STEPS), *inside.shape))
    labels = minimise(cells, [seed.labels for seed in seeds], edges, progress)
    confidence = np.where(labels == seeds[0].labels, seeds[0].confidence, 255 - seeds[0].confidence)
    pixels = np.ix_(np.arange(height) // CELL, np.arange(width) // CELL)
    return PixelLabels(labels[pixels] * mask, confidence[pixels] * mask)


def minimise(costs: Floats, seeds: list[Labels], edges: Floats, progress: Progress = no_progress) -> Labels:
    """Improve `seeds[0]`, in which 0 marks nodes that take no part and other labels number `costs` from 1.

    `edges`, (4, height, width), is the price of a unit of boundary between a node and each neighbour in `STEPS`.
    """
    labels = np.pad(seeds[0], 1)
    prices = np.pad(edges * EDGE_LENGTHS[:, None, None], ((0, 0), (1, 1), (1, 1)))
    paid = np.pad(np.take_along_axis(costs, np.maximum(seeds[0], 1)[None] - 1, 0)[0], 1)
    present = (np.flatnonzero(np.bincount(np.ravel(seeds))[1:]) + 1).tolist()
    rooms = spread(lambda label: _room(label, seeds), present)
    for sweep in range(SWEEPS):
        for number, (label, (box, room)) in enumerate(zip(present, rooms, strict=True)):
            progress((sweep + number / len(present)) / SWEEPS)
            rows, columns = box._replace(width=box.width + 2, height=box.height + 2).slices
            current, offered = labels[rows, columns], np.pad(costs[label - 1][box.slices], 1)
            free = np.pad(room, 1) & (current != label) & (current != 0)
            pull, capacity = paid[rows, columns] - offered, np.zeros((*free.shape, 8), np.float32)
            pull[~free] = 0
            _add_boundaries(current, free, label, prices[:, rows, columns], np.array(STEPS), pull, capacity)
            taken = source_side(pull, capacity)
            current[taken] = label
            paid[rows, columns][taken] = offered[taken]
    return labels[1:-1, 1:-1]


def _room(label: int, seeds: list[Labels]) -> tuple[Box, Mask]:
    near = ndimage.maximum_filter(np.logical_or.reduce([seed == label for seed in seeds]), 2 * REACH + 1)
    box = Box.around(near)
    return box, near[box.slices]


def _cell_sums(plane: Floats) -> Floats:
    plane = np.pad(plane, [(0, -n % CELL) for n in plane.shape])
    rows = plane[::2] + plane[1::2]
    return rows[:, ::2] + rows[:, 1::2]


@kernel("void(u2[:,:], b1[:,::1], i8, f4[:,:,:], i8[:,::1], f4[:,::1], f4[:,:,::1])")
def _add_boundaries(
    labels: Labels, free: Mask, label: int, prices: Floats, steps: NDArray[np.int64], pull: Floats, capacity: Floats
) -> None:
    """The graph of one move, in which each free node keeps its label or, on the source's side, takes `label`."""
    for y in range(1, labels.shape[0] - 1):
        for x in range(1, labels.shape[1] - 1):
            for direction in range(8 if free[y, x] else 0):
                step, sign = direction & 3, 1 if direction < 4 else -1
                v, u = y + sign * steps[step, 0], x + sign * steps[step, 1]
                price, other = prices[step, y, x] if sign > 0 else prices[step, v, u], labels[v, u]
                if free[v, u] and other == labels[y, x]:
                    capacity[y, x, direction] = price
                elif free[v, u]:
                    capacity[y, x, direction] = price / 2
                    pull[y, x] += price / 2
                elif other == label:
                    pull[y, x] += price
                elif other == labels[y, x]:
                    pull[y, x] -= price
