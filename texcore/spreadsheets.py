"""CSV in which users' text stays text when a spreadsheet opens it."""

import csv
import io
from collections.abc import Iterable

FORMULA_STARTS = tuple("=+-@")
BLANK_STARTS = tuple("\t\r\n")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """None is an empty cell. Give numbers as numbers, or a negative one is taken for text."""
    text = io.StringIO()
    csv.writer(text).writerows(map(inert, row) for row in rows)
    return text.getvalue()


def inert(cell: object) -> object:
    """An apostrophe stops a spreadsheet from running text as a formula."""
    risky = isinstance(cell, str) and (cell.startswith(BLANK_STARTS) or cell.lstrip().startswith(FORMULA_STARTS))
    return f"'{cell}" if risky else cell
