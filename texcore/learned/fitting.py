"""Training `patchnet` and the default method, which differ only in whether a pretrained backbone joins in.

The patch network trains twice over. The first round leaves some references out, and its answers on those are the
trials that calibration needs. The second goes on from there with everything. The backbone's features serve both.
"""

import threading
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from texcore.arrays import Array, Arrays, Floats, nest
from texcore.learned.backbones import backbone_arrays, shared_backbones
from texcore.learned.descriptor import fit_projections
from texcore.learned.heads import Head
from texcore.learned.network import Network, Task, train_network
from texcore.learned.recogniser import judge
from texcore.learned.samples import Batch, by_size, plan
from texcore.learned.sizes import SIZES
from texcore.learned.sources import UNLABELLED, Sources
from texcore.methods.protocol import TrainingSet
from texcore.parallel import spread
from texcore.stages import Progress, portion

FULL_EFFORT_AREA = 2_000_000
MOST_GROUPS = 256
TRAINING_POINTS = 160


def fit_recogniser(data: TrainingSet[Any], progress: Progress, *, pretrained: bool) -> Arrays:
    weights = backbone_arrays(data.weights) if pretrained else {}
    sources = Sources.gather(data, portion(progress, 0, 0.05))
    rng, class_count = np.random.default_rng([data.seed, 2]), len(data.classes)
    effort = min(1.0, sources.areas.sum() / FULL_EFFORT_AREA)
    batches = plan(sources, effort, rng)
    origins = by_size(batches, [batch.chosen for batch in batches])
    steps = max(100, round(effort**0.7 * 1500))

    start, task = Network.random(sources, rng), _task(sources, class_count, rng)
    trial_task = Task(task.targets, task.shares * ~sources.held, task.class_count)
    backbones = shared_backbones(weights) if pretrained else None
    tally = _Tally(portion(progress, 0.05, 0.6), len(batches))

    def describe(batch: Batch) -> Floats:
        assert backbones
        tally.add()
        return backbones.features(batch.cuts(sources), SIZES[batch.size])[0]

    work: list[Callable[[], Any]] = [partial(train_network, start, sources, trial_task, steps, rng, tally.set)]
    trial, *described = spread(lambda job: job(), work + [partial(describe, batch) for batch in batches if backbones])
    final = train_network(trial, sources, task, steps * 2 // 3, rng, portion(progress, 0.6, 0.8))

    def measure(batch: Batch) -> tuple[Floats, Floats, Array]:
        progress(0.8)
        cuts = batch.cuts(sources)
        areas = np.count_nonzero(~np.isnan(cuts[:, 0]), axis=(1, 2))
        return trial.features(cuts, TRAINING_POINTS), final.features(cuts, TRAINING_POINTS), areas

    before, after, areas = (by_size(batches, list(column)) for column in zip(*spread(measure, batches), strict=True))
    extra = [[rows] for rows in by_size(batches, described)] if backbones else [[] for _ in origins]
    arrays = nest("network", final.arrays()) | nest("backbones", weights)
    joined = [np.hstack([own, *others]) for own, others in zip(after, extra, strict=True)]
    for size, projection in enumerate(fit_projections(joined, origins, sources.labels)):
        arrays |= nest(f"projections/{size}", asdict(projection))

    def fit_heads(size: int) -> tuple[list[Head], Arrays]:
        progress(0.9)
        known = sources.labels[origins[size]] != UNLABELLED
        labels, held = sources.labels[origins[size]][known], sources.held[origins[size]][known]
        everything, blocks = np.ones_like(held), [before[size][known], *(rows[known] for rows in extra[size])]
        pairs = [
            Head.fit(blocks[0], labels, class_count, [~held])
            + Head.fit(after[size][known], labels, class_count, [everything])
        ]
        pairs += [Head.fit(rows, labels, class_count, [~held, everything]) for rows in blocks[1:]]
        scores, familiarity = judge(trial, [first for first, _ in pairs], [rows[held] for rows in blocks])
        trials = {"scores": scores, "familiarity": familiarity, "class": labels[held], "area": areas[size][known][held]}
        return [second for _, second in pairs], trials | {"radius": np.full(len(scores), SIZES[size].radius)}

    if class_count:
        fitted = spread(fit_heads, range(len(origins)))
        for size, (heads, _) in enumerate(fitted):
            for number, head in enumerate(heads):
                arrays |= nest(f"heads/{size}/{number}", asdict(head))
        arrays |= {f"trials/{name}": np.concatenate([trials[name] for _, trials in fitted]) for name in fitted[0][1]}
    return arrays


def _task(sources: Sources, class_count: int, rng: np.random.Generator) -> Task:
    loose = np.flatnonzero(sources.labels == UNLABELLED) if class_count > 1 else np.arange(len(sources.labels))
    chosen = rng.permutation(loose)[:MOST_GROUPS]
    targets, shares = sources.labels.clip(0), sources.shares.copy()
    shares[loose] = 0
    shares[chosen] = sources.shares[loose].sum() / max(1, len(chosen))
    targets[chosen] = class_count + np.arange(len(chosen))
    return Task(targets, shares, class_count)


class _Tally:
    """One `Progress` from a long job and many short ones that run side by side."""

    def __init__(self, progress: Progress, count: int) -> None:
        self._progress, self._count, self._long, self._done, self._lock = progress, count, 0.0, 0, threading.Lock()

    def set(self, share: float) -> None:
        self._long = share
        self._progress((self._long + self._done / self._count) / 2)

    def add(self) -> None:
        with self._lock:
            self._done += 1
        self.set(self._long)
