"""Choosing a model's channels and intensity window, and checking a query against them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from texcore.arrays import Floats
from texcore.depth import CHECKED_PIXELS, PEAK_OF_14_BITS, SAMPLED_PIXELS, is_nearly_black, mostly_clips
from texcore.errors import InputError
from texcore.kernels.threads import spread
from texcore.references import Reference
from texcore.region import Intensities, Region, numbered_channels

SURVEYED_REFERENCES = 256
DEPTH_RATIO = 4
"""Two bits: a reference this many times brighter or darker than every class is taken to be of another depth."""
MIN_CLASS_SIZE = 3
"""A class with fewer references cannot show which of them is odd."""
FLAT_WARNING = "The region is flat: all its pixels are alike, so it has no texture to recognise."


class _Surveyed(NamedTuple):
    reference: Reference
    sample: Floats
    dtype: np.dtype
    channel_names: tuple[str, ...]
    """Empty for grey and RGB."""

    @property
    def peak(self) -> float:
        return float(np.abs(self.sample).max())


def survey(references: Sequence[Reference], *, colour: bool) -> Intensities:
    """The channels and window of most references. `colour` says whether the method can use several channels.

    The window is 0 to 1, unless deep references use under a quarter of that or leave it. It is then their 0.1 to 99.9
    percentiles. Deep channels other than grey and RGB each have those percentiles as a window of their own.
    """

    def look(reference: Reference) -> _Surveyed:
        region = reference.load()
        count = region.pixels.shape[2]
        names = () if count in (1, 3) else region.channel_names or numbered_channels(count)
        return _Surveyed(reference, region.sample(SAMPLED_PIXELS), region.pixels.dtype, names)

    seen = spread(look, references[:: -(-len(references) // SURVEYED_REFERENCES)])
    names = _usual_channels(seen)
    colour = colour and (bool(names) or any(_coloured(_rgb(one.sample)) for one in seen))
    dtypes = Counter(one.dtype for one in seen)
    usual = max(dtypes, key=lambda dtype: (dtypes[dtype], -dtype.itemsize))
    if usual.itemsize == 1:
        return Intensities(colour=colour, channel_names=names)
    seen = [one for one in seen if one.dtype == usual]
    darkest, brightest = _class_peaks(seen)
    samples = [_in_order(one, names) for one in seen if one.peak <= DEPTH_RATIO * brightest]
    low, high = np.percentile(np.concatenate([sample.ravel() for sample in samples]), [0.1, 99.9]).tolist()
    if low < high and names:
        ends = np.percentile(np.concatenate(samples), [0.1, 99.9], axis=0).T.tolist()
        windows = tuple((start, end) if start < end else (low, high) for start, end in ends)
        return Intensities(low, high, colour, names, windows, darkest / DEPTH_RATIO**2)
    if low < high and (high - low < PEAK_OF_14_BITS or low < 0 or high > 1):
        return Intensities(low, high, colour, min_peak=darkest / DEPTH_RATIO**2)
    return Intensities(colour=colour, channel_names=names, min_peak=darkest / DEPTH_RATIO)


def _usual_channels(seen: list[_Surveyed]) -> tuple[str, ...]:
    """Refuses a reference that cannot be read as those."""
    counts = Counter(len(one.channel_names) for one in seen)
    count = max(counts, key=lambda count: (counts[count], -count))
    names = Counter(one.channel_names for one in seen if len(one.channel_names) == count).most_common(1)[0][0]
    for one in seen:
        own = one.channel_names
        if not (len(own) == count or set(names) <= set(own) if names else len(own) <= 4):
            raise InputError(
                "channel_mismatch",
                f"The reference {one.reference.id!r} has {one.sample.shape[1]} channel(s), but most have "
                f"{count or '1 or 3'}. Remove it, or add it again with the same channels, chosen by `bands`.",
            )
    return names


def _in_order(one: _Surveyed, names: tuple[str, ...]) -> Floats:
    if not names:
        return _rgb(one.sample)
    found = len(set(names) & set(one.channel_names)) == len(names)
    return one.sample[:, [one.channel_names.index(name) for name in names]] if found else one.sample


def _class_peaks(seen: list[_Surveyed]) -> tuple[float, float]:
    """The typical peaks of the darkest and the brightest class. Small classes count together, by their quartiles."""
    by_class = defaultdict(list)
    for one in seen:
        by_class[one.reference.label].append(one.peak)
    typical = [float(np.median(peaks)) for peaks in by_class.values() if len(peaks) >= MIN_CLASS_SIZE]
    if rest := [peak for peaks in by_class.values() if len(peaks) < MIN_CLASS_SIZE for peak in peaks]:
        typical += np.percentile(rest, [25, 75], method="nearest").tolist()
    return min(typical), max(typical)


def check_query(region: Region) -> list[str]:
    """Refuse a region that its window or channels do not fit. Returns warnings, `FLAT_WARNING` among them."""
    window, sample = region.intensities, region.sample(CHECKED_PIXELS)
    warnings = _check_channels(region)
    if (clips := mostly_clips(region)) or is_nearly_black(region):
        raise InputError(
            "intensity_range",
            f"The region's intensities run from {sample.min():.4g} to {sample.max():.4g}, "
            f"{'mostly outside' if clips else 'which fills little of'} the model's window of {window.low:.4g} to "
            f"{window.high:.4g} (integers are scaled to 0–1 by their type's range, so 12 bits in a 16-bit file reach "
            "0.0625). Send the image at the depth and scale of the references.",
        )
    coloured = _coloured(_rgb(sample))
    if (sample == sample[0]).all() and not np.ptp(region.pixels[region.mask].astype(float), axis=0).any():
        warnings.append(FLAT_WARNING)
    elif window.colour and not coloured and not window.channel_names:
        warnings.append("The region is grey, but the model learned from colour and relies on it.")
    if not window.colour and coloured and not window.channel_names:
        warnings.append("The region is in colour, but the model is grey, so its colour was not used.")
    return warnings


def _check_channels(region: Region) -> list[str]:
    window, own, count = region.intensities, region.channel_names, region.pixels.shape[2]
    if not window.channel_names:
        if count > 4:
            detail = f"The image has {count} bands, but the model reads grey or RGB. Name one, or three, with `bands`."
            raise InputError("too_many_bands", detail)
        used = region.used_pixels.shape[2]
        return [f"The model reads grey or RGB, so only the first {used} of {count} bands were used."] * (used < count)
    warnings = []
    if own and own != window.channel_names != numbered_channels(count):
        warnings.append(f"The channels {', '.join(own)} were read in order as {', '.join(window.channel_names)}.")
    if not window.colour:
        warnings.append(f"The method reads one channel, so it was given the mean of the {count} channels.")
    return warnings


def _rgb(sample: Floats) -> Floats:
    return sample[:, : 3 if sample.shape[1] >= 3 else 1]


def _coloured(sample: Floats) -> bool:
    return bool((sample != sample[:, :1]).any())
