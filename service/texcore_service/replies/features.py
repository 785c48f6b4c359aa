"""Named features of regions."""

from pydantic import Field

from texcore_service.replies.base import Extent, Problem, Reply, Size


class FeatureRow(Reply):
    key: str
    """The region's place in `regions` or its key in `annotations`, and `0` for a lone region."""
    label: str | None
    """From `annotations`."""
    status: int
    """200 with `values`, or 4xx with an `error`."""
    region: Extent | None = None
    values: list[float | None] | None = None
    """One for each column; null where a feature is undefined."""
    warnings: list[str] = Field(default_factory=list)
    error: Problem | None = None


class FeatureTable(Reply):
    image: Size
    columns: list[str]
    rows: list[FeatureRow]
