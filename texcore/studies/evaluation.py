"""Scoring a trained model on labelled references, as stages that workers can share."""

import json
import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from texcore.errors import InputError
from texcore.model import Model
from texcore.references import Reference
from texcore.sampling.overlap import overlapping
from texcore.stages import Outputs, Progress, Stage, no_progress, run_stages
from texcore.studies.anomaly_evaluation import evaluate_anomalies
from texcore.studies.findings import Json, percent, shortlist
from texcore.studies.iou import iou_scores, pixel_confusion, scenes_of
from texcore.studies.parts import results_of, stage_over

MAX_MISTAKES = 1000
CALIBRATION_BINS = 10
Z_95 = 1.959964


class Answer(NamedTuple):
    reference: Reference
    predicted: str | None
    """The likeliest class, or None if the model refused the region."""
    probability: float

    @property
    def is_right(self) -> bool:
        return self.predicted == self.reference.label


@dataclass(frozen=True, eq=False)
class Evaluation:
    model: Model
    references: Sequence[Reference]
    """Those without a label are ignored."""
    trained_on: Sequence[Reference] | None = None
    """The model's own references, if they are known. They are not loaded."""
    masked: Collection[str] = ()
    """The ids of the references that outline their class in their picture. With any, segmentation is scored too."""
    with_anomalies: bool = False
    """Also score the anomaly head. `is_anomaly_evaluation` says whether the model and the references suit that."""

    def stages(self) -> list[Stage]:
        """The last gives the result as JSON."""
        if not self._labelled:
            raise InputError("no_references", "An evaluation needs labelled images, and there are none.")
        scenes = scenes_of([reference for reference in self._labelled if reference.id in self.masked])
        return [
            stage_over("classify", self._labelled if len(self.model.classes) > 1 else [], self._classify, 1),
            stage_over("segment", scenes, lambda scene, progress: pixel_confusion(self.model, scene, progress), 3),
            Stage("anomalies", self._anomalies, int(self.with_anomalies), 3),
            Stage("figures", self._figures, 1, 0.1),
        ]

    def run(self, progress: Progress = no_progress) -> Json:
        """Run everything in this process."""
        result: Json = json.loads(run_stages(self.stages(), progress))
        return result

    @cached_property
    def _labelled(self) -> list[Reference]:
        return [reference for reference in self.references if reference.label is not None]

    def _classify(self, reference: Reference, progress: Progress) -> tuple[str | None, float]:
        try:
            return self.model.classify(reference.load()).classes[0]
        except InputError:
            return None, 0

    def _anomalies(self, part: int, outputs: Outputs, progress: Progress) -> bytes:
        return json.dumps(asdict(evaluate_anomalies(self.model, self.references, progress))).encode()

    def _figures(self, part: int, outputs: Outputs, progress: Progress) -> bytes:
        found = results_of(outputs("classify"))
        answers = [Answer(reference, *answer) for reference, answer in zip(self._labelled, found, strict=False)]
        seen = dict.fromkeys(reference.id for reference in overlapping(self._labelled, self.trained_on or ()))
        classes = _class_scores(answers)
        confusion = Counter((answer.reference.label, answer.predicted) for answer in answers)
        mistakes = sorted((answer for answer in answers if not answer.is_right), key=lambda a: -a.probability)
        recalls = [scores["recall"] / 100 for scores in classes if scores["image_count"]]
        result = {
            "image_count": len(self._labelled),
            "accuracy": _mean([answer.is_right for answer in answers]),
            "accuracy_interval": _interval(answers) if answers else None,
            "balanced_accuracy": _mean(recalls),
            "unseen_accuracy": _mean([answer.is_right for answer in answers if answer.reference.id not in seen]),
            "classes": classes,
            "confusion": [
                {"label": label, "predicted": predicted, "count": confusion[label, predicted]}
                for label, predicted in sorted(confusion, key=lambda pair: (pair[0], pair[1] is None, pair[1]))
            ],
            "calibration": _calibration([answer for answer in answers if answer.predicted is not None]),
            "mistake_count": len(mistakes),
            "mistakes": [
                {"id": reference.id, "label": reference.label, "predicted": predicted, "probability": probability}
                for reference, predicted, probability in mistakes[:MAX_MISTAKES]
            ],
            "trained_on": list(seen),
            "segmentation": iou_scores(results_of(outputs("segment"))),
            "anomalies": json.loads(outputs("anomalies")[0]) if self.with_anomalies else None,
            "notes": self._notes(answers, len(seen)),
        }
        return json.dumps(result).encode()

    def _notes(self, answers: Sequence[Answer], seen: int) -> list[str]:
        notes = []
        if self.trained_on is None:
            notes.append("What the model was trained on is not known, so the test images may be among it.")
        if seen:
            notes.append(
                f"The model was trained on {seen} of the {len(self._labelled)} test images, or on pixels of theirs, "
                "which flatters it. `unseen_accuracy` leaves them out."
            )
        if not answers:
            notes.append("The model has fewer than two classes, so it has no accuracy.")
        elif unknown := sorted({a.reference.label or "" for a in answers} - set(self.model.classes)):
            notes.append(f"Classes that the model has not learned count as wrong: {shortlist([*map(repr, unknown)])}.")
        if refused := sum(answer.predicted is None for answer in answers):
            notes.append(f"Images that the model refused, mostly as too small, count as wrong: {refused}.")
        if unlabelled := len(self.references) - len(self._labelled):
            notes.append(f"Images with no label were left out: {unlabelled}.")
        return notes


