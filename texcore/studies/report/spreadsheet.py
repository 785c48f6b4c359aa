"""A result's rows as CSV."""

import csv
import io
from collections.abc import Mapping
from typing import Any


def to_csv(result: Mapping[str, Any]) -> str:
    """A line for each row, with a column for each param, figure, radius and mosaic."""
    rows = [_flat(row) for row in result["rows"]]
    names = list(dict.fromkeys(name for row in rows for name in row))
    names.sort(key=lambda name: (name != "method", not name.startswith("params.")))
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, line) for line in [names, *(map(row.get, names) for row in rows)])
    return text.getvalue()


def _flat(row: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **{name: value for name, value in row.items() if not isinstance(value, list | dict)},
        **{f"params.{name}": value for name, value in row["params"].items()},
        **{f"accuracy_radius_{size['radius']:g}": size["accuracy"] for size in row.get("by_radius", ())},
        **{f"pixel_error_mosaic_{number}": error for number, error in enumerate(row.get("by_mosaic", ()), 1)},
    }


def _inert(cell: object) -> object:
    """An apostrophe stops a spreadsheet from running text as a formula."""
    risky = isinstance(cell, str) and (cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(tuple("=+-@")))
    return f"'{cell}" if risky else cell
