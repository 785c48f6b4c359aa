"""Minibatch training of a network whose examples are differentiated side by side."""

from collections.abc import Callable, Mapping

import numpy as np

from texcore.arrays import Arrays
from texcore.kernels.threads import spread
from texcore.nn.optimiser import Optimiser
from texcore.nn.tape import Tape
from texcore.stages import Progress, no_progress

WARM_UP_STEPS = 20
DECAY_SHARE = 0.7
"""The learning rate falls to 0 over this last share of the steps."""

Loss = Callable[[Tape, int, int], None]
"""Runs one example, given its step and its place in the batch, and gives the outputs the gradient of its loss."""


class Trainer:
    """Updates `layers` in place, each at its own peak learning rate. The result does not depend on the cores."""

    def __init__(
        self, layers: Arrays, rates: Mapping[str, float], steps: int, batch: int = 1, *, orthogonal: bool = False
    ) -> None:
        self._layers, self._rates, self._steps, self._batch = layers, rates, steps, batch
        self._optimisers = {name: Optimiser(layer, orthogonal=orthogonal) for name, layer in layers.items()}
        self._done = 0

    def run(self, loss: Loss, progress: Progress = no_progress, until: float = 1) -> None:
        """Go on until that share of all the steps is done."""
        while self._done < round(until * self._steps):
            progress(self._done / self._steps)
            self._step(loss)
            self._done += 1

    def _step(self, loss: Loss) -> None:
        def gradients(example: int) -> Arrays:
            loss(tape := Tape(self._layers), self._done, example)
            return tape.gradients()

        batch = spread(gradients, range(self._batch))
        warmth = (self._done + 1) / min(WARM_UP_STEPS, self._steps / 10)
        factor = min(warmth, 1, (1 - self._done / self._steps) / DECAY_SHARE)

        def update(name: str) -> None:
            self._optimisers[name].step(np.add.reduce([found[name] for found in batch]), factor * self._rates[name])

        spread(update, batch[0])
