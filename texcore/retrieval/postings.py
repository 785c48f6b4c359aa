"""Which documents have which terms, in a few flat arrays: memory follows the facts, however many are distinct."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from texcore.arrays import Array, Mask
from texcore.kernels.compiling import inlined, kernel


class Strings(NamedTuple):
    """Byte strings end to end."""

    data: Array
    edges: Array

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> Self:
        return cls(
            np.frombuffer(bytearray().join(strings), np.uint8), np.cumsum([0, *map(len, strings)], dtype=np.int64)
        )

    def as_list(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:end] for start, end in pairwise(self.edges.tolist())]


@dataclass(frozen=True, eq=False)
class Postings:
    terms: Strings
    """Distinct and sorted."""
    starts: Array
    """Where each term's run of `documents` starts, and where the last ends."""
    documents: Array

    @classmethod
    def of(cls, terms: Sequence[bytes], term_indices: Array, documents: Array) -> Self:
        """From pairs of a document and an index into `terms`, which may repeat or go unused."""
        used = np.flatnonzero(np.bincount(term_indices))
        terms = [terms[index] for index in used.tolist()]
        ranks = {term: rank for rank, term in enumerate(sorted(dict.fromkeys(terms)))}
        ranked = np.array([ranks[term] for term in terms], np.int32)[np.searchsorted(used, term_indices)]
        order = np.argsort(ranked, kind="stable")
        starts = np.searchsorted(ranked[order], np.arange(len(ranks) + 1)).astype(np.int32)
        return cls(Strings.of(list(ranks)), starts, documents[order].astype(np.int32))

    @classmethod
    def joined(cls, parts: Sequence[Self], renumberings: Sequence[Array]) -> Self:
        """Each part's documents take their new numbers, or are dropped where that is negative."""
        terms = [term for part in parts for term in part.terms.as_list()]
        term_indices = np.repeat(np.arange(len(terms)), np.concatenate([np.diff(part.starts) for part in parts]))
        documents = np.concatenate([new[part.documents] for part, new in zip(parts, renumberings, strict=True)])
        return cls.of(terms, term_indices[documents >= 0], documents[documents >= 0])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (*self.terms, self.starts, self.documents))

    def having(self, spans: Strings, negated: bool, documents: Array, among: Mask) -> Mask:
        """Those of `among` whose document has a term in one of the spans, or if `negated` has none.

        Spans are pairs of the first term inside and the first beyond.
        """
        found = np.empty(len(among), bool)
        _mark(*self.terms, self.starts, self.documents, *spans, negated, documents, among, found)
        return found


@inlined
def _rank(data: Array, edges: Array, wanted: Array) -> int:
    """How many of the sorted strings come before `wanted`."""
    low, high = 0, len(edges) - 1
    while low < high:
        middle = (low + high) // 2
        start, length, same = edges[middle], edges[middle + 1] - edges[middle], 0
        while same < length and same < len(wanted) and data[start + same] == wanted[same]:
            same += 1
        if same < len(wanted) and (same == length or data[start + same] < wanted[same]):
            low = middle + 1
        else:
            high = middle
    return low


@kernel("void(u1[::1], i8[::1], i4[::1], i4[::1], u1[::1], i8[::1], b1, i4[::1], b1[::1], b1[::1])")
def _mark(
    data: Array,
    edges: Array,
    starts: Array,
    posted: Array,
    spans: Array,
    span_edges: Array,
    negated: bool,
    documents: Array,
    among: Mask,
    found: Mask,
) -> None:
    marks = np.full(2 * len(documents), negated)  # an entry brings at most two documents
    for span in range(0, len(span_edges) - 1, 2):
        first = _rank(data, edges, spans[span_edges[span] : span_edges[span + 1]])
        beyond = _rank(data, edges, spans[span_edges[span + 1] : span_edges[span + 2]])
        for document in posted[starts[first] : starts[beyond]]:
            marks[np.uintp(document)] = not negated
    for entry in range(len(documents)):
        found[entry] = among[entry] & marks[np.uintp(documents[entry])]
