"""How well a model tells faulty pictures from sound ones, and how well it places their defects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from texcore.arrays import Array, Mask
from texcore.errors import InputError
from texcore.heads.anomalies.detection import DEFAULT_FALSE_ALARM_RATE, MAP_LEVELS
from texcore.heads.anomalies.references import SOUND_LABEL, by_picture, faulty_picture, is_for_testing, sound_classes
from texcore.model import Model
from texcore.references import Reference
from texcore.region import Region
from texcore.stages import Progress, no_progress, portion


@dataclass(frozen=True)
class AnomalyEvaluation:
    """Rates and areas under curves are in per cent."""

    sound: int
    faulty: int
    auroc: float
    pixel_average_precision: float | None
    """Over the sound pictures and the faulty ones that have masks. None if there are no masks."""
    detection_rate: float
    false_alarm_rate: float
    threshold: float
    errors: list[str]
    """The ids that were decided wrongly."""


def is_anomaly_evaluation(model: Model, references: Sequence[Reference]) -> bool:
    """Whether the model was trained for inspection, and there are both sound and faulty references to try it on."""
    if "anomalies" not in model.method.heads or 1 < len(_sound_classes(model)) == len(model.classes):
        return False
    return all(_sound_and_faulty(model, references))


def evaluate_anomalies(
    model: Model,
    references: Sequence[Reference],
    progress: Progress = no_progress,
    *,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
) -> AnomalyEvaluation:
    """On the references whose metadata has a `split` of `test` or, if none has, on all that are labelled."""
    from sklearn.metrics import roc_auc_score  # slow to import

    sound, faulty = _sound_and_faulty(model, references)
    if not sound or not faulty:
        detail = f"Evaluating needs sound references, labelled {SOUND_LABEL!r}, and faulty ones with any other label."
        raise InputError("too_few_classes", detail)

    def cases() -> Iterator[tuple[str, Region, Mask | None]]:
        for reference in sound:
            region = reference.load()
            yield reference.id, region, np.zeros_like(region.mask)
        for picture in faulty:
            yield picture[0].id, *faulty_picture(picture)

    truth = np.repeat([False, True], [len(sound), len(faulty)])
    ids, scores, decisions, histograms = [], [], [], np.zeros((2, MAP_LEVELS), np.int64)
    for number, (id, region, defects) in enumerate(cases()):
        share = portion(progress, number / len(truth), (number + 1) / len(truth))
        found = model.detector.detect(model.view_of(region), false_alarm_rate, share)
        ids.append(id)
        scores.append(found.score)
        decisions.append(found.anomalous)
        if defects is not None:
            place = found.box.relative_to(region.box).slices
            levels = (np.rint(found.map * (MAP_LEVELS - 1)).astype(int) + MAP_LEVELS * defects[place])[
                region.mask[place]
            ]
            histograms += np.bincount(levels, minlength=2 * MAP_LEVELS).reshape(2, -1)
    flagged = np.array(decisions)
    return AnomalyEvaluation(
        sound=len(sound),
        faulty=len(faulty),
        auroc=100 * float(roc_auc_score(truth, scores)),
        pixel_average_precision=100 * _average_precision(histograms) if histograms[1].any() else None,
        detection_rate=100 * float(flagged[truth].mean()),
        false_alarm_rate=100 * float(flagged[~truth].mean()),
        threshold=model.detector.threshold(false_alarm_rate),
        errors=[ids[index] for index in np.flatnonzero(flagged != truth)],
    )


def _sound_classes(model: Model) -> list[str]:
    return sound_classes(model.classes, getattr(model.params, "sound_classes", None))


def _sound_and_faulty(model: Model, references: Sequence[Reference]) -> tuple[list[Reference], list[list[Reference]]]:
    """The sound references, and the faulty ones of each picture."""
    labelled = [reference for reference in references if reference.label is not None]
    tested = [reference for reference in labelled if is_for_testing(reference)] or labelled
    labels = {*_sound_classes(model), *(r.label for r in tested if str(r.label).casefold() == SOUND_LABEL)}
    return [r for r in tested if r.label in labels], by_picture(r for r in tested if r.label not in labels)


def _average_precision(histograms: Array) -> float:
    """From the counts of sound and of faulty pixels at each level of the map."""
    sound, faulty = histograms[:, ::-1]
    return float(np.average(faulty.cumsum() / (sound + faulty).cumsum().clip(1), weights=faulty))
