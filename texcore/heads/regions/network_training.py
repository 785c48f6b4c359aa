"""Training the patch network on bags of patches, each bag from one random crop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from texcore.arrays import Array, Floats
from texcore.features.patch_network import OUTPUT, WIDTHS, PatchNetwork, hidden_layers
from texcore.features.patches import patch_rows
from texcore.heads.regions.domains import Domain
from texcore.kernels.vector_code import aligned_copy
from texcore.nn.operations import bag_means, linear, random_layer, softmax
from texcore.nn.tape import Tape
from texcore.nn.training_loop import Trainer
from texcore.sampling.crops import draw
from texcore.sampling.sources import Sources
from texcore.stages import Progress

PATCHES_PER_STEP = 1024


@dataclass(frozen=True, eq=False)
class Task:
    """One round of training. Classes compete among themselves, and so do clusters of unlabelled sources."""

    targets: Array
    """Each source's output. Classes come first."""
    shares: Array
    class_count: int
    steps: int
    """Of all the rounds, unless the domain allows fewer."""
    share: float
    """Of those steps, in this round."""
    learning_rate: float


def random_network(domain: Domain, sources: Sources, rng: np.random.Generator) -> PatchNetwork:
    """Untrained, and with no outputs."""
    crops = domain.crops(sources, draw(sources.shares, 256, rng), 14, rng)
    rows = patch_rows(crops, rng.random((256, 16)), domain.bands, steered=domain.steered)
    shapes = pairwise((rows.shape[2], *WIDTHS, 0))
    layers = {str(depth): random_layer(*shape, rng) for depth, shape in enumerate(shapes)}
    scale = 1 / (rows.std(axis=(0, 1)) + np.float32(0.01))
    return PatchNetwork(domain.bands, domain.steered, rows.mean(axis=(0, 1)), scale, layers)


def train_network(
    start: PatchNetwork, domain: Domain, sources: Sources, task: Task, rng: np.random.Generator, progress: Progress
) -> PatchNetwork:
    """Go on from `start`, keeping its outputs for the classes."""
    layers = {name: aligned_copy(layer) for name, layer in start.layers.items() if name != OUTPUT}
    layers[OUTPUT] = random_layer(WIDTHS[-1], int(task.targets.max()) + 1, rng)
    kept = start.layers[OUTPUT][:, : task.class_count]
    layers[OUTPUT][:, : kept.shape[1]] = kept
    network = replace(start, layers=layers)
    batches = _batches(network, domain, sources, task, rng)
    trainer = Trainer(
        layers, dict.fromkeys(layers, task.learning_rate), round(task.share * min(task.steps, domain.max_steps))
    )
    trainer.run(lambda tape, step, example: cross_entropy(tape, *next(batches), task.class_count), progress)
    return network


def cross_entropy(tape: Tape, rows: Floats, targets: Array, class_count: int) -> None:
    """Of (bags, patches, inputs), summed over the bags."""
    logits = linear(bag_means(hidden_layers(tape.weights, rows)[-1], rows.shape[1]), tape.weights[OUTPUT])
    outputs = logits.values.shape[1]
    if 0 < class_count < outputs:
        logits.values[(targets[:, None] < class_count) != (np.arange(outputs) < class_count)] = -np.inf
    gradient = softmax(logits.values)
    gradient[np.arange(len(targets)), targets] -= 1
    logits.accumulate(gradient)


def _batches(
    network: PatchNetwork, domain: Domain, sources: Sources, task: Task, rng: np.random.Generator
) -> Iterator[tuple[Floats, Array]]:
    while True:
        stock = []
        for radius, patches in domain.bags * 2:
            chosen = draw(task.shares, PATCHES_PER_STEP // patches, rng)
            places = rng.random((len(chosen), patches * domain.bags_per_crop))
            rows = network.rows(domain.crops(sources, chosen, radius, rng), places)
            stock.append((np.split(rows, domain.bags_per_crop, axis=1), task.targets[chosen]))
        for use in range(domain.bags_per_crop):
            yield from ((rows[use], targets) for rows, targets in stock)
