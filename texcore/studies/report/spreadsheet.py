"""A result's rows as CSV."""

from collections.abc import Mapping
from typing import Any

from texcore.spreadsheets import csv_text


def to_csv(result: Mapping[str, Any]) -> str:
    """A line for each row, with a column for each param, figure, radius and mosaic."""
    rows = [_flat(row) for row in result["rows"]]
    names = list(dict.fromkeys(name for row in rows for name in row))
    names.sort(key=lambda name: (name != "method", not name.startswith("params.")))
    return csv_text([names, *(map(row.get, names) for row in rows)])


def _flat(row: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **{name: value for name, value in row.items() if not isinstance(value, list | dict)},
        **{f"params.{name}": value for name, value in row["params"].items()},
        **{f"accuracy_radius_{size['radius']:g}": size["accuracy"] for size in row.get("by_radius", ())},
        **{f"pixel_error_mosaic_{number}": error for number, error in enumerate(row.get("by_mosaic", ()), 1)},
    }
