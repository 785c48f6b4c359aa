"""Filters on labels and metadata.

Each fact about a reference is a term: bytes that hold a field, a type and a value, and sort as the values do. So every
condition, whether equality, a choice or a range, is a few spans of terms.
"""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from texcore.errors import InputError, LimitError
from texcore.retrieval.postings import Strings

MAX_KEYS = 64
MAX_VALUES = 10_000

_LABEL = b"L"
_NUMBER, _TEXT = b"n", b"t"
_AFTER = b"\0"
"""Appended to a term, this gives the very next one."""
_AFTER_ALL = b"\xff" * 9
_BOUNDS = ("gte", "gt", "lte", "lt")


class Condition(NamedTuple):
    spans: Strings
    """Rising pairs: the first term inside, and the first beyond."""
    on_label: bool
    negated: bool
    """It holds if no term is in a span, instead of if one is."""


@dataclass(frozen=True, eq=False)
class Filter:
    conditions: tuple[Condition, ...]
    """All must hold."""

    @classmethod
    def parse(cls, value: object) -> Self:
        """From JSON such as `{"label": ["oak", "ash"], "site": "b", "taken": {"gte": "2024-05"}}`."""
        if not isinstance(value, Mapping):
            raise InputError("invalid_filter", 'A filter is a JSON object, such as {"site": "b"}.')
        if len(value) > MAX_KEYS:
            raise LimitError("filter_too_large", f"The filter has {len(value)} keys; the limit is {MAX_KEYS}.")
        return cls(tuple(condition for key, wanted in value.items() for condition in _conditions(key, wanted)))


def label_term(label: str | None) -> bytes:
    return _LABEL + _encoded(label)


def metadata_terms(metadata: Mapping[str, object]) -> list[bytes]:
    """Each item of a list is one; nested objects and lists give none."""
    return [
        _field(key) + encoded for key, value in metadata.items() for encoded in map(_encoded, _listed(value)) if encoded
    ]


def _listed(value: object) -> Sequence[object]:
    return value if isinstance(value, list | tuple) else (value,)


def _conditions(key: str, wanted: object) -> list[Condition]:
    field = _LABEL if key == "label" else _field("label" if key == "metadata.label" else key)
    operators = wanted if isinstance(wanted, Mapping) else {"in": _listed(wanted)}
    if not operators or operators.keys() - {"in", "ne", *_BOUNDS}:
        raise _invalid(key, f"its operators must be among in, ne, {', '.join(_BOUNDS)}")
    conditions = []
    if "in" in operators:
        conditions.append((_one_of(key, field, operators["in"]), False))
    if "ne" in operators:
        conditions.append((_one_of(key, field, _listed(operators["ne"])), True))
    if bounds := {name: operators[name] for name in _BOUNDS if name in operators}:
        conditions.append((_range(key, field, bounds), False))
    return [Condition(Strings.of(spans), field == _LABEL, negated) for spans, negated in conditions]


def _one_of(key: str, field: bytes, values: object) -> list[bytes]:
    if not isinstance(values, list | tuple):
        raise _invalid(key, "`in` takes a list")
    if len(values) > MAX_VALUES:
        raise LimitError("filter_too_large", f"The filter lists {len(values)} values; the limit is {MAX_VALUES}.")
    choices = {_encoded(value) for value in values}
    if b"" in choices:
        raise _invalid(key, "a value must be text, a finite number, true, false or null")
    return [term for choice in sorted(choices) for term in (field + choice, field + choice + _AFTER)]


def _range(key: str, field: bytes, bounds: Mapping[str, object]) -> list[bytes]:
    encoded = {name: _encoded(bound) for name, bound in bounds.items()}
    kinds = {bound[:1] for bound in encoded.values()}
    if kinds not in ({_NUMBER}, {_TEXT}):
        raise _invalid(key, "the bounds of a range must be all finite numbers or all text")
    first = kinds.pop()
    beyond = first + _AFTER_ALL
    for name, bound in encoded.items():
        edge = bound + _AFTER if name in ("gt", "lte") else bound
        first, beyond = (max(first, edge), beyond) if name in ("gt", "gte") else (first, min(beyond, edge))
    return [field + first, field + beyond] if first < beyond else []


def _invalid(key: str, fault: str) -> InputError:
    return InputError("invalid_filter", f"The filter on {key[:80]!r} is not valid: {fault}.")


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _field(key: str) -> bytes:
    return b"M" + _utf8(key) + b"\xff"  # a byte that UTF-8 never uses


def _encoded(value: object) -> bytes:
    """A JSON scalar's type and value, or nothing for anything else."""
    if isinstance(value, str):
        return _TEXT + _utf8(value)
    if value is None or isinstance(value, bool):
        return {None: b"0", False: b"F", True: b"T"}[value]
    if not isinstance(value, int | float) or not abs(value) < math.ldexp(1, 1023):
        return b""
    nearest = float(value) + 0.0
    bits = int.from_bytes(struct.pack(">d", nearest))
    ordered = bits ^ (2**64 - 1 if nearest < 0 else 2**63)
    # What rounding lost follows, so that integers beyond 2⁵³, such as ids, stay apart.
    lost = value - int(nearest) if isinstance(value, int) else 0
    size = max(0, math.frexp(nearest)[1] - 45) // 8
    return _NUMBER + ordered.to_bytes(8) + (lost + (1 << 8 * size) // 2).to_bytes(size)
