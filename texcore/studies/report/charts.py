"""The geometry of line charts. The templates draw it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from texcore.studies.grids import params_text

Row = Mapping[str, Any]
Points = Sequence[tuple[Any, float]]

LEFT, RIGHT, TOP, BOTTOM = 54, 426, 10, 216
MAX_LINES = 8
"""As many as there are colours that tell apart."""
MIN_TICK_GAP = 20


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[tuple[str, list[tuple[float, float, float]]]]
    """Each one's name, and its points as (x, y, value)."""


def line_chart(title: str, x_label: str, y_label: str, lines: Mapping[str, Points]) -> Chart:
    """Percentages against numbers, which are placed to scale, or against anything else, evenly."""
    xs = list(dict.fromkeys(x for points in lines.values() for x, _ in points))
    places = {x: x for x in sorted(xs)} if all(map(_is_number, xs)) else {x: n for n, x in enumerate(xs)}
    first, last, margin = min(places.values()), max(places.values()), 14 if all(map(_is_number, xs)) else 44
    across = {x: _scaled(place, first, last, LEFT + margin, RIGHT - margin) for x, place in places.items()}
    texts = {x: f"{x:g}" if _is_number(x) else str(x) for x in places}
    gap = max(MIN_TICK_GAP, 8 * max(map(len, texts.values())))
    x_ticks: list[tuple[float, str]] = []
    for x, at in across.items():
        if not x_ticks or at - x_ticks[-1][0] >= gap:
            x_ticks.append((at, texts[x]))
    marks = _round_marks([y for points in lines.values() for _, y in points])

    def up(y: float) -> float:
        return _scaled(y, marks[0], marks[-1], BOTTOM, TOP)

    drawn = [(name, sorted((across[x], up(y), y) for x, y in points)) for name, points in lines.items()]
    return Chart(title, x_label, y_label, x_ticks, [(up(mark), f"{mark:g}") for mark in marks], drawn)


def sweeps(rows: Sequence[Row], title: str, score: str, y_label: str) -> list[Chart]:
    """One method's score against each param that varies, longest first, with a line for each setting of the others.

    `rows` come best first, and only the best lines are drawn.
    """
    names = list(dict.fromkeys(name for row in rows for name in row["params"]))
    settings = [{name: _plain(row["params"].get(name, "default")) for name in names} for row in rows]
    values = {name: {setting[name] for setting in settings} for name in names}
    varied = [name for name in names if len(values[name]) > 1]
    charts = []
    for name in sorted(varied, key=lambda name: (not all(map(_is_number, values[name])), -len(values[name]))):
        lines: dict[tuple[Any, ...], list[tuple[Any, float]]] = {}
        others = [other for other in varied if other != name]
        for row, setting in zip(rows, settings, strict=True):
            lines.setdefault(tuple(setting[other] for other in others), []).append((setting[name], row[score]))
        kept = sorted(list(lines)[:MAX_LINES], key=lambda key: [(0, v) if _is_number(v) else (1, v) for v in key])
        named = {params_text(dict(zip(others, key, strict=True))): lines[key] for key in kept}
        shown = f", by {name}"
        shown += f", best {MAX_LINES} of {len(lines)} lines" if len(lines) > MAX_LINES else ""
        charts.append(line_chart(title + shown, name, y_label, named))
    return charts


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _plain(value: object) -> object:
    return value if _is_number(value) or isinstance(value, str) else str(value).lower()


def _scaled(value: float, low: float, high: float, start: float, end: float) -> float:
    return round(start + (end - start) * ((value - low) / (high - low) if high > low else 0.5), 1)


def _round_marks(percentages: Sequence[float]) -> list[float]:
    low, high = min(percentages), max(percentages)
    low, high = min(low, max(0, high - 2)), max(high, 2)
    step = next(step for step in (0.5, 1, 2, 5, 10, 20) if high - low <= 5 * step)
    return [step * n for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
