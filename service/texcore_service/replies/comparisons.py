"""Comparisons of methods. Scores are in per cent."""

from typing import Any, Literal

from texcore_service.replies.base import Reply


class ProtocolInfo(Reply):
    name: str
    params: dict[str, Any]
    """JSON Schema"""


class Setting(Reply):
    method: str
    params: dict[str, Any]
    """Those that the request named."""


class Recommendation(Setting):
    least_radius: float | None
    """The smallest radius tried from which up the setting is right 90% of the time."""
    summary: str


class RadiusAccuracy(Reply):
    radius: float
    accuracy: float


class FoldsRadiusAccuracy(RadiusAccuracy):
    missing_classes: list[int] | None = None
    """Indices of the classes whose images are too small for the radius."""


class CrossValidationRow(Setting):
    accuracy: float
    by_radius: list[FoldsRadiusAccuracy]
    whole_accuracy: float
    trials: int
    refused: int
    training_seconds: float
    query_milliseconds: float
    confusion: list[list[int | None]]
    """Triples of the true class, the answer or null for a refusal, and a count. Classes are indices."""


class IrregularRegionsRow(Setting):
    experiment: int
    boundary_score: float
    accuracy: float
    refused: int
    by_radius: list[RadiusAccuracy] | None = None
    """Absent in experiment 5, as are the next two."""
    by_harmonics: list[float] | None = None
    boundaries: list[list[int]] | None = None
    """For each class and number of harmonics, how many of `radii` are recognisable."""


class MosaicsRow(Setting):
    pixel_error: float
    by_mosaic: list[float]


class Comparison(Reply):
    params: dict[str, Any]
    """The protocol's, with their defaults."""
    seed: int
    classes: list[str]
    recommendation: Recommendation
    notes: list[str]


class CrossValidationResult(Comparison):
    protocol: Literal["cross-validation"]
    rows: list[CrossValidationRow]
    folds: int


class IrregularRegionsResult(Comparison):
    protocol: Literal["irregular-regions"]
    rows: list[IrregularRegionsRow]
    side: int
    radii: list[float]


class MosaicsResult(Comparison):
    protocol: Literal["mosaics"]
    rows: list[MosaicsRow]
    side: int
