"""The score above which a picture is anomalous, from the scores of held-out pictures."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from texcore.arrays import Array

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

    def at(self, false_alarm_rate: float, area: int) -> float:
        """The upper prediction limit for the score of a sound picture of that area.

        The limit allows for how little a few pictures tell. Where a faulty example would slip under it, that allowance
        is given up, but no more: the estimated false alarm rate stays within the one asked for.
        """
        rate = false_alarm_rate * min(1.0, float(self.area) / area)  # more pixels are more chances of an alarm
        logs, count = np.log(self.sound.clip(0) + OFFSET), len(self.sound)
        freedom = PRIOR_PICTURES + count - 1
        deviation = math.sqrt((PRIOR_PICTURES * PRIOR_DEVIATION**2 + count * logs.var()) / freedom)
        observed = np.quantile(self.sound, 1 - rate, method="higher")
        estimate, limit = (
            max(float(observed), math.exp(logs.mean() - quantile * deviation) - OFFSET)
            for quantile in (special.ndtri(rate), special.stdtrit(freedom, rate) * math.sqrt(1 + 1 / count))
        )
        weakest = self.faulty[self.faulty > estimate].min(initial=math.inf)
        return min(limit, (estimate + float(weakest)) / 2)
