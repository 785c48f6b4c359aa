"""Telling which labels the other references disagree with."""

import numpy as np

from texcore.arrays import Array, Floats
from texcore.kernels.threads import spread
from texcore.stages import Progress

NEIGHBOURS = 48
RIDGE = 0.1
BLOCK_ROWS = 128


def rival_classes(descriptors: Floats, labels: Array, progress: Progress) -> tuple[Array, Array]:
    """For each reference, the best class other than its label, and by how much that beats its label: about -1 to 1.

    Class scores come from kernel ridge regression on a reference's nearest neighbours, without itself. In a second
    pass, the labels that the first found suspect have no vote.
    """
    centred = descriptors - descriptors.mean(axis=0)
    points = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + np.float32(1e-20))
    blocks = np.array_split(np.arange(len(points)), -(-len(points) // BLOCK_ROWS))

    def regress(rows: Array) -> tuple[Array, Array]:
        progress(rows[0] / len(points))
        return _regression(points, rows)

    regressions, trusted = spread(regress, blocks), np.ones(len(labels), bool)
    for _ in range(2):
        found = [
            _margins(labels[rows], labels[near], weights * trusted[near], labels.max() + 1)
            for rows, (near, weights) in zip(blocks, regressions, strict=True)
        ]
        rivals, margins = map(np.concatenate, zip(*found, strict=True))
        trusted = margins <= 0
    return rivals, margins


def _regression(points: Floats, rows: Array) -> tuple[Array, Array]:
    """Each row's neighbours, and their weights under a Gaussian kernel as wide as they are far."""
    similarities, count = points[rows] @ points.T, min(NEIGHBOURS, len(points) - 1)
    similarities[np.arange(len(rows)), rows] = -np.inf
    near = np.argpartition(similarities, -count, axis=1)[:, -count:].copy()
    distances, around = 1 - np.take_along_axis(similarities, near, axis=1)[..., None], points[near]
    width = distances.mean(axis=1, keepdims=True).clip(1e-4)
    gram = np.exp((around @ around.mT - 1) / width) + RIDGE * np.eye(count)
    return near, np.linalg.solve(gram, np.exp(-distances / width))[..., 0]


def _margins(labels: Array, near_labels: Array, weights: Array, class_count: int) -> tuple[Array, Array]:
    rows, scores = np.arange(len(labels)), np.zeros((len(labels), class_count))
    np.add.at(scores, (rows[:, None], near_labels), weights)
    own, scores[rows, labels] = scores[rows, labels], -np.inf
    return scores.argmax(axis=1), scores.max(axis=1) - own
