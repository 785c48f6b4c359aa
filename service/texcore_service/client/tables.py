"""A folder run's table: CSV or JSON Lines that grows by an image at a time, and that the same run can resume."""

import csv
import io
import itertools
import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from texcore.spreadsheets import csv_text
from texcore_service.client.connection import ServiceError

Record = dict[str, Any]
"""What a run found in one image, as JSON."""
Rows = Callable[[Record], list[dict[str, object]]]
"""A task's own columns of an answer, in one or more rows."""

ENDINGS = (".csv", ".jsonl", ".ndjson")
FIRST_COLUMNS = ["image", "given_label"]
LAST_COLUMNS = ["warnings", "error", "fingerprint"]


class _Span(NamedTuple):
    """Where an image's rows are in the file."""

    start: int
    end: int
    failed: bool


class Table:
    """Only the rows whose fingerprint starts with `run` are kept. The file is left alone until the first `add`."""

    def __init__(self, path: Path, run: str, rows: Rows) -> None:
        if path.suffix.lower() not in ENDINGS:
            raise ServiceError("invalid_output", f"{path} is not the name of a .csv or .jsonl file.")
        self._path, self._rows, self._is_csv = path.resolve(), rows, path.suffix.lower() == ".csv"
        self._columns: list[str] = []
        self._spans: dict[str, _Span] = {}
        self._can_append = False
        if path.exists() and path.stat().st_size:
            self._read(run)
        if not self._spans:
            self._columns = []

    def has_answer(self, fingerprint: str) -> bool:
        return fingerprint in self._spans and not self._spans[fingerprint].failed

    def add(self, record: Record) -> None:
        text = self._csv(record) if self._is_csv else json.dumps(record, separators=(",", ":")) + "\n"
        if not self._can_append:
            self._rewrite(list(self._spans), self._columns)
        with self._path.open("ab") as file:
            start = file.tell()
            file.write(text.encode(errors="backslashreplace"))
            self._spans[record["fingerprint"]] = _Span(start, file.tell(), record["error"] is not None)

    def finish(self, fingerprints: list[str]) -> None:
        """Leave just these images' rows, in this order."""
        self._rewrite(fingerprints, self._columns)

    def _csv(self, record: Record) -> str:
        error = record["error"]
        shared = {name: record.get(name) for name in (*FIRST_COLUMNS, "fingerprint")}
        shared |= {"warnings": " ".join(record.get("warnings", ())), "error": error and error["detail"]}
        rows = [shared | row for row in ([] if error else self._rows(record)) or [{}]]
        names = dict.fromkeys(itertools.chain(FIRST_COLUMNS, self._columns, *rows))
        if len(names) > len(self._columns):
            self._rewrite(list(self._spans), [name for name in names if name not in LAST_COLUMNS] + LAST_COLUMNS)
        return csv_text(map(row.get, self._columns) for row in rows)

    def _rewrite(self, fingerprints: list[str], columns: list[str]) -> None:
        """By way of another file, so that an interruption loses nothing. New columns come before the last ones."""
        draft, spans = self._path.with_name(f".{self._path.name}.part"), {}
        self._path.touch()
        with self._path.open("rb") as old, draft.open("wb") as new:
            new.write(csv_text([columns] if columns else []).encode())
            for fingerprint in fingerprints:
                start, end, failed = self._spans[fingerprint]
                old.seek(start)
                rows, start = old.read(end - start), new.tell()
                new.write(rows if columns == self._columns else _widened(rows, len(columns)))
                spans[fingerprint] = _Span(start, new.tell(), failed)
        shutil.copymode(self._path, draft)
        draft.replace(self._path)
        self._spans, self._columns, self._can_append = spans, columns, True

    def _read(self, run: str) -> None:
        with self._path.open("rb") as file:
            end, last = 0, None
            try:
                records = self._csv_records(file) if self._is_csv else map(json.loads, _whole_lines(file))
                end = file.tell()
                for record in records:
                    fingerprint, failed = str(record["fingerprint"]), bool(record["error"])
                    start, end = self._spans[last].start if fingerprint == last and not failed else end, file.tell()
                    last = fingerprint if self._is_csv and not failed and fingerprint.startswith(run) else None
                    if fingerprint.startswith(run):
                        self._spans[fingerprint] = _Span(start, end, failed)
            except ValueError, KeyError, TypeError, csv.Error:
                if not end:
                    raise self._foreign() from None
                if last:  # the row that was cut short may be one of its rows
                    del self._spans[last]

    def _csv_records(self, file: IO[bytes]) -> Iterator[dict[str, str]]:
        rows = csv.reader(_whole_lines(file), strict=True)
        self._columns = next(rows)
        if self._columns[: len(FIRST_COLUMNS)] + self._columns[-len(LAST_COLUMNS) :] != FIRST_COLUMNS + LAST_COLUMNS:
            raise self._foreign()
        return (dict(zip(self._columns, row, strict=True)) for row in rows)

    def _foreign(self) -> ServiceError:
        detail = f"{self._path} exists, and is not a table as a run writes it. Delete it, or choose another name."
        return ServiceError("invalid_output", detail)


def _whole_lines(lines: Iterable[bytes]) -> Iterator[str]:
    for line in lines:
        if not line.endswith(b"\n"):
            raise ValueError("The last line is cut short.")
        yield line.decode("utf-8-sig")


def _widened(rows: bytes, width: int) -> bytes:
    """Not through `csv_text`, which would take a negative number, now that it is text, for a formula."""
    text, at = io.StringIO(), -len(LAST_COLUMNS)
    cells = csv.reader(io.StringIO(rows.decode(), newline=""))
    csv.writer(text).writerows([*row[:at], *[""] * (width - len(row)), *row[at:]] for row in cells)
    return text.getvalue().encode()
