"""Training `patchnet` and the default method, which differ only in whether pretrained backbones join in.

Some references are held out of the patch networks' training, and of a first fit of the heads. The scores on those are
the validation scores that calibration needs. The heads that are kept learn from everything.
"""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np

from texcore.arrays import Array, Arrays, Floats, json_array, nest, nest_numbered
from texcore.features.backbones import backbone_arrays, load_backbone
from texcore.features.patch_network import PatchNetwork
from texcore.heads.embedding import Embedding, Prototypes, clusters
from texcore.heads.regions.domains import DOMAINS
from texcore.heads.regions.ensemble import NETWORK_FEATURES, PRIORS, Ensemble, predict
from texcore.heads.regions.inference import backbone_features
from texcore.heads.regions.network_training import Task, random_network, train_network
from texcore.heads.regions.samples import Samples
from texcore.heads.regions.sizes import SIZES
from texcore.kernels.threads import spread
from texcore.protocol import TrainingSet
from texcore.sampling.sources import UNLABELLED, Sources
from texcore.stages import Progress, portion

FULL_EFFORT_AREA = 2_000_000
FULL_EFFORT_OUTPUTS = 40
"""Fewer pixels, or fewer classes and clusters, get fewer crops and steps."""
SAMPLE_POWER = 0.7
"""The crops that the heads learn from grow as this power of the classes."""
ONE_CLASS_EFFORT = 0.2
"""Sound pictures for finding defects, most likely, which leave little to tell apart."""
STEPS_PER_ROOT_OUTPUT = 580
FIRST_ROUND_SHARE = 0.55
LEARNING_RATES = (0.012, 0.006)
MAX_CLUSTERS = 192
TRAINING_POINTS = 160


def fit_regions(data: TrainingSet[Any], backbones: Sequence[str], progress: Progress) -> Arrays:
    weights = {name: array for backbone in backbones for name, array in backbone_arrays(backbone, data.weights).items()}
    running = [load_backbone(name, weights) for name in backbones]
    sources = Sources.gather(data, portion(progress, 0, 0.03), to_scale=True)
    rng, effort = np.random.default_rng([data.seed, 2]), min(1.0, sources.areas.sum() / FULL_EFFORT_AREA)

    # Sources that no label tells apart get pseudo-labels: at first each its own, and then its cluster's.
    class_count = len(data.classes)
    loose = np.flatnonzero((sources.labels == UNLABELLED) | (class_count < 2))
    alone = rng.permutation(loose)[:MAX_CLUSTERS]
    effort *= ONE_CLASS_EFFORT if (sources.labels == 0).all() else 1
    outputs = class_count + len(alone)
    samples = Samples.plan(sources, effort * min(1, outputs / FULL_EFFORT_OUTPUTS) ** SAMPLE_POWER, data.seed)
    steps = int(150 + effort**0.8 * STEPS_PER_ROOT_OUTPUT * outputs**0.5)
    clustering = len(loose) > MAX_CLUSTERS
    first_share, turn = (FIRST_ROUND_SHARE, 0.7) if clustering else (1, 0.9)

    targets, shares = _targets(sources, loose, alone, class_count + np.arange(len(alone)))
    task = Task(targets, shares, class_count, steps, first_share, LEARNING_RATES[0])
    networks = [random_network(domain, sources, rng) for domain in DOMAINS]
    networks = _train(networks, sources, task, rng, portion(progress, 0.03, 0.25))

    def measure(crop: Floats, size: int) -> Floats:
        own, other = (network.features(crop, TRAINING_POINTS)[0] for network in networks)
        area = np.array([np.count_nonzero(~np.isnan(crop[0, 0]))], np.float32)
        return np.concatenate([area, own, backbone_features(running, crop[0], SIZES[size].zoom, data.cache), other])

    measured = samples.measure(measure, portion(progress, 0.25, turn))
    areas, features = measured[:, 0], measured[:, 1:]

    if clustering:
        prototypes = _prototypes(features - _centres(features, samples)[samples.sizes], samples)
        pseudo_labels = class_count + clusters(prototypes.vectors[loose], MAX_CLUSTERS, rng)
        task = Task(
            *_targets(sources, loose, loose, pseudo_labels), class_count, steps, 1 - first_share, LEARNING_RATES[1]
        )
        networks = _train(networks, sources, task, rng, portion(progress, turn, 0.82))
        features[:, :NETWORK_FEATURES], features[:, -NETWORK_FEATURES:] = samples.measure(
            lambda crop, size: np.vstack([network.features(crop, TRAINING_POINTS) for network in networks]),
            portion(progress, 0.82, 0.9),
        ).swapaxes(0, 1)

    validation = _validate(networks, features, areas, samples, portion(progress, 0.9, 0.94))
    arrays = nest_numbered("networks", [network.arrays() for network in networks])
    arrays |= {"backbones": json_array(backbones), "pixel_size": json_array(sources.pixel_size)}
    arrays |= {"zooms": np.array([size.zoom for size in SIZES])}
    arrays |= _heads(features, samples, portion(progress, 0.94, 1))
    return nest("regions", arrays) | weights | nest("validation", validation)


