"""Segmentations."""

from pydantic import Field

from texcore_service.replies.base import Reply, Size


class ClassArea(Reply):
    index: int = Field(examples=[1])
    label: str = Field(examples=["linen"])
    pixels: int = Field(examples=[20480])
    colour: str = Field(examples=["#0072b2"])


class Segments(Reply):
    model: str = Field(examples=["fabrics@1"])
    classes: list[ClassArea]
    labels_png: str
    """A base64 PNG of class indices, the size of the image; 0 is no data."""
    image: Size
    warnings: list[str]
