"""Reverse-mode differentiation: a tape records each operation of a forward pass, and replays them backwards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from texcore.arrays import Floats

Backward = Callable[[Floats], None]
"""Passes the gradient of an operation's result, which it may overwrite, on to its operands."""


@dataclass(eq=False)
class Tensor:
    values: Floats
    tape: Tape | None = None
    """None for a constant, which gets no gradient."""
    gradient: Floats | None = None

    def accumulate(self, gradient: Floats) -> None:
        """Add to the gradient. The array may be kept and changed."""
        if self.gradient is None:
            self.gradient = gradient
        else:
            self.gradient += gradient


class Tape:
    """One forward and backward pass, on one thread. The forward pass takes its weights from `weights`."""

    def __init__(self, weights: Mapping[str, Floats]) -> None:
        self.weights = {name: Tensor(values, self) for name, values in weights.items()}
        self.operations: list[tuple[Tensor, Backward]] = []

    def gradients(self) -> dict[str, Floats]:
        """Of each weight that was used, once the outputs have accumulated the gradient of the loss."""
        while self.operations:
            result, backward = self.operations.pop()
            if result.gradient is not None:
                backward(result.gradient)
        weights, self.weights = self.weights, {}
        return {name: tensor.gradient for name, tensor in weights.items() if tensor.gradient is not None}


def constants(weights: Mapping[str, Floats]) -> dict[str, Tensor]:
    """Weights for inference, which records nothing."""
    return {name: Tensor(values) for name, values in weights.items()}


def record(values: Floats, tape: Tape | None, backward: Backward) -> Tensor:
    """The result of an operation."""
    result = Tensor(values, tape)
    if tape:
        tape.operations.append((result, backward))
    return result