def _mean(shares: Sequence[float]) -> float | None:
    return percent(np.mean(shares)) if shares else None


def _interval(answers: Sequence[Answer]) -> list[float]:
    """Wilson's 95% interval. Copies, and regions of one picture, count for less the more alike their outcomes are."""
    pictures = [a.reference.placement.picture if a.reference.placement else a.reference.id for a in answers]
    clusters, right = np.unique(pictures, return_inverse=True)[1], np.array([answer.is_right for answer in answers])
    share, count = float(right.mean()), float(clusters.max() + 1)
    if count > 1 and (variance := float(np.sum(np.bincount(clusters, right - share) ** 2)) / len(right) ** 2):
        count = min(len(right), share * (1 - share) / variance)
    centre, scale = share + Z_95**2 / (2 * count), 1 + Z_95**2 / count
    reach = Z_95 * math.sqrt(share * (1 - share) / count + Z_95**2 / (4 * count**2))
    return [percent(max(0, centre - reach) / scale), percent((centre + reach) / scale)]


def _class_scores(answers: Sequence[Answer]) -> list[Json]:
    """For each class that is some image's label or answer."""
    counts = Counter(answer.reference.label for answer in answers)
    named = Counter(answer.predicted for answer in answers)
    right = Counter(answer.predicted for answer in answers if answer.is_right)
    return [
        {
            "label": label,
            "image_count": counts[label],
            "recall": percent(right[label] / counts[label]) if counts[label] else None,
            "precision": percent(right[label] / named[label]) if named[label] else None,
            "f1": percent(2 * right[label] / (counts[label] + named[label])),
        }
        for label in sorted(label for label in counts | named if label is not None)
    ]


def _calibration(answers: Sequence[Answer]) -> Json | None:
    """The reliability diagram of the likeliest class, and its expected calibration error."""
    if not answers:
        return None
    probabilities, right = np.array([(answer.probability, answer.is_right) for answer in answers]).T
    bins = (probabilities * CALIBRATION_BINS).astype(int).clip(max=CALIBRATION_BINS - 1)
    return {
        "error": percent(np.abs(np.bincount(bins, probabilities - right)).sum() / len(answers)),
        "bins": [
            {"confidence": percent(probabilities[own].mean()), "accuracy": percent(right[own].mean()), "count": count}
            for number, count in sorted(Counter(bins.tolist()).items())
            for own in [bins == number]
        ],
    }
