"""Tables that name images, with their labels, metadata or boxes: CSV as spreadsheets save it, and JSON records."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from texcore.archives import names
from texcore.archives.bundles import Bundle
from texcore.archives.cells import typed
from texcore.errors import InputError

DELIMITERS = ",;\t|"
SURVEYED_ROWS = 200
FILE_COLUMNS = (
    "filename",
    "file",
    "filepath",
    "path",
    "image",
    "imagename",
    "imagepath",
    "imageid",
    "img",
    "name",
    "id",
)
LABEL_COLUMNS = ("label", "labels", "class", "classname", "classlabel", "category", "target")
CAPTION_COLUMNS = ("text", "caption", "prompt", "description", "split", "url", "date", "notes", "comment")
BOX_COLUMNS = ("xmin", "ymin", "xmax", "ymax")

Find = Callable[[str], list[Bundle]]
Record = dict[str, Any]


@dataclass(frozen=True)
class Table:
    """False if it names none of the images."""

    rows: list[tuple[list[Bundle], Record]]
    """The images that each row names, if any, and its other cells by column."""
    columns: list[str]

    def __bool__(self) -> bool:
        return any(bundles for bundles, _ in self.rows)


def rows_of(text: str, delimiter: str) -> list[list[str]]:
    """Without empty rows, or spaces round cells."""
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []
    return [cells for row in rows if any(cells := [unicodedata.normalize("NFC", cell.strip()) for cell in row])]


def from_csv(name: str, text: str, find: Find) -> Table | None:
    """The delimiter and the file column are those under which the most rows name an image."""
    readings = [
        (_file_column(rows := rows_of(text, mark), find), rows, mark) for mark in DELIMITERS if mark in text[: 1 << 16]
    ]
    (count, column), rows, mark = max(readings, key=lambda found: found[0][0], default=((0, 0), [], ""))
    if not count:
        return None
    width = max(map(len, rows))
    rows = [row + [""] * (width - len(row)) for row in rows]
    first = next(at for at, row in enumerate(rows) if _names_file(row[column], find))
    headers = [at for at in range(first) if rows[at][column] and sum(map(bool, rows[at])) > 1]
    known = [at for at in headers if plain(rows[at][column]) in FILE_COLUMNS]
    header = rows[(known or headers)[-1]] if headers else [""] * width
    first = (known or headers)[-1] + 1 if headers else first
    rows = [row for row in rows[first:] if _names_file(row[column], find)]
    titles: dict[int, str] = {}
    for at, title in enumerate(header):
        if at != column and (title or (any(row[at] for row in rows) and (at > column or not headers))):
            titles[at] = title if title and title not in titles.values() else f"column {at + 1}"
    named = max(at for at, title in enumerate(header) if title) if headers else width
    if long := next((row for row in rows if any(row[named + 1 :]) and find(row[column])), None):
        raise InputError(
            "invalid_table",
            f"In {name}, the row of {long[column]!r:.80} has more cells than the header. "
            f"Put quotes round cells that hold {mark!r}.",
        )
    texts = {title: [row[at] for row in rows] for at, title in titles.items()}
    cells = typed(texts, mark) | {title: texts[title] for title in texts if plain(title) in LABEL_COLUMNS}
    records = [{title: cells[title][at] for title in cells if cells[title][at] != ""} for at in range(len(rows))]
    return Table([(find(row[column]), record) for row, record in zip(rows, records, strict=True)], [*cells])


def from_records(records: Sequence[Any], find: Find) -> Table | None:
    """JSON objects, as in a Hugging Face image folder's `metadata.jsonl`."""
    if not records or not all(isinstance(record, dict) for record in records):
        return None
    columns = list(dict.fromkeys(key for record in records for key in record))
    heads = [
        [text if isinstance(text := record.get(key), str) else "" for key in columns]
        for record in records[:SURVEYED_ROWS]
    ]
    count, at = _file_column(heads, find)
    if not count:
        return None
    key = columns.pop(at)
    return Table(
        [(find(str(one.get(key, ""))), {k: v for k, v in one.items() if k != key}) for one in records], columns
    )


def plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title).casefold()


def column_named(columns: Iterable[str], wanted: Iterable[str]) -> str | None:
    by_name = {plain(title): title for title in reversed(list(columns))}
    return next((by_name[name] for name in map(plain, wanted) if name in by_name), None)


def flag_columns(table: Table) -> list[str]:
    """The columns of 0 and 1, one for each class, if there are several and most rows mark one."""
    flags = [title for title in table.columns if {_flag(row.get(title, 0)) for _, row in table.rows} <= {0, 1}]
    marked = sum(any(_flag(row.get(title, 0)) for title in flags) for _, row in table.rows)
    return flags if len(flags) > 1 and 2 * marked >= len(table.rows) else []


def marked(record: Mapping[str, Any], flags: Sequence[str]) -> list[str]:
    return [title for title in flags if _flag(record.get(title, 0))]


def _flag(value: object) -> int | None:
    return {"0": 0, "0.0": 0, "false": 0, "1": 1, "1.0": 1, "true": 1}.get(str(value).casefold())


def _names_file(cell: str, find: Find) -> bool:
    return names.role_of(cell) is names.Role.IMAGE or bool(find(cell))


def _file_column(rows: list[list[str]], find: Find) -> tuple[float, int]:
    """How well the best column names images, and which it is. A name with no ending may match by chance."""
    some = rows[:SURVEYED_ROWS] + rows[SURVEYED_ROWS :: math.ceil(len(rows) / SURVEYED_ROWS) or 1]
    titled = {at for row in some[:20] for at, cell in enumerate(row) if plain(cell) in FILE_COLUMNS}
    with_ending: Counter[int] = Counter()
    bare: Counter[int] = Counter()
    for row in some:
        for at, cell in enumerate(row if len(row) > 1 else []):
            if cell and names.role_of(cell) is names.Role.IMAGE:
                with_ending[at] += 1 + bool(find(cell))
            elif cell and (at in titled or not cell.isdigit()):
                bare[at] += bool(find(cell))
    enough = {at: count for at, count in bare.items() if at in titled or count > max(1, len(some) // 2)}
    scores = with_ending + Counter(enough)
    return max(((score, at) for at, score in scores.items()), key=lambda pair: (pair[0], -pair[1]), default=(0, 0))