def _targets(sources: Sources, loose: Array, chosen: Array, pseudo_labels: Array) -> tuple[Array, Array]:
    """Each source's output and share. The `chosen` sources stand for all the `loose` ones."""
    targets, shares = sources.labels.clip(0), sources.shares.copy()
    shares[loose] = 0
    shares[chosen] = sources.shares[loose].sum() / max(1, len(chosen))
    targets[chosen] = pseudo_labels
    return targets, shares * ~sources.held


def _train(
    networks: Sequence[PatchNetwork], sources: Sources, task: Task, rng: np.random.Generator, progress: Progress
) -> list[PatchNetwork]:
    """Each domain's network, side by side."""
    generators, shares = rng.spawn(len(DOMAINS)), np.zeros(len(DOMAINS))

    def train(index: int) -> PatchNetwork:
        def advance(share: float) -> None:
            shares[index] = share
            progress(shares.mean())

        return train_network(networks[index], DOMAINS[index], sources, task, generators[index], advance)

    return spread(train, range(len(DOMAINS)))


def _groups(samples: Samples) -> Array:
    """Each size's group."""
    return np.array([size.group for size in SIZES[: samples.sizes.max() + 1]])


def _centres(features: Floats, samples: Samples) -> Floats:
    return np.array([features[samples.sizes == size].mean(axis=0) for size in range(samples.sizes.max() + 1)])


def _ensembles(centred: Floats, samples: Samples, usable: Array, progress: Progress) -> list[list[Ensemble]]:
    """For each group of sizes, one per domain. Other photographs include aligned ones, so their heads see both."""
    groups, labels = _groups(samples), samples.labels
    pairs = list(product(range(groups.max() + 1), range(len(DOMAINS))))

    def fit(number: int) -> Ensemble:
        progress(number / len(pairs))
        group, domain = pairs[number]
        rows = usable & (labels != UNLABELLED) & (groups[samples.sizes] == group) & (samples.domains <= domain)
        return Ensemble.fit(domain, centred[rows], labels[rows], samples.sources.class_count)

    fitted = spread(fit, range(len(pairs)))
    return [fitted[start : start + len(DOMAINS)] for start in range(0, len(pairs), len(DOMAINS))]


def _validate(
    networks: Sequence[PatchNetwork], features: Floats, areas: Array, samples: Samples, progress: Progress
) -> Arrays:
    """What `Calibration.fit` takes, from heads that saw nothing held out."""
    if not samples.held.any():
        return {}
    centres, groups = _centres(features, samples)[samples.sizes], _groups(samples)[samples.sizes]
    parts = []
    for group, ensembles in enumerate(_ensembles(features - centres, samples, ~samples.held, progress)):
        rows = samples.held & (groups == group)
        scores, in_distribution = predict(networks, ensembles, features[rows], centres[rows])
        radii = np.array([size.radius for size in SIZES])[samples.sizes[rows]]
        priors = np.array(PRIORS[scores.shape[1]])
        prior = priors[samples.sizes[rows].clip(max=len(priors) - 1), samples.domains[rows]]
        parts.append((scores, prior, in_distribution, samples.labels[rows], samples.domains[rows], areas[rows], radii))
    names = ("scores", "prior", "in_distribution", "class", "domain", "area", "radius")
    return dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))


def _prototypes(centred: Floats, samples: Samples) -> Prototypes:
    """From the largest crops: the smallest say little about their source."""
    rows = samples.sizes >= min(samples.sizes.max(), 2)
    return Prototypes.fit(centred[rows], samples.origins[rows], samples.domains[rows] > 0, samples.sources.labels)


def _heads(features: Floats, samples: Samples, progress: Progress) -> Arrays:
    centres, groups = _centres(features, samples), _groups(samples)
    centred = features - centres[samples.sizes]
    prototypes = _prototypes(centred, samples)

    def embedding(group: int) -> Arrays:
        progress(0.3)
        rows = groups[samples.sizes] == group
        return asdict(Embedding.fit(centred[rows], samples.origins[rows], samples.domains[rows] > 0, prototypes))

    arrays = {"centres": centres, "groups": groups}
    arrays |= nest_numbered("embeddings", spread(embedding, range(groups.max() + 1)))
    if samples.sources.class_count:
        everything = np.ones(len(centred), bool)
        for group, ensembles in enumerate(_ensembles(centred, samples, everything, portion(progress, 0.5, 1))):
            arrays |= nest_numbered(f"ensembles/{group}", [ensemble.arrays() for ensemble in ensembles])
    return arrays
