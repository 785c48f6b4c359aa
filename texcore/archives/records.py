"""Giving images the labels, metadata and boxes that tables and JSON files hold for them."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from texcore.archives import tables
from texcore.archives.bundles import Bundle
from texcore.archives.corrections import Corrections
from texcore.archives.members import Member
from texcore.archives.tables import Record, Table
from texcore.errors import InputError


class Records:
    """`in_classes` says that folders already give classes, which only a column that is named as a label overrides."""

    def __init__(
        self, corrections: Corrections, put: Callable[[bytes], Callable[[], bytes]], *, in_classes: bool
    ) -> None:
        self._corrections, self._put, self.in_classes = corrections, put, in_classes
        self.labels: dict[str, str | None] = {}
        """By id."""
        self.unread: dict[str, str] = {}
        """By id, the file that describes an image in a form that is not read."""
        self._columns: dict[str, None] = {}
        self._tables: list[str] = []
        self._several = 0

    def add(self, file: Member, table: Table) -> None:
        column, flags = self._label_source(table)
        self._columns |= dict.fromkeys(table.columns)
        self._tables += [file.name] * (len(table.rows) > 1)
        box = [tables.column_named(table.columns, [edge]) for edge in tables.BOX_COLUMNS]
        if all(box):
            self._add_boxes(file, table, column, box)
            return
        for bundles, record in table.rows:
            labels = tables.marked(record, flags) if flags else _labels(record.get(column or ""))
            metadata = {title: value for title, value in record.items() if title != column and title not in flags}
            for bundle in bundles:
                self._several += len(labels) > 1
                bundle.metadata = bundle.metadata | metadata | ({"labels": labels} if len(labels) > 1 else {})
                if labels:
                    self._label(bundle, labels[0] if len(labels) == 1 else None, file)

    def leave_unlabelled(self, file: Member, bundles: list[Bundle]) -> None:
        self.unread |= dict.fromkeys((bundle.id for bundle in bundles), file.name)

    def check_label_column(self) -> None:
        if (wanted := self._corrections.label_column) and not tables.column_named(self._columns, [wanted]):
            detail = f"No table has the `label_column` {wanted!r}. The columns are: {self._listed_columns or 'none'}."
            raise InputError("invalid_table", detail)

    def warnings(self, *, any_label: bool) -> list[str]:
        found = []
        if self._several:
            found.append(
                f"{self._several:,} image(s) have several classes, so they get no label but metadata `labels`."
            )
        if self.unread and self._corrections.class_level is None and self._corrections.label is None:
            found.append(
                f"{next(iter(self.unread.values()))} was not understood, so the images that it describes get no label. "
                "If their folders are their classes, say which with `class_level`."
            )
        if self._tables and not any_label and self._corrections.label is None:
            found.append(
                f"No column of {self._tables[0]} was taken for the class. "
                f"Name one with `label_column`: {self._listed_columns}."
            )
        return found

    @property
    def _listed_columns(self) -> str:
        return ", ".join(repr(title[:60]) for title in list(self._columns)[:30])

    def _label_source(self, table: Table) -> tuple[str | None, list[str]]:
        """The column of labels, or else a column of 0 and 1 for each class."""
        corrections = self._corrections
        if corrections.label_column:
            return tables.column_named(table.columns, [corrections.label_column]), []
        if corrections.class_level is not None or corrections.label is not None:
            return None, []
        if column := tables.column_named(table.columns, tables.LABEL_COLUMNS):
            numbered = all(str(record.get(column, 0)).isdigit() for _, record in table.rows)
            return None if numbered and self.in_classes else column, []
        if self.in_classes or len(table.rows) < 2:
            return None, []
        if len(table.columns) != 1:
            return None, tables.flag_columns(table)
        (column,) = table.columns
        values = [record.get(column, "") for _, record in table.rows]
        repeats = len(values) < 10 or 2 * len(set(map(str, values))) <= len(values)
        is_label = repeats and all(isinstance(value, str | int) for value in values)
        return column if is_label and tables.plain(column) not in tables.CAPTION_COLUMNS else None, []

    def _label(self, bundle: Bundle, label: str | None, file: Member) -> None:
        if self.labels.setdefault(bundle.id, label) != label:
            bundle.fault = f"It is labelled {self.labels[bundle.id]!r}, and in {file.name} also {label!r}. Keep one."

    def _add_boxes(self, file: Member, table: Table, column: str | None, box: list[str | None]) -> None:
        shapes: dict[str, list[Record]] = defaultdict(list)
        bundles = {bundle.id: bundle for found, _ in table.rows for bundle in found}
        for found, record in table.rows:
            left, top, right, bottom = edges = [record.get(edge or "") for edge in box]
            shape = {
                "label": record.get(column or ""),
                "shape_type": "rectangle",
                "points": [[left, top], [right, bottom]],
            }
            for bundle in found:
                shapes[bundle.id] += [shape] * any(edge is not None for edge in edges)
        for id, found_shapes in shapes.items():
            if found_shapes:
                data = json.dumps({"shapes": found_shapes}).encode()
                bundles[id].attach(replace(file, size=len(data), read=self._put(data)), "annotations")


def _labels(value: Any) -> list[str]:
    values = (one for one in (value if isinstance(value, list) else [value]) if isinstance(one, str | int | float))
    return [label for one in values if (label := " ".join(unicodedata.normalize("NFC", str(one)).split()))]
