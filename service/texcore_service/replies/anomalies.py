"""Anomalies found in an image."""

from pydantic import Field

from texcore_service.replies.base import Bbox, Reply, Size


class Defect(Reply):
    bbox: Bbox = Field(examples=[[210, 96, 34, 12]])
    """x, y, width, height"""
    area: int = Field(examples=[288])
    """In pixels."""
    score: float = Field(examples=[0.74])
    """The map's highest value in it."""


class Anomalies(Reply):
    model: str = Field(examples=["leather@1"])
    score: float = Field(examples=[0.68])
    """From 0 to 1; higher is less usual."""
    threshold: float = Field(examples=[0.55])
    anomalous: bool
    """Whether the score is over the threshold."""
    false_alarm_rate: float = Field(examples=[0.02])
    defects: list[Defect]
    """Highest score first, and at most 100. Empty unless `anomalous`."""
    map_png: str | None
    """A base64 16-bit grey PNG of the image's size, with 65,535 for 1, and 0 outside the region."""
    map_threshold: float = Field(examples=[0.55])
    """The defects are where the map is over this."""
    image: Size
    warnings: list[str]
