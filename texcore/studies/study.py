"""What the protocols share: cutting samples once, training a setting, asking it, and recommending one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic

import numpy as np

from texcore.arrays import from_json, pack, to_json, unpack
from texcore.errors import InputError
from texcore.methods.protocol import P, Weights
from texcore.model import Model
from texcore.parallel import spread
from texcore.references import Reference
from texcore.region import Region
from texcore.stages import Outputs, Progress, Stage, run_stages
from texcore.studies.settings import Candidate, Setting, setting_name
from texcore.training import Training

Json = dict[str, Any]

CLASSICAL_METHODS = ("wavelet", "cooccurrence", "sumdiff-features", "boolean", "sumdiff")
SAMPLE_PARTS = 4
RELIABLE_ACCURACY = 90
REFUSED = -1


@dataclass(frozen=True, eq=False)
class Sample:
    """Pixels of one reference. Those of different samples never overlap."""

    id: str
    label: int
    """An index into the study's classes."""
    fold: int
    region: Region


Cut = Callable[[], list[Sample]]
"""Loads one reference, and cuts samples from it."""


@dataclass(frozen=True, eq=False)
class Study(Generic[P]):
    """One protocol on one database. A subclass plans its cuts, runs its trials and sums them up."""

    params_type: ClassVar[type[Any]]
    default_methods: ClassVar[Sequence[str | Candidate]]
    segments: ClassVar[bool] = False

    params: P
    settings: Sequence[Setting]
    references: Sequence[Reference]
    seed: int
    weights: Weights

    def cuts(self) -> list[Cut]:
        """Planned without loading anything. Raises if the database cannot support the protocol."""
        raise NotImplementedError

    def trial_parts(self) -> int:
        raise NotImplementedError

    def run_trials(self, part: int, samples: list[Sample], progress: Progress) -> bytes:
        raise NotImplementedError

    def summarise(self, trials: Sequence[bytes]) -> Json:
        """`rows`, `recommendation`, `notes`, and whatever else the report shows."""
        raise NotImplementedError

    @cached_property
    def by_label(self) -> dict[str, list[Reference]]:
        """In the order of labels, and of ids within each."""
        groups: dict[str, list[Reference]] = {}
        for reference in sorted(self.references, key=lambda r: (r.label or "", r.id)):
            if reference.label is not None:
                groups.setdefault(reference.label, []).append(reference)
        return groups

    @cached_property
    def classes(self) -> list[str]:
        return list(self.by_label)

    def sample_stage(self) -> Stage:
        """Decodes each image once, however many settings there are."""
        cuts = self.cuts()

        def run(part: int, outputs: Outputs, progress: Progress) -> bytes:
            mine = cuts[part * len(cuts) // SAMPLE_PARTS : (part + 1) * len(cuts) // SAMPLE_PARTS]

            def cut(number: int) -> list[Sample]:
                progress(number / len(mine))
                # Copies, so that the rest of a huge image is freed.
                return [replace(s, region=_copied(s.region)) for s in mine[number]()]

            return _pack_samples([sample for found in spread(cut, range(len(mine))) for sample in found])

        return Stage("samples", run, SAMPLE_PARTS, 1)

    def trial_stage(self) -> Stage:
        def run(part: int, outputs: Outputs, progress: Progress) -> bytes:
            return self.run_trials(part, [s for data in outputs("samples") for s in _unpack_samples(data)], progress)

        return Stage("trials", run, self.trial_parts(), 50)

    def train(self, setting: Setting, samples: Sequence[Sample], progress: Progress) -> Model:
        """Calibration is skipped, as it changes no ranking. Methods that weigh several experts run their own trials."""
        references = [
            Reference.of(f"{s.id}#{number}", self.classes[s.label], s.region.pixels, s.region.mask)
            for number, s in enumerate(samples)
            if s.region.area
        ]
        if missing := sorted(set(self.classes) - {reference.label for reference in references}):
            raise InputError(
                "region_too_small", f"The masks of the class {missing[0]!r} leave too little to both train and test on."
            )
        training = Training(
            setting.method,
            setting.training,
            references,
            self.seed,
            self.weights,
            calibrate=False,
            segments=self.segments,
        )
        return Model.from_bytes(run_stages(training.stages(), progress))

    def answer(self, model: Model, region: Region) -> int:
        """The likeliest class, however unfamiliar the region, or `REFUSED`."""
        try:
            if model.calibration:
                return self.classes.index(model.classify(region).classes[0][0])
            return int(model.fitted.examine(region.read_as(model.intensities).trimmed()).scores.sum(axis=0).argmax())
        except InputError:
            return REFUSED


def percent(share: Any) -> float:
    return round(100 * float(share), 2)


def recommend(row: Json, reason: str, by_radius: Sequence[Json] = ()) -> Json:
    """`least_radius` is the least tried at which, as at all larger ones, the setting is reliably right."""
    summary, least = f"Use {setting_name(row)}. {reason}", None
    for size in sorted(by_radius, key=lambda size: -size["radius"]):
        if size["accuracy"] < RELIABLE_ACCURACY:
            break
        least = size["radius"]
    if least is not None:
        summary += (
            f" It is right at least {RELIABLE_ACCURACY}% of the time down to a radius of {least:g} pixels"
            f"{', the smallest tried' if least == min(size['radius'] for size in by_radius) else ''}."
        )
    elif by_radius:
        summary += f" Even at the largest radius tried, it is right under {RELIABLE_ACCURACY}% of the time."
    return {"method": row["method"], "params": row["params"], "least_radius": least, "summary": summary}


def refusal_notes(rows: Sequence[Json]) -> list[str]:
    names = ", ".join(dict.fromkeys(row["method"] for row in rows if row["refused"]))
    return [f"Regions that a method refused, mostly as too small, count as wrong. Affected: {names}."] if names else []


def _copied(region: Region) -> Region:
    return Region(region.pixels.copy(), region.mask.copy())


def _pack_samples(samples: Sequence[Sample]) -> bytes:
    arrays = {"samples": from_json([(s.id, s.label, s.fold) for s in samples])}
    for number, sample in enumerate(samples):
        arrays[f"pixels/{number}"], arrays[f"mask/{number}"] = sample.region.pixels, np.packbits(sample.region.mask)
    return pack(arrays)


def _unpack_samples(data: bytes) -> list[Sample]:
    arrays, samples = unpack(data), []
    for number, (id, label, fold) in enumerate(to_json(arrays["samples"])):
        pixels = arrays[f"pixels/{number}"]
        mask = np.unpackbits(arrays[f"mask/{number}"], count=pixels[..., 0].size).view(bool)
        samples.append(Sample(id, label, fold, Region(pixels, mask.reshape(pixels.shape[:2]))))
    return samples
