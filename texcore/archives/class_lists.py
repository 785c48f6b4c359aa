"""The files that name a data set's classes: a list, YOLO's YAML, CVAT's label map, or a table of values or colours."""

import re

from texcore.archives.cells import number_in
from texcore.archives.tables import DELIMITERS, plain, rows_of

ClassList = list[str] | dict[str, str]
"""From value 0, or by value (`"3"`) or colour (`"#rrggbb"`)."""
CHANNEL = r"[\s\"]*(\d+)(?:\.0+)?[\s\"]*"
LABEL_MAP_LINE = re.compile(rf'"?([^#:"][^:]*):(?:{CHANNEL}[,;\t]{CHANNEL}[,;\t]{CHANNEL})?(?::.*)?')
HEX_COLOUR = re.compile(r"#[0-9a-fA-F]{6}")
TOTALS = ("total", "grandtotal", "sum")
MAX_YAML_CHARACTERS = 1 << 20


def read_class_list(name: str, text: str) -> ClassList | None:
    """None if the file is something else."""
    ending = name.rpartition(".")[2].lower()
    if ending in ("yaml", "yml"):
        return _from_yaml(text)
    if ending in ("csv", "tsv"):
        return max((_from_table(rows_of(text, delimiter)) for delimiter in DELIMITERS), key=len) or None
    lines = [line.strip() for line in text.strip().splitlines()]
    entries = [entry for line in lines if (entry := LABEL_MAP_LINE.fullmatch(line))]
    if any(entry[2] for entry in entries):
        names = {str(value): entry[1] for value, entry in enumerate(entries)}
        return names | {_hex(entry.groups()[1:]): entry[1] for entry in entries if entry[2]}
    return lines or None


def _from_yaml(text: str) -> ClassList | None:
    import yaml

    try:  # the base loader reads every value as text, so a class named `no` or `007` keeps its name
        document = yaml.load(text[:MAX_YAML_CHARACTERS], yaml.BaseLoader)
    except yaml.YAMLError, RecursionError:
        return None
    names = document.get("names") if isinstance(document, dict) else None
    if isinstance(names, list):
        names = dict(enumerate(names))
    if isinstance(names, dict) and all(isinstance(name, str) for name in names.values()):
        return {str(value): name for value, name in names.items()} or None
    return None


def _from_table(rows: list[list[str]]) -> dict[str, str]:
    """Rows of a name with a value, a colour, or both. Titles and the header hold no number, and so drop out."""
    names: dict[str, str] = {}
    order = [0, 1, 2]
    for row in rows:
        initials = [cell[0] for cell in map(str.casefold, row) if cell in ("r", "g", "b", "red", "green", "blue")]
        if sorted(initials) == ["b", "g", "r"]:
            order = [initials.index(initial) for initial in "rgb"]
        values = [number_in(cell.lstrip("0") if re.fullmatch("0+[1-9][0-9]*", cell) else cell) for cell in row]
        numbers = [int(value) for value in values if value is not None and value.is_integer() and 0 <= value < 1e5]
        colours = [cell.lower() for cell in row if HEX_COLOUR.fullmatch(cell)]
        words = [c for c, value in zip(row, values, strict=True) if c and value is None and c.lower() not in colours]
        if row is rows[-1] and words and plain(words[0]) in TOTALS:
            continue
        if len(numbers) in (3, 4):
            colours.append(_hex(tuple(numbers[at - 3] for at in order)))
        keys = [str(numbers[0])] * (len(numbers) in (1, 4)) if numbers else []
        names |= dict.fromkeys(keys + colours, words[0]) if words else {}
    return names


def _hex(channels: tuple[str | int, ...]) -> str:
    return "#" + "".join(f"{int(channel):02x}" for channel in channels)
