"""Classes, matches and descriptors of regions."""

from typing import Any

from pydantic import Field

from texcore_service.replies.base import Bbox, Extent, Problem, Reply, Size


class ClassProbability(Reply):
    label: str = Field(examples=["linen"])
    probability: float = Field(examples=[0.97])


class Match(Reply):
    id: str = Field(examples=["linen/a.png"])
    label: str | None
    score: float = Field(examples=[0.91])
    """Higher is nearer."""
    metadata: dict[str, Any]
    """Those of its keys that the request asked for: by default, all."""
    bbox: Bbox
    """Where in the reference's image its best tile lies."""
    thumbnail: str


class RegionAnswer(Reply):
    label: str | None
    """Null when the region is flat or unlike every class, or the model has no classes."""
    classes: list[ClassProbability]
    matches: list[Match]
    region: Extent
    warnings: list[str]


class Classification(RegionAnswer):
    model: str = Field(examples=["fabrics@1"])
    image: Size


class RegionOutcome(Reply):
    key: str
    """The region's place in `regions`, or its key in `annotations`."""
    status: int
    """200 with an `answer`, or 4xx with an `error`."""
    answer: RegionAnswer | None = None
    error: Problem | None = None


class Classifications(Reply):
    model: str
    image: Size
    results: list[RegionOutcome]


class SearchResults(Reply):
    model: str = Field(examples=["fabrics@1"])
    matches: list[Match]
    next_cursor: str | None
    """Send as `cursor`, with the same request, for the next page; null on the last."""
    warnings: list[str]


class Description(Reply):
    model: str
    metric: str = Field(examples=["cosine"])
    vector: list[float]
    region: Extent
    image: Size
    warnings: list[str]


class Vector(Reply):
    """One line of an export: one tile of one reference. A reference's first line is the whole of it."""

    id: str
    label: str | None
    metadata: dict[str, Any]
    bbox: Bbox
    vector: list[float]
