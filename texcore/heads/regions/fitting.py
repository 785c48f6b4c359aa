"""Training `patchnet` and the default method, which differ only in whether the pretrained backbone joins in.

The patch network trains in two rounds. The first leaves some references out, and its answers on those are the trials
that calibration needs. The second goes on from there with everything. The backbone's features serve both.
"""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from texcore.arrays import Array, Arrays, Floats, nest
from texcore.features.backbones import backbone_arrays, load_backbone
from texcore.heads.regions.answering import judge
from texcore.heads.regions.descriptor import Atlas, clusters
from texcore.heads.regions.heads import Head
from texcore.heads.regions.network import Network, Task, train_network
from texcore.heads.regions.samples import Samples
from texcore.heads.regions.sizes import SIZES, Size
from texcore.kernels.threads import spread
from texcore.protocol import TrainingSet
from texcore.sampling.sources import UNLABELLED, Sources
from texcore.stages import Progress, portion

FULL_EFFORT_AREA = 2_000_000
STEPS_A_ROOT_OUTPUT = 580
MOST_STEPS = 12_000
FIRST_ROUND_SHARE = 0.55
FIRST_RATE = 0.012
SECOND_RATE = 0.006
MOST_GROUPS = 192
TRAINING_POINTS = 160
NETWORK_EMPHASIS = 2.0
"""The weight in the descriptor of a patch network's feature, beside one of the backbone's many."""
TRIAL_HANDICAP = 1.12
"""Trials understate the final model, which has a third more data and a second round. Its weights grow by this."""

Blocks = list[list[Floats]]
"""For each size, each network's features of the training regions. The patch network's come first."""


def fit_recogniser(data: TrainingSet[Any], progress: Progress, *, pretrained: bool) -> Arrays:
    weights = backbone_arrays("dinov2", data.weights) if pretrained else {}
    sources = Sources.gather(data, portion(progress, 0, 0.04))
    rng, effort = np.random.default_rng([data.seed, 2]), min(1.0, sources.areas.sum() / FULL_EFFORT_AREA)
    samples = Samples.plan(sources, effort, rng)

    # Sources that no label tells apart are grouped: at first each stands alone, and then they are clustered.
    class_count = len(data.classes)
    loose = np.flatnonzero((sources.labels == UNLABELLED) | (class_count < 2))
    alone = rng.permutation(loose)[:MOST_GROUPS]
    steps = min(MOST_STEPS, 150 + effort**0.8 * STEPS_A_ROOT_OUTPUT * np.sqrt(class_count + len(alone)))
    targets, shares = _targets(sources, loose, alone, class_count + np.arange(len(alone)))
    task = Task(targets, shares * ~sources.held, class_count, int(FIRST_ROUND_SHARE * steps), FIRST_RATE)
    first_round = partial(train_network, Network.random(sources, rng), sources, task, rng)
    trial, described = _beside_backbone(first_round, weights, samples, portion(progress, 0.04, 0.62))
    before = _with_network(trial, described, samples, portion(progress, 0.62, 0.66))

    groups = np.arange(len(loose))
    if len(loose) > MOST_GROUPS:
        groups = clusters(_atlas(before, samples).places[loose], MOST_GROUPS, rng)
    targets, shares = _targets(sources, loose, loose, class_count + groups)
    task = Task(targets, shares, class_count, int((1 - FIRST_ROUND_SHARE) * steps), SECOND_RATE)
    final = train_network(trial, sources, task, rng, portion(progress, 0.66, 0.85))
    after = _with_network(final, described, samples, portion(progress, 0.85, 0.89))

    arrays = nest("network", final.arrays()) | weights
    arrays |= _projections(_atlas(after, samples), len(after), portion(progress, 0.89, 0.93))
    return arrays | (_heads(trial, before, after, samples, portion(progress, 0.93, 1)) if class_count else {})


def _targets(sources: Sources, loose: Array, grouped: Array, groups: Array) -> tuple[Array, Array]:
    """Each source's output and share. The `grouped` sources stand for all the `loose` ones."""
    targets, shares = sources.labels.clip(0), sources.shares.copy()
    shares[loose] = 0
    shares[grouped] = sources.shares[loose].sum() / max(1, len(grouped))
    targets[grouped] = groups
    return targets, shares


