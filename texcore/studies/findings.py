"""The figures, notes and recommendation that a result states."""

from collections.abc import Callable, Sequence
from typing import Any

from texcore.studies.grids import setting_name

Json = dict[str, Any]
RELIABLE_ACCURACY = 90


def percent(share: Any) -> float:
    return round(100 * float(share), 2)


def shortlist(names: Sequence[str], shown: int = 5) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")


def leaders[T](items: Sequence[T], score: Callable[[T], Any]) -> list[T]:
    """Those with the highest score, in their order."""
    highest = max(map(score, items))
    return [item for item in items if score(item) == highest]


def recommend(best: Sequence[Json], reason: str, by_radius: Sequence[Json] = ()) -> Json:
    """The first of the rows that tie for the `best` score.

    `least_radius` is the least tried at which, as at all larger ones, the setting is reliably right.
    """
    row, *tied = best
    summary, least = f"Use {setting_name(row)}. {reason}", None
    if tied:
        summary += f" It was named first of those that tie: {shortlist([setting_name(other) for other in tied])} "
        summary += f"score{'s' * (len(tied) == 1)} the same."
    for size in sorted(by_radius, key=lambda size: -size["radius"]):
        if size["accuracy"] < RELIABLE_ACCURACY:
            break
        least = size["radius"]
    if least is not None:
        summary += (
            f" It is right at least {RELIABLE_ACCURACY}% of the time down to a radius of {least:g} pixels"
            f"{', the smallest tried' if least == min(size['radius'] for size in by_radius) else ''}."
        )
    elif by_radius:
        summary += f" Even at the largest radius tried, it is right under {RELIABLE_ACCURACY}% of the time."
    return {"method": row["method"], "params": row["params"], "least_radius": least, "summary": summary}


def refusal_notes(rows: Sequence[Json]) -> list[str]:
    names = ", ".join(dict.fromkeys(row["method"] for row in rows if row["refused"]))
    return [f"Regions that a method refused, mostly as too small, count as wrong. Affected: {names}."] if names else []
