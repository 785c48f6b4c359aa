"""Pixels that are cut from the references once, and that every setting is then trained and tested on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from texcore.arrays import json_array, json_value, pack, unpack
from texcore.features.cache import content_key
from texcore.kernels.threads import spread
from texcore.references import Placement, Reference
from texcore.region import Region
from texcore.stages import Outputs, Progress, Stage

SAMPLE_PARTS = 4


@dataclass(frozen=True, eq=False)
class Sample:
    """Pixels of one reference. Those of different samples never overlap."""

    id: str
    label: int
    """An index into the study's classes."""
    fold: int
    region: Region

    def reference(self, id: str, label: str) -> Reference:
        """As a picture of its own, so that a method can read nothing around it."""
        whole, region = self.region, self.region.trimmed()
        place = Placement(content_key(whole.pixels), partial(np.shape, whole.mask), region.box, whole.crop)
        return Reference(id, label, (region.box.height, region.box.width), region.area, region.trimmed, {}, place)


Cut = Callable[[], list[Sample]]
"""Loads one reference, and cuts samples from it."""


def sample_stage(cuts: Sequence[Cut]) -> Stage:
    """Decodes each image once, however many settings there are."""

    def run(part: int, outputs: Outputs, progress: Progress) -> bytes:
        mine = cuts[part * len(cuts) // SAMPLE_PARTS : (part + 1) * len(cuts) // SAMPLE_PARTS]

        def cut(number: int) -> list[Sample]:
            progress(number / len(mine))
            # Copies, so that the rest of a huge image is freed.
            return [replace(s, region=_copied(s.region)) for s in mine[number]()]

        return _pack_samples([sample for found in spread(cut, range(len(mine))) for sample in found])

    return Stage("samples", run, SAMPLE_PARTS, 1)


def samples_of(outputs: Outputs) -> list[Sample]:
    return [sample for data in outputs("samples") for sample in _unpack_samples(data)]


def _copied(region: Region) -> Region:
    return replace(region, pixels=region.pixels.copy(), mask=region.mask.copy())


def _pack_samples(samples: Sequence[Sample]) -> bytes:
    facts = [
        (s.id, s.label, s.fold, s.region.pixel_size, s.region.channel_names, s.region.picture_peak) for s in samples
    ]
    arrays = {"samples": json_array(facts)}
    for number, sample in enumerate(samples):
        arrays[f"pixels/{number}"], arrays[f"mask/{number}"] = sample.region.pixels, np.packbits(sample.region.mask)
    return pack(arrays)


def _unpack_samples(data: bytes) -> list[Sample]:
    arrays, samples = unpack(data), []
    for number, (id, label, fold, pixel_size, names, peak) in enumerate(json_value(arrays["samples"])):
        pixels = arrays[f"pixels/{number}"]
        mask = np.unpackbits(arrays[f"mask/{number}"], count=pixels[..., 0].size).view(bool)
        known = {"pixel_size": pixel_size, "channel_names": tuple(names), "picture_peak": peak}
        samples.append(Sample(id, label, fold, Region(pixels, mask.reshape(pixels.shape[:2]), **known)))
    return samples
