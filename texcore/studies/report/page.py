"""A result as one self-contained HTML page: no script, and nothing to fetch."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import jinja2

from texcore.studies.grids import params_text
from texcore.studies.irregular import by_setting, judged, standing
from texcore.studies.report import charts
from texcore.studies.report.charts import Row, line_chart, sweeps

MAX_MATRIX_CLASSES = 40
MAX_MISTAKES = 10
RADIUS, ACCURACY = "Mean radius, pixels", "Accuracy, %"


def to_html(result: Mapping[str, Any]) -> str:
    template = _templates().get_template(f"{result['protocol']}.html")
    return template.render(result=result, **_VIEWS[result["protocol"]](result))


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("texcore.studies.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["params"] = params_text
    environment.globals["frame"] = charts
    return environment


def _grouped(rows: Iterable[Row], key: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def _by_method(rows: Iterable[Row]) -> dict[str, list[Row]]:
    return _grouped(rows, lambda row: row["method"])


def _size_points(row: Row) -> list[tuple[float, float]]:
    return [(size["radius"], size["accuracy"]) for size in row["by_radius"]]


def _irregular(result: Mapping[str, Any]) -> dict[str, Any]:
    """`ranked` is experiment → method → rows, best first. Methods keep one order, and so one colour, throughout."""
    ranked = {
        experiment: {
            method: sorted(own, key=lambda row: -row["boundary_score"]) for method, own in _by_method(rows).items()
        }
        for experiment, rows in _grouped(result["rows"], lambda row: row["experiment"]).items()
    }
    chosen: dict[str, Sequence[dict[str, Any]]] = {}
    for own in sorted(by_setting(result["rows"]), key=standing, reverse=True):
        chosen.setdefault(own[0]["method"], own)
    masked = [experiment for experiment in (2, 3, 4, 1) if experiment in ranked]
    methods = _by_method(result["rows"])
    best = {e: {method: chosen[method][place] for method in methods} for place, e in enumerate(ranked)}
    sizes = []
    for experiment in masked[:1]:
        by_size = {method: _size_points(row) for method, row in best[experiment].items()}
        by_shape = {method: list(enumerate(row["by_harmonics"])) for method, row in best[experiment].items()}
        sizes.append(line_chart(f"By size, experiment {experiment}", RADIUS, ACCURACY, by_size))
        sizes.append(line_chart(f"By shape, experiment {experiment}", "Harmonics (0 is a disc)", ACCURACY, by_shape))
    return {
        "best": best,
        "masked": masked,
        "ranked": ranked,
        "judged": [row["experiment"] for row in judged(next(iter(chosen.values())))],
        "averages": {method: standing(own)[0] for method, own in chosen.items()},
        "sizes": sizes,
        "settings": {m: _grouped(rows, lambda row: params_text(row["params"])) for m, rows in methods.items()},
        "sweeps": {
            method: [
                chart
                for e in sorted(masked)
                for chart in sweeps(ranked[e][method], f"Experiment {e}", "boundary_score", "Boundary score, %")[:1]
            ]
            for method in methods
        },
    }


def _cross_validation(result: Mapping[str, Any]) -> dict[str, Any]:
    rows = sorted(result["rows"], key=lambda row: -row["accuracy"])
    methods = _by_method(rows)
    by_size = {method: _size_points(own[0]) for method, own in methods.items() if own[0]["by_radius"]}
    return {
        "rows": rows,
        "sizes": [line_chart("By size, each method at its best setting", RADIUS, ACCURACY, by_size)] if by_size else [],
        "sweeps": [chart for method, own in methods.items() for chart in sweeps(own, method, "accuracy", ACCURACY)],
        "confusions": [_confusion(own[0], result["classes"]) for own in methods.values()],
    }


def _confusion(row: Row, classes: Sequence[str]) -> dict[str, Any]:
    """Shares of each true class's answers, in per cent. With too many classes, the matrix keeps the worst."""
    totals: Counter[int] = Counter()
    for truth, _, count in row["confusion"]:
        totals[truth] += count
    shares = {(truth, answer): 100 * count / totals[truth] for truth, answer, count in row["confusion"]}
    mistakes = sorted((pair for pair in shares if pair[0] != pair[1]), key=lambda pair: -shares[pair])
    by_trouble = dict.fromkeys(
        [*(index for pair in mistakes for index in pair if index is not None), *range(len(classes))]
    )
    shown = sorted(list(by_trouble)[:MAX_MATRIX_CLASSES])
    answers = [*shown, None] if row["refused"] else shown
    return {"row": row, "shares": shares, "mistakes": mistakes[:MAX_MISTAKES], "shown": shown, "answers": answers}


def _mosaics(result: Mapping[str, Any]) -> dict[str, Any]:
    rows = sorted(result["rows"], key=lambda row: row["pixel_error"])
    methods, label = _by_method(rows), "Pixels wrong, %"
    return {
        "rows": rows,
        "sweeps": [chart for method, own in methods.items() for chart in sweeps(own, method, "pixel_error", label)],
    }


_VIEWS = {"irregular-regions": _irregular, "cross-validation": _cross_validation, "mosaics": _mosaics}
