"""The checks of JSON values that the annotation formats share."""

import itertools
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from texcore.arrays import Array
from texcore.errors import InputError
from texcore.regions.canvas import Canvas

CONTROLS = re.compile(r"[\0-\x1f\x7f]+")
MAX_COORDINATE = 1e9


def invalid(fault: str) -> InputError:
    return InputError("invalid_region", f"The region cannot be read: {fault}.")


def expect[T](value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise invalid(f"{what} must be {'a list' if kind is list else 'an object' if kind is dict else 'text'}")
    return value


def text_of(value: object) -> str | None:
    """A label or id, which tools write as text or as a number."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return unicodedata.normalize("NFC", CONTROLS.sub(" ", text)).strip() or None


def listed(names: Iterable[str], most: int = 20) -> str:
    """Names for a message."""
    distinct = list(dict.fromkeys(names))
    shown = ", ".join(repr(name[:60]) for name in distinct[:most])
    return shown + (f" and {len(distinct) - most} more" if len(distinct) > most else "")


def numbers(values: Iterable[Any], what: str) -> Array:
    try:
        found = np.fromiter(values, float)  # which also takes numbers that a tool has written as text
    except TypeError, ValueError, OverflowError:
        raise invalid(f"{what} must hold only numbers") from None
    if not (np.abs(found) <= MAX_COORDINATE).all():
        raise invalid(f"{what} must hold only numbers of pixels, none beyond ±{MAX_COORDINATE:,.0f}")
    return found


def vertices(points: object, canvas: Canvas, what: str) -> Array:
    """(n, 2) from [[x, y], …]. A third or fourth coordinate, as GeoJSON allows, is dropped."""
    rows = expect(points, list, what)
    canvas.spend_vertices(max(len(rows), 3))
    if not set(map(type, rows)) <= {list, tuple} or not (lengths := set(map(len, rows))) <= {2, 3, 4}:
        raise invalid(f"{what} must be a list of points, each [x, y]")
    pairs = rows if lengths == {2} else (row[:2] for row in rows)
    return numbers(itertools.chain.from_iterable(pairs), what).reshape(-1, 2)
