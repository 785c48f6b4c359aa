"""Long work as stages of independent parts, so that one process can run it or many workers can share it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

Progress = Callable[[float], None]
"""Told the finished share of a part, at least once a second, from any thread. It raises to cancel the work."""

Outputs = Callable[[str], Sequence[bytes]]
"""The outputs of an earlier stage's parts, by the stage's name. Each may be fetched only when it is read."""


@dataclass(frozen=True)
class Stage:
    """Parts that may run in any order, in any process, once every earlier stage has ended."""

    name: str
    run: Callable[[int, Outputs, Progress], bytes]
    parts: int = 1
    weight: float = 1.0
    """The stage's rough share of the time, for progress."""


def no_progress(share: float) -> None:
    """The `Progress` of work that nobody watches."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """The `Progress` of a step that covers `start` to `end` of the whole."""
    return lambda share: progress(start + share * (end - start))


def run_stages(stages: Sequence[Stage], progress: Progress = no_progress) -> bytes:
    """Run everything here. Returns the output of the last stage, which has one part."""
    outputs: dict[str, list[bytes]] = {}
    total, done = sum(stage.weight for stage in stages if stage.parts), 0.0
    for stage in stages:
        outputs[stage.name] = []
        for part in range(stage.parts):
            start, done = done, done + stage.weight / stage.parts / total
            outputs[stage.name].append(stage.run(part, outputs.__getitem__, portion(progress, start, done)))
    return outputs[stages[-1].name][0]
