"""The parts that replies of every subject share."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

Bbox = tuple[int, int, int, int]
IF_KNOWN = Field(exclude_if=lambda value: value is None)


class Reply(BaseModel):
    model_config = ConfigDict(
        from_attributes=True,
        defer_build=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


class Problem(Reply):
    """An RFC 9457 problem."""

    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    code: str = Field(examples=["model_not_found"])
    """Stable: programs may rely on it."""
    detail: str
    """The cause and the remedy."""


class Page[T](Reply):
    items: list[T]
    next_cursor: str | None
    """Send as `cursor` for the next page; null on the last."""


class Health(Reply):
    status: Literal["ok"] = "ok"


class ClassCount(Reply):
    label: str = Field(examples=["linen"])
    image_count: int


class Size(Reply):
    """Of the image as displayed."""

    width: int = Field(examples=[640])
    height: int = Field(examples=[480])
    pixel_size: Annotated[float | None, IF_KNOWN] = None
    """The side of a pixel in metres, if it is known."""


class Extent(Reply):
    pixels: int = Field(examples=[1264])
    bbox: Bbox = Field(examples=[[10, 12, 41, 40]])
    """x, y, width, height"""
    area_m2: Annotated[float | None, IF_KNOWN] = None
    """In square metres, if the pixel size is known."""
    size_m: Annotated[tuple[float, float] | None, IF_KNOWN] = None
    """The width and height of `bbox` in metres, if the pixel size is known."""

    @classmethod
    def of(cls, pixels: int, bbox: Bbox, pixel_size: float | None) -> Self:
        if pixel_size is None:
            return cls(pixels=pixels, bbox=bbox)
        size = bbox[2] * pixel_size, bbox[3] * pixel_size
        return cls(pixels=pixels, bbox=bbox, area_m2=pixels * pixel_size**2, size_m=size)
