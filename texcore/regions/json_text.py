"""JSON from users: bounded before it is parsed, and holding only what can be stored and sent back."""

import json
from typing import Any

import numpy as np
import pydantic_core

from texcore.errors import InputError
from texcore.limits import DEFAULT_LIMITS, Limits

NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{},"'))
DIGITS_AS_ZERO = bytes.maketrans(b"123456789E", b"000000000e")
CHUNK = 1 << 20


def parse_json(data: bytes | str, what: str, limits: Limits = DEFAULT_LIMITS) -> Any:
    """UTF-8, -16 or -32, with or without a byte-order mark. Errors name the document as `what`."""
    limits.check("max_file_bytes", len(data), f"The {what} has {len(data):,} bytes", "Send a smaller file")
    try:
        text = data if isinstance(data, str) else data.decode(json.detect_encoding(data))
        encoded = text.removeprefix("\ufeff").encode()
    except UnicodeError:
        raise InputError("invalid_json", f"The {what} is not Unicode text. Save it as JSON in UTF-8.") from None
    _check_structure(encoded, what, limits)
    try:
        document = pydantic_core.from_json(encoded, allow_inf_nan=False)
        digits = encoded.translate(DIGITS_AS_ZERO, b"+")
        if b"0e000" in digits or b"0" * 200 in digits:  # only such a number can overflow to infinity
            json.dumps(document, allow_nan=False)
    except ValueError as error:
        detail = f"The {what} is not valid JSON: {error}. Check its brackets, quotes and commas; NaN is not allowed."
        raise InputError("invalid_json", detail) from None
    return document


def _check_structure(encoded: bytes, what: str, limits: Limits) -> None:
    marks = encoded.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, NOT_STRUCTURE)
    if len(marks) <= min(limits.max_json_depth, limits.max_json_values):
        return
    depth = values = 0
    quoted = np.False_
    for start in range(0, len(marks), CHUNK):
        chunk = np.frombuffer(marks[start : start + CHUNK], np.uint8)
        in_string = np.logical_xor.accumulate(chunk == ord('"')) ^ quoted
        quoted, bare = in_string[-1], chunk * ~in_string | 32  # which also turns square brackets into curly ones
        opens, closes = bare == ord("{"), bare == ord("}")
        depths = np.cumsum(opens.view(np.int8) - closes.view(np.int8), dtype=np.int32)
        values += int(np.count_nonzero(opens) + np.count_nonzero(bare == ord(",")))
        limits.check("max_json_depth", depth + int(depths.max()), f"The {what} is nested too deeply", "Flatten it")
        limits.check("max_json_values", values, f"The {what} holds too many JSON values", "Split or simplify it")
        depth += int(depths[-1])
    points = marks.count(b"[,]") + marks.count(b"[,,]")  # building millions of lists would itself take seconds
    limits.check("max_vertices", points, f"The {what} has {points:,} vertices", "Simplify it or send a mask image")
