"""Segmentations."""

from typing import Annotated

from pydantic import Field

from texcore_service.replies.base import IF_KNOWN, Bbox, Reply, Size


class ClassArea(Reply):
    index: int = Field(examples=[1])
    label: str = Field(examples=["linen"])
    pixels: int = Field(examples=[20480])
    fraction: float | None = Field(None, examples=[0.31])
    """Its share of the labelled pixels."""
    area_m2: Annotated[float | None, IF_KNOWN] = None
    """In square metres, if the pixel size is known."""
    held_out_iou: float | None = Field(None, examples=[0.87])
    """From 0 to 1, as the model's training measured it."""
    colour: str = Field(examples=["#0072b2"])


class Segments(Reply):
    model: str | None = Field(examples=["fabrics@1"])
    """Null when only annotations were given."""
    classes: list[ClassArea]
    labels_png: str
    """A base64 PNG of class indices, the size of the image; 0 is no data."""
    confidence_png: Annotated[str | None, IF_KNOWN] = None
    """With annotations: a base64 grey PNG, from 0 to 255 for certain."""
    png_bbox: Annotated[Bbox | None, IF_KNOWN] = None
    """For an image too large to read whole: the x, y, width and height of the part that the PNGs cover."""
    png_downsample: Annotated[float | None, IF_KNOWN] = None
    """For the whole of such an image: its pixels along a side of each of the PNGs'. The `tiff` format has them all."""
    image: Size
    warnings: list[str]
