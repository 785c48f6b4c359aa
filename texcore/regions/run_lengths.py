"""COCO run lengths: down each column in turn, starting with a run that is outside.

In the text form a number takes five bits a character, lowest first, offset by 48. Bit 5 says that more follow, and
bit 4 of the last character is the sign. From the fourth number on, each is its difference from the one two before.
"""

import numpy as np

from texcore.arrays import Array
from texcore.errors import InputError
from texcore.images.selection import Selection
from texcore.regions.canvas import Canvas
from texcore.regions.values import invalid, numbers

MAX_DIGITS = 7


def to_text(counts: Array) -> str:
    values = counts.astype(np.int64)
    values[3:] -= counts[1:-2]
    codes = np.zeros((len(values), MAX_DIGITS), np.uint8)
    going = np.ones(len(values), bool)
    for place in range(MAX_DIGITS):
        bits, values = values & 31, values >> 5
        more = values != -(bits >> 4)
        codes[:, place] = (bits + 32 * more + 48) * going
        going &= more
    return codes[codes > 0].tobytes().decode()


def read_counts(counts: object, canvas: Canvas) -> Array:
    """Either form, checked against the image."""
    if isinstance(counts, str):
        runs = _from_text(counts, canvas)
    elif isinstance(counts, list):
        canvas.spend_vertices(len(counts))
        runs = numbers(counts, "`counts`")
    else:
        raise invalid("`counts` must be a list of run lengths, or COCO's text form of one")
    if (runs < 0).any() or (runs % 1).any():
        raise invalid("run lengths must be whole numbers, none below zero")
    if (total := int(runs.sum(dtype=float))) != canvas.width * canvas.height:
        raise InputError(
            "region_size",
            f"The region's run lengths add up to {total:,} pixels, but the {canvas.width} × {canvas.height} image has "
            f"{canvas.width * canvas.height:,}. Send the run lengths made for this image.",
        )
    return runs.astype(np.int64)


def paint(runs: Array, canvas: Canvas) -> Selection | None:
    """Only the box that the runs touch is ever allocated."""
    edges = np.cumsum(runs)[: len(runs) // 2 * 2].reshape(-1, 2)
    edges = edges[edges[:, 0] < edges[:, 1]]
    if not len(edges):
        return None
    (first_columns, first_rows), (last_columns, last_rows) = (
        np.divmod(places, canvas.height) for places in (edges[:, 0], edges[:, 1] - 1)
    )
    wraps = (first_columns != last_columns).any()
    left, top = int(first_columns[0]), 0 if wraps else int(first_rows.min())
    width, height = int(last_columns[-1]) + 1 - left, (canvas.height if wraps else int(last_rows.max()) + 1) - top
    canvas.spend_pixels(width * height)
    starts = (first_columns - left) * height + first_rows - top
    places = np.column_stack([starts, starts + edges[:, 1] - edges[:, 0]]).ravel()
    lengths = np.diff(places, prepend=0, append=width * height)
    return Selection.around(np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(width, height).T, left, top)


def _from_text(text: str, canvas: Canvas) -> Array:
    codes = np.frombuffer(text.encode(errors="replace"), np.uint8) - np.uint8(48)
    canvas.spend_vertices(int(np.count_nonzero(codes < 32)))
    ends = np.flatnonzero(codes < 32)
    lengths = np.diff(ends, prepend=-1)
    if not (len(ends) and text.isascii()) or codes.max() > 63 or codes[-1] > 31 or lengths.max() > MAX_DIGITS:
        raise invalid("`counts` is not COCO's text form of run lengths")
    starts = ends + 1 - lengths
    shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, lengths))
    values: Array = np.add.reduceat((codes & 31).astype(np.int64) << shifts, starts)
    values -= (codes[ends] >> 4).astype(np.int64) << 5 * lengths
    values[1::2], values[2::2] = np.cumsum(values[1::2]), np.cumsum(values[2::2])
    return values
