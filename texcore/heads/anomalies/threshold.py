"""The score above which a picture is anomalous, from the scores of held-out pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from texcore.arrays import Array

TAIL_SHARE = 0.02
OFFSET = 0.05
"""Scores of sound pictures, plus this, are taken to be log-normal."""
PRIOR_DEVIATION = 0.2
PRIOR_PICTURES = 4
"""A few pictures say little about the spread, so it is pooled with this many that have `PRIOR_DEVIATION`."""


@dataclass(frozen=True, eq=False)
class Thresholds:
    sound: Array
    """The score of each sound picture, from a memory bank that lacks it. There are at least two."""
    faulty: Array
    """The same for the faulty examples, if there are any."""
    area: Array
    """The most pixels that one of the sound scores covers."""
    growth: Array
    """How much the highest score rises when the area grows by a factor of e, as it does for an exponential tail."""

    @classmethod
    def fit(cls, sound: Sequence[Array], faulty: Sequence[float], area: int) -> Self:
        """`sound` has the scores of each held-out picture's cells."""
        cells = np.concatenate(sound)
        start = np.quantile(cells, 1 - TAIL_SHARE)
        growth = cells[cells >= start].mean() - start
        return cls(np.array([scores.max() for scores in sound]), np.array(faulty), np.array(area), np.array(growth))

    def at(self, rate: float, area: int) -> float:
        """The upper prediction limit for the score of a sound picture of that area, at a false alarm rate.

        The limit allows for how little a few pictures tell. Where a faulty example would slip under it, that allowance
        is given up, but no more: the estimated false alarm rate stays within the one asked for.
        """
        logs, count = np.log(self.sound.clip(0) + OFFSET), len(self.sound)
        freedom = PRIOR_PICTURES + count - 1
        deviation = math.sqrt((PRIOR_PICTURES * PRIOR_DEVIATION**2 + count * logs.var()) / freedom)
        observed = np.quantile(self.sound, 1 - rate, method="higher")
        estimate, limit = (
            max(float(observed), math.exp(logs.mean() - quantile * deviation) - OFFSET)
            for quantile in (special.ndtri(rate), special.stdtrit(freedom, rate) * math.sqrt(1 + 1 / count))
        )
        weakest = self.faulty[self.faulty > estimate].min(initial=math.inf)
        allowance = float(self.growth) * math.log(max(1, area / float(self.area)))
        return min(limit, (estimate + float(weakest)) / 2) + allowance
