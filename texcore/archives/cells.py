"""The numbers in a table's cells, as spreadsheets of any locale write them."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

Cell = str | int | float
NUMBER = r"[-+]?(?:0|[1-9][0-9]{0,14}|[1-9][0-9]{0,2}(?:[%s '’][0-9]{3}){1,4})(?:[%s][0-9]+)?(?:[eE][-+]?[0-9]{1,2})?"
NUMBERS = {".": re.compile(NUMBER % (",", ".")), ",": re.compile(NUMBER % (".", ","))}
"""By decimal mark. Leading zeros, and more digits than a float holds, make a code."""
MISSING = re.compile(r"|-|nan|n/?a|null|#[a-z/0]+[!?]?", re.IGNORECASE)


def typed(columns: Mapping[str, Sequence[str]], delimiter: str) -> dict[str, Sequence[Cell]]:
    """A column of numbers becomes numbers, with "" where one is missing.

    The columns that can be read only one way show the decimal mark. If nothing shows it, `1.200` stays text.
    """
    readings = {
        title: {point: found for point in NUMBERS if (found := _numbers(cells, point))}
        for title, cells in columns.items()
    }
    shown = {next(iter(found)) for found in readings.values() if len(found) == 1} or set("." * (delimiter != ";"))

    def chosen(title: str) -> Sequence[Cell]:
        found = readings[title]
        if len(found) == 2 and found["."] != found[","]:
            found = {point: found[point] for point in shown} if len(shown) == 1 else {}
        return next(iter(found.values()), columns[title])

    return {title: chosen(title) for title in columns}


def number_in(cell: str) -> float | None:
    return next((float(found[0]) for point in NUMBERS if (found := _numbers([cell], point))), None)


def _numbers(cells: Sequence[str], point: str) -> list[Cell] | None:
    found: list[Cell] = []
    for cell in cells:
        text = unicodedata.normalize("NFKC", cell).replace("−", "-").strip("$€£¥ ")
        if MISSING.fullmatch(text):
            found.append("")
        elif NUMBERS[point].fullmatch(text):
            text = re.sub(rf"[^-+0-9eE{point}]", "", text).replace(point, ".")
            found.append(int(text) if text.lstrip("-+").isdigit() else float(text))
        else:
            return None
    return found if any(number != "" for number in found) else None
