"""What a benchmark reports, and how it times things."""

import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

PAUSE_SECONDS = 0.02
"""Before each turn. OpenMP's threads spin for some milliseconds after a call, on the cores that the next one needs."""


@dataclass(frozen=True)
class Row:
    case: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""


def peak_megabytes() -> float:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_times(*works: Callable[[], object], rounds: int = 5, calls: int = 1) -> list[float]:
    """The least seconds that a call of each work takes, after one untimed call.

    The works take turns, so a busy spell falls on all alike. Raise `calls`, the calls in a turn, for very quick ones.
    """
    for work in works:
        work()
    best = [float("inf")] * len(works)
    for _ in range(rounds):
        for index, work in enumerate(works):
            time.sleep(PAUSE_SECONDS)
            start = time.perf_counter()
            for _ in range(calls):
                work()
            best[index] = min(best[index], (time.perf_counter() - start) / calls)
    return best


def compare(
    case: str,
    ours: Callable[[], object],
    peer: str,
    theirs: Callable[[], object],
    *,
    note: str = "",
    rounds: int = 5,
    calls: int = 1,
) -> Row:
    """Time our work beside a peer's."""
    seconds, peer_seconds = best_times(ours, theirs, rounds=rounds, calls=calls)
    return Row(case, seconds, peer, peer_seconds, note)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, scale = next(((u, s) for u, s in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= s), ("ns", 1e-9))
    return f"{float(f'{seconds / scale:.3g}'):g} {unit}"
