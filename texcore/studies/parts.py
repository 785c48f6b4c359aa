"""A stage that does the same to each of many items."""

import json
import math
from collections.abc import Callable, Sequence
from typing import Any

from texcore.kernels.threads import spread
from texcore.stages import Outputs, Progress, Stage

MAX_PARTS = 32
MIN_ITEMS_PER_PART = 16


def part_count(item_count: int) -> int:
    return min(MAX_PARTS, math.ceil(item_count / MIN_ITEMS_PER_PART))


def share_of[T](items: Sequence[T], part: int) -> Sequence[T]:
    """Neighbours stay together, as they are often cut from one picture."""
    parts = part_count(len(items))
    return items[part * len(items) // parts : (part + 1) * len(items) // parts]


def stage_over[T](name: str, items: Sequence[T], work: Callable[[T, Progress], object], weight: float) -> Stage:
    """`work` gives JSON. It may call its `Progress`, to let itself be cancelled."""

    def run(part: int, outputs: Outputs, progress: Progress) -> bytes:
        mine = share_of(items, part)

        def one(number: int) -> object:
            progress(number / len(mine))
            return work(mine[number], lambda _: progress(number / len(mine)))

        return json.dumps(spread(one, range(len(mine)))).encode()

    return Stage(name, run, part_count(len(items)), weight)


def results_of(outputs: Sequence[bytes]) -> list[Any]:
    """What the `work` of `stage_over` gave, in the order of its items."""
    return [found for output in outputs for found in json.loads(output)]