def _beside_backbone(
    train: Callable[[Progress], Network], weights: Arrays, samples: Samples, progress: Progress
) -> tuple[Network, Blocks]:
    """Train on one core while the others run the backbone, if there is one."""
    if not weights:
        return train(progress), [[] for _ in samples.origins]
    backbone, shares = load_backbone("dinov2", weights), [0.0, 0.0]

    def advance(job: int, share: float) -> None:
        shares[job] = max(shares[job], share)
        progress(0.3 * shares[0] + 0.7 * shares[1])

    def describe(number: int) -> Floats:
        advance(1, number / len(samples.batches))
        return samples.measure(
            lambda cuts, size: np.array([backbone.pooled(cut, size.zoom) for cut in cuts]), samples.batches[number]
        )

    jobs: list[Callable[[], Any]] = [partial(train, partial(advance, 0))]
    jobs += [partial(describe, number) for number in range(len(samples.batches))]
    network, *described = spread(lambda job: job(), jobs)
    return network, [[rows] for rows in samples.by_size(described)]


def _with_network(network: Network, others: Blocks, samples: Samples, progress: Progress) -> Blocks:
    own = samples.measure_all(lambda cuts, size: network.features(cuts, TRAINING_POINTS), progress)
    return [[rows, *blocks] for rows, blocks in zip(own, others, strict=True)]


def _atlas(features: Blocks, samples: Samples) -> Atlas:
    joined = [np.hstack(blocks) for blocks in features]
    emphasis = np.ones(joined[0].shape[1], np.float32)
    emphasis[: features[0][0].shape[1]] = NETWORK_EMPHASIS
    return Atlas(joined, emphasis, samples.origins, samples.sources.labels)


def _projections(atlas: Atlas, sizes: int, progress: Progress) -> Arrays:
    def fit(size: int) -> Arrays:
        progress(size / sizes)
        return nest(f"projections/{size}", asdict(atlas.projection(size)))

    return {name: array for arrays in spread(fit, range(sizes)) for name, array in arrays.items()}


def _heads(trial: Network, before: Blocks, after: Blocks, samples: Samples, progress: Progress) -> Arrays:
    """The final heads, and the trials of heads that saw nothing held out."""
    sources, class_count = samples.sources, samples.sources.class_count

    def area(cuts: Floats, size: Size) -> Array:
        return np.asarray(np.count_nonzero(~np.isnan(cuts[:, 0]), axis=(1, 2)))

    areas = samples.measure_all(area, portion(progress, 0, 0.1))

    def fit(size: int) -> tuple[list[Head], Arrays]:
        progress(0.1 + 0.9 * size / len(areas))
        known = sources.labels[samples.origins[size]] != UNLABELLED
        labels, held = sources.labels[samples.origins[size][known]], sources.held[samples.origins[size][known]]
        blocks, everything = [rows[known] for rows in before[size]], np.ones_like(held)
        own = Head.fit(blocks[0], labels, class_count, [~held])
        own += Head.fit(after[size][0][known], labels, class_count, [everything])
        tried, final = zip(
            own, *(Head.fit(rows, labels, class_count, [~held, everything]) for rows in blocks[1:]), strict=True
        )
        scores, familiarity = judge(trial, tried, [rows[held] for rows in blocks])
        scores /= TRIAL_HANDICAP
        trials = {"scores": scores, "familiarity": familiarity, "class": labels[held], "area": areas[size][known][held]}
        return list(final), trials | {"radius": np.full(len(scores), SIZES[size].radius)}

    fitted = spread(fit, range(len(areas)))
    arrays = {f"trials/{name}": np.concatenate([trials[name] for _, trials in fitted]) for name in fitted[0][1]}
    for size, (heads, _) in enumerate(fitted):
        for number, head in enumerate(heads):
            arrays |= nest(f"heads/{size}/{number}", asdict(head))
    return arrays
