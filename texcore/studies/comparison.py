"""Comparing methods and settings on one database, as stages that workers can share."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from texcore.errors import InputError
from texcore.features.cache import NO_CACHE, FeatureCache
from texcore.features.weights import Weights, default_weights
from texcore.params import Params
from texcore.references import Reference
from texcore.stages import Outputs, Progress, Stage, no_progress, run_stages
from texcore.studies.cross_validation import CrossValidation
from texcore.studies.findings import Json
from texcore.studies.grids import Candidate, expand
from texcore.studies.irregular import Irregular
from texcore.studies.mosaics import Mosaics
from texcore.studies.samples import sample_stage
from texcore.studies.study import Study
from texcore.training import check_classes

_STUDIES: dict[str, type[Study[Any]]] = {
    "cross-validation": CrossValidation,
    "irregular-regions": Irregular,
    "mosaics": Mosaics,
}
PROTOCOLS: dict[str, type[Params]] = {name: study.params_type for name, study in _STUDIES.items()}


@dataclass(frozen=True, eq=False)
class Comparison:
    protocol: str
    params: Mapping[str, object] | None
    methods: Sequence[str | Candidate] | None
    """None for a quick choice that needs no download."""
    references: Sequence[Reference]
    seed: int = 0
    weights: Weights = default_weights
    cache: FeatureCache = NO_CACHE

    def check(self) -> None:
        """Refuse what cannot run, saying what is missing. No reference is loaded."""
        self._study.cuts()

    def stages(self) -> list[Stage]:
        """The last gives the result as JSON."""
        return [sample_stage(self._study.cuts()), self._study.trial_stage(), Stage("result", self._result, 1, 0.2)]

    def run(self, progress: Progress = no_progress) -> Json:
        """Run everything in this process."""
        result: Json = json.loads(run_stages(self.stages(), progress))
        return result

    @cached_property
    def _study(self) -> Study[Any]:
        if self.protocol not in _STUDIES:
            raise InputError(
                "unknown_protocol", f"There is no protocol {self.protocol!r}. Use one of: {', '.join(_STUDIES)}."
            )
        kind = _STUDIES[self.protocol]
        settings = expand(kind.default_methods if self.methods is None else self.methods, segmenting=kind.segments)
        study = kind(
            kind.params_type.parse(self.params), settings, self.references, self.seed, self.weights, self.cache
        )
        if len(study.classes) < 2:
            raise InputError(
                "too_few_classes",
                f"A comparison needs labelled images of at least 2 classes, and there are {len(study.classes)}.",
            )
        check_classes(settings[0].method, len(study.classes))
        return study

    def _result(self, part: int, outputs: Outputs, progress: Progress) -> bytes:
        study = self._study
        asked = {"protocol": self.protocol, "params": study.params.model_dump(mode="json"), "seed": self.seed}
        found = study.summarise(outputs("trials"))
        notes = [*study.merging_notes(), *found["notes"]]
        return json.dumps({**asked, "classes": study.classes, **found, "notes": notes}).encode()
