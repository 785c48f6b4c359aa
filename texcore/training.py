"""Training any method: survey the intensities, fit with some pixels held out, calibrate on those, refit on all."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from texcore.arrays import Arrays, pack, under, unpack
from texcore.errors import InputError
from texcore.features.cache import NO_CACHE, FeatureCache
from texcore.features.weights import Weights, default_weights
from texcore.heads.calibration import Calibration
from texcore.images.intensities import survey
from texcore.kernels.threads import serial_blas, spread
from texcore.limits import DEFAULT_LIMITS, Limits
from texcore.methods.registry import method_named, names_where
from texcore.model import Model
from texcore.params import Params
from texcore.protocol import Method, TrainingSet
from texcore.references import Reference
from texcore.region import Intensities
from texcore.sampling.holdout import hold_out
from texcore.sampling.random_regions import random_regions
from texcore.stages import Outputs, Progress, Stage, no_progress, run_stages

VALIDATION_RADII = (5, 8, 16, 32, 64)
REGIONS_PER_RADIUS = 400
VALIDATION_PARTS = 4
WHOLE_AREAS = range(25_000, 300_000)
"""A held-out reference is also tried whole if it is clearly larger than the other regions, and still quick."""


def check_classes(method: Method[Any], class_count: int, limits: Limits = DEFAULT_LIMITS) -> None:
    """Refuse a number of classes that the method cannot learn."""
    limits.check("max_classes", class_count, f"There are {class_count:,} classes", "Merge or delete some")
    if class_count < 2 and not method.learns_unlabelled:
        able = names_where(lambda other: other.learns_unlabelled)
        raise InputError(
            "too_few_classes",
            f"The method {method.name} needs labelled images of at least 2 classes, and there are {class_count}. "
            f"Add labels, or use a method that needs none: {able}.",
        )


@dataclass(frozen=True, eq=False)
class Training:
    """The stages of one training. The last gives `Model.to_bytes`; the same inputs give the same bytes."""

    method: Method[Any]
    params: Params
    references: Sequence[Reference]
    seed: int = 0
    weights: Weights = default_weights
    calibrate: bool = True
    cache: FeatureCache = NO_CACHE
    _sets: dict[bool, TrainingSet[Any]] = field(default_factory=dict, init=False)

    def stages(self) -> list[Stage]:
        parts = self.method.parts(len(self.classes), self.params)
        trial = [
            Stage("trial parts", self._fit_trial_part, parts, 3),
            Stage("trial fit", self._fit_trial, 1, 1),
            Stage("trials", self._validate, VALIDATION_PARTS, 2),
        ]
        return [
            Stage("survey", self._survey, 1, 0.2),
            *(trial if self._needs_validation else []),
            Stage("parts", self._fit_part, parts, 4),
            Stage("model", self._finish, 1, 1),
        ]

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({reference.label for reference in self.references if reference.label is not None}))

    @cached_property
    def _usable(self) -> list[Reference]:
        return [r for r in self.references if r.label is not None or self.method.learns_unlabelled]

    @cached_property
    def _split(self) -> list[tuple[list[Reference], list[Reference]]]:
        data = TrainingSet(self._usable, self.classes, self.params, self.seed, Intensities(), self.weights)
        return [hold_out(group) for group in data.by_class]

    @property
    def _needs_validation(self) -> bool:
        wanted = self.calibrate and not self.method.self_validating
        return wanted and len(self.classes) > 1 and any(held for _, held in self._split)

    def _data(self, outputs: Outputs, *, trial: bool) -> TrainingSet[Any]:
        """Made once, since there may be a part for each class."""
        if trial not in self._sets:
            intensities = Intensities(**json.loads(outputs("survey")[0]))
            chosen = [r for fitted, _ in self._split for r in fitted] if trial else self._usable
            options = self.params, self.seed, intensities, self.weights, trial, self.cache
            self._sets[trial] = TrainingSet(_read_as(chosen, intensities), self.classes, *options)
        return self._sets[trial]

    def _survey(self, part: int, outputs: Outputs, progress: Progress) -> bytes:
        return json.dumps(asdict(survey(self._usable, colour=self.method.colour))).encode()

    def _fit_trial_part(self, part: int, outputs: Outputs, progress: Progress) -> bytes:
        assert self.method.fit_part
        return _unless_refused(partial(self.method.fit_part, self._data(outputs, trial=True), part, progress))

    def _fit_trial(self, part: int, outputs: Outputs, progress: Progress) -> bytes:
        parts = [unpack(output) for output in outputs("trial parts")]
        if not all(parts):
            return pack({})
        return _unless_refused(partial(self.method.fit, self._data(outputs, trial=True), parts, progress))

    def _validate(self, part: int, outputs: Outputs, progress: Progress) -> bytes:
        intensities = self._data(outputs, trial=True).intensities
        if not (arrays := unpack(outputs("trial fit")[0])):
            return pack({})
        fitted = self.method.load(arrays, self.params)
        quota = -(-REGIONS_PER_RADIUS // len(self.classes))
        sources = [
            (index, reference, -(-quota // len(held[:quota])))
            for index, (_, held) in enumerate(self._split)
            for reference in held[:quota]
        ][part::VALIDATION_PARTS]

        def try_source(number: int) -> list[tuple[Any, ...]]:
            index, reference, count = sources[number]
            rng, source = np.random.default_rng([self.seed, part, number]), reference.read_as(intensities).load()
            cuts = ((radius, cut) for radius in VALIDATION_RADII for cut in random_regions(source, radius, count, rng))
            rows = []
            for radius, region in chain(cuts, [(0, source)] if source.area in WHOLE_AREAS else []):
                progress(number / len(sources))
                with suppress(InputError):
                    evidence = fitted.examine(region)
                    score = np.zeros((1, 1)) if evidence.in_distribution is None else evidence.in_distribution
                    rows.append((evidence.scores, score, index, 0, region.area, radius))
            return rows

        rows = [row for found in spread(try_source, range(len(sources))) for row in found]
        names = ("scores", "in_distribution", "class", "domain", "area", "radius")
        return pack({name: np.array(column) for name, column in zip(names, zip(*rows, strict=True), strict=False)})

    def _fit_part(self, part: int, outputs: Outputs, progress: Progress) -> bytes:
        assert self.method.fit_part
        return pack(self.method.fit_part(self._data(outputs, trial=False), part, progress))

    def _finish(self, part: int, outputs: Outputs, progress: Progress) -> bytes:
        data = self._data(outputs, trial=False)
        arrays = self.method.fit(data, [unpack(output) for output in outputs("parts")], progress)
        validation = [*map(unpack, outputs("trials"))] if self._needs_validation else [under("validation", arrays)]
        arrays = {name: array for name, array in arrays.items() if not name.startswith("validation/")}
        validation = [found for found in validation if found]
        joined = {
            name: np.concatenate([found[name] for found in validation])
            for name in (validation[0] if validation else ())
        }
        calibration = Calibration.fit(joined) if validation else None
        return Model(
            self.method, self.params, self.seed, self.classes, data.intensities, arrays, calibration
        ).to_bytes()


def _read_as(references: Sequence[Reference], intensities: Intensities) -> list[Reference]:
    return [reference.read_as(intensities) for reference in references]


@serial_blas
def fit_head(
    model: Model,
    name: str,
    references: Sequence[Reference],
    weights: Weights = default_weights,
    cache: FeatureCache = NO_CACHE,
    progress: Progress = no_progress,
) -> Arrays:
    """The arrays of one of `model.missing_heads`, for `Model.with_head`, from the references that trained the model."""
    references = _read_as(references, model.intensities)
    data = TrainingSet(references, model.classes, model.params, model.seed, model.intensities, weights, cache=cache)
    return model.method.heads[name].fit(data, progress)


def _unless_refused(fit: Callable[[], Arrays]) -> bytes:
    """Nothing, if what is left after holding out is too little for the method. The model then goes uncalibrated."""
    try:
        return pack(fit())
    except InputError:
        return pack({})


@serial_blas
def train(
    references: Sequence[Reference],
    method: str | None = None,
    params: Mapping[str, object] | None = None,
    *,
    seed: int = 0,
    weights: Weights = default_weights,
    calibrate: bool = True,
    cache: FeatureCache = NO_CACHE,
    progress: Progress = no_progress,
) -> Model:
    """Train in this process, on all its cores. The model keeps the references, to fit each head when first asked."""
    if not references:
        raise InputError("no_references", "There are no references to learn from.")
    chosen = method_named(method)
    training = Training(chosen, chosen.params.parse(params), references, seed, weights, calibrate, cache)
    check_classes(chosen, len(training.classes))
    model = Model.from_bytes(run_stages(training.stages(), progress))
    return replace(model, fit_head=partial(fit_head, references=references, weights=weights, cache=cache))
