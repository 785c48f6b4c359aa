"""Choosing a model's intensity window, and checking a query against it."""

from collections.abc import Sequence

import numpy as np

from texcore.arrays import Floats
from texcore.errors import InputError
from texcore.kernels.threads import spread
from texcore.references import Reference
from texcore.region import Intensities, Region

SURVEYED_REFERENCES = 256
SAMPLED_PIXELS = 4096
CHECKED_PIXELS = 256
FLAT_WARNING = "The region is flat: all its pixels are alike, so it has no texture to recognise."


def survey(references: Sequence[Reference], *, colour: bool) -> Intensities:
    """The window is 0 to 1, unless deep references use under a quarter of that or leave it.

    It is then their 0.1 to 99.9 percentiles. `colour` says whether the method can use colour.
    """

    def look(reference: Reference) -> tuple[Floats, bool]:
        region = reference.load()
        return region.sample(SAMPLED_PIXELS), region.pixels.dtype.itemsize > 1

    seen = spread(look, references[:: -(-len(references) // SURVEYED_REFERENCES)])
    colour = colour and any(_coloured(sample) for sample, _ in seen)
    if any(deep for _, deep in seen):
        low, high = np.percentile(np.concatenate([sample.ravel() for sample, _ in seen]), [0.1, 99.9])
        if low < high and (high - low < 0.25 or low < 0 or high > 1):
            return Intensities(float(low), float(high), colour)
    return Intensities(colour=colour)


def check_query(region: Region) -> list[str]:
    """Refuse a region that mostly clips in its window. Returns warnings, `FLAT_WARNING` among them."""
    window, sample = region.intensities, region.sample(CHECKED_PIXELS)
    low, high = float(sample.min()), float(sample.max())
    if (low < window.low or high > window.high) and np.mean((sample < window.low) | (sample > window.high)) > 0.5:
        raise InputError(
            "intensity_range",
            f"The region's intensities run from {low:.4g} to {high:.4g}, mostly outside the model's window of "
            f"{window.low:.4g} to {window.high:.4g} (integers are scaled to 0–1 by their type's range). "
            "Send the image at the depth and scale of the references.",
        )
    warnings, coloured = [], _coloured(sample)
    if (sample == sample[0]).all() and not np.ptp(region.pixels[region.mask].astype(float), axis=0).any():
        warnings.append(FLAT_WARNING)
    elif window.colour and not coloured:
        warnings.append("The region is grey, but the model learned from colour and relies on it.")
    if not window.colour and coloured:
        warnings.append("The region is in colour, but the model is grey, so its colour was not used.")
    return warnings


def _coloured(sample: Floats) -> bool:
    return bool((sample != sample[:, :1]).any())
