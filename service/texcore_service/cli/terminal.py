"""What the commands show. Results go to stdout; progress and warnings go to stderr."""

import json
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from texcore.archives.names import Skipped

MAX_LISTED = 30
NUMBER = re.compile(r"-?[0-9.]*(e[-+][0-9]+|%)?")
UNSAFE_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")
REORDERING = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")


def plain(text: object) -> str:
    """With the characters that would command a terminal written out as escapes."""
    return "".join(
        ascii(character)[1:-1]
        if unicodedata.category(character) in UNSAFE_CATEGORIES or unicodedata.bidirectional(character) in REORDERING
        else character
        for character in str(text)
    )


def say(text: str = "") -> None:
    print(plain(text))


def warn(text: str) -> None:
    print(f"texcore: {plain(text)}", file=sys.stderr)


def warn_all(warnings: Iterable[str]) -> None:
    for warning in warnings:
        warn(warning)


def warn_of_files(verb: str, files: Sequence[Skipped]) -> None:
    warn_all(f"{verb} {file.name}: {file.reason}" for file in files[:MAX_LISTED])
    if len(files) > MAX_LISTED:
        warn(f"{verb} {len(files) - MAX_LISTED:,} more; --json lists them.")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One line a row, never cut short, so that ids can be copied and searched for. Numbers align right."""
    cells = [[_cell(value) for value in row] for row in rows]
    if not cells:
        return
    columns = list(zip(map(plain, headings), *cells, strict=True))
    widths = [max(map(_width, column)) for column in columns]
    numeric = [all(map(NUMBER.fullmatch, column[1:])) for column in columns]
    for line in zip(*columns, strict=True):
        padded = (
            " " * (width - _width(cell)) + cell if right else cell + " " * (width - _width(cell))
            for cell, width, right in zip(line, widths, numeric, strict=True)
        )
        print("  ".join(padded).rstrip())


def section(headings: Sequence[str], rows: Sequence[Sequence[object]], limit: int | None = None) -> None:
    """A table under an empty line, if it has rows."""
    if rows:
        say()
        table(headings, rows[:limit])
    if limit and len(rows) > limit:
        say(f"and {len(rows) - limit:,} more; --json lists them")


def _cell(value: object) -> str:
    if isinstance(value, dict):
        value = " ".join(f"{name}={json.dumps(setting, ensure_ascii=False)}" for name, setting in value.items()) or None
    return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else plain(value)


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives `show(what, share)`, which draws only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda what, share: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1, visible=False)
        yield lambda what, share: bar.update(task, description=plain(what), completed=share, visible=True)
