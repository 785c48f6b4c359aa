"""Whether material is like the class that it was given: a Mahalanobis distance, as in PaDiM (Defard et al., 2021).

One bank for many classes holds something like any foreign patch, so each class has a Gaussian of its own, of low rank,
over the shallowest layer, which depends least on what else is in the picture.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from texcore.arrays import Floats
from texcore.heads.algebra import principal_axes
from texcore.heads.anomalies.filters import blur
from texcore.heads.anomalies.tiles import Tile

RANK = 48
SHRINKAGE = 0.1
MIN_DEVIATION = 0.003
KNOWN_SHARE = 0.95
"""The share of a class's held-out cells that lie under its limit."""
MAX_DRIFT = 0.2
"""Another picture raises all distances alike. Up to this much of that is forgiven."""


@dataclass(frozen=True, eq=False)
class ClassModel:
    gaussian: Floats
    """(2 + `RANK`, features): the mean, the inverse scale, and the axes along which more variation is usual."""
    levels: Floats
    """The median log distance of held-out cells, and their limit."""

    @classmethod
    def fit(cls, tiles: Sequence[Tile], cells: Sequence[Floats], folds: Sequence[int]) -> Self:
        held_out = []
        for fold in set(folds):
            others = [part for part, own in zip(cells, folds, strict=True) if own != fold]
            gaussian = _gaussian(np.concatenate(others or cells))
            chosen = (index for index, own in enumerate(folds) if own == fold)
            held_out += [_log_distances(gaussian, tiles[n], cells[n])[tiles[n].inside] for n in chosen]
        levels = np.quantile(np.concatenate(held_out), [0.5, KNOWN_SHARE])
        return cls(_gaussian(np.concatenate(cells)), levels.astype(np.float32))

    def excess(self, tile: Tile, cells: Floats) -> Floats:
        """(rows, columns): the log distance, less that of the class's median cell."""
        result: Floats = _log_distances(self.gaussian, tile, cells) - self.levels[0]
        return result

    @property
    def max_excess(self) -> float:
        return float(self.levels[1] - self.levels[0])


def drift(excess: Floats) -> float:
    """From a whole picture's values. By its own, a foreign patch that has a label to itself would be forgiven."""
    return float(np.clip(np.median(excess), 0, MAX_DRIFT)) if excess.size else 0.0


def _gaussian(cells: Floats) -> Floats:
    """Probabilistic PCA (Tipping and Bishop, 1999) of the standardised features."""
    mean, scale = cells.mean(axis=0), cells.std(axis=0) + np.float32(MIN_DEVIATION)
    standard = (cells - mean) / scale
    axes = principal_axes(standard, RANK)
    variances = np.square(standard @ axes).mean(axis=0)
    left = np.square(standard).mean(axis=0).sum() - variances.sum()
    rest = max(0, left) / max(1, len(mean) - len(variances))
    shares = 1 - (rest + SHRINKAGE) / (np.maximum(variances, rest) + SHRINKAGE)
    rows = np.vstack([mean, 1 / scale / np.sqrt(rest + SHRINKAGE), (axes * np.sqrt(shares)).T], dtype=np.float32)
    return np.pad(rows, [(0, 2 + RANK - len(rows)), (0, 0)])


def _log_distances(gaussian: Floats, tile: Tile, cells: Floats) -> Floats:
    standard = (cells - gaussian[0]) * gaussian[1]
    usual = standard @ gaussian[2:].T
    squared = (np.vecdot(standard, standard) - np.vecdot(usual, usual)).clip(0) / cells.shape[1]
    return blur(tile.on_grid(np.log(squared + np.float32(0.01)) / 2), 0.7)
