"""What the protocols share: training a setting on some samples, and asking it about others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from texcore.errors import InputError
from texcore.features.cache import NO_CACHE, FeatureCache
from texcore.features.weights import Weights
from texcore.model import Model
from texcore.params import Params
from texcore.references import Reference
from texcore.region import Region
from texcore.sampling.overlap import merge_overlapping
from texcore.stages import Outputs, Progress, Stage, run_stages
from texcore.studies.findings import Json
from texcore.studies.grids import Candidate, Setting
from texcore.studies.samples import Cut, Sample, samples_of
from texcore.training import Training, fit_head

CLASSICAL_METHODS = ("wavelet", "cooccurrence", "sumdiff-features", "boolean", "sumdiff")
REFUSED = -1


@dataclass(frozen=True, eq=False)
class Study[P: Params]:
    """One protocol on one database. A subclass plans its cuts, runs its trials and sums them up."""

    params_type: ClassVar[type[Any]]
    default_methods: ClassVar[Sequence[str | Candidate]]
    segments: ClassVar[bool] = False

    params: P
    settings: Sequence[Setting]
    references: Sequence[Reference]
    seed: int
    weights: Weights
    cache: FeatureCache = NO_CACHE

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
        """In the order of labels, and of ids within each. Those of a class that share pixels have become one."""
        groups: dict[str, list[Reference]] = {}
        for reference in sorted(self.references, key=lambda r: (r.label or "", r.id)):
            if reference.label is not None:
                groups.setdefault(reference.label, []).append(reference)
        return {label: merge_overlapping(group) for label, group in groups.items()}

    @cached_property
    def classes(self) -> list[str]:
        return list(self.by_label)

    def merging_notes(self) -> list[str]:
        labelled, kept = sum(r.label is not None for r in self.references), sum(map(len, self.by_label.values()))
        note = f"Copies and overlapping regions were joined, so the {labelled} labelled references count as {kept}."
        return [note] if kept < labelled else []

    def trial_stage(self) -> Stage:
        def run(part: int, outputs: Outputs, progress: Progress) -> bytes:
            return self.run_trials(part, samples_of(outputs), progress)

        return Stage("trials", run, self.trial_parts(), 50)

    def train(self, setting: Setting, samples: Sequence[Sample], progress: Progress) -> Model:
        """Calibration is skipped, as it changes no ranking. An ensemble validates its own members."""
        references = [
            s.reference(f"{s.id}#{number}", self.classes[s.label]) for number, s in enumerate(samples) if s.region.area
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
            cache=self.cache,
        )
        model = Model.from_bytes(run_stages(training.stages(), progress))
        if self.segments and "pixels" in model.missing_heads:
            return model.with_head(fit_head(model, "pixels", references, self.weights, self.cache, progress))
        return model

    def answer(self, model: Model, region: Region) -> int:
        """The likeliest class, however unfamiliar the region, or `REFUSED`."""
        try:
            if model.calibration:
                return self.classes.index(model.classify(region).classes[0][0])
            return int(model.fitted.examine(model.view_of(region)).scores.sum(axis=0).argmax())
        except InputError:
            return REFUSED
