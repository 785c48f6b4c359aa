"""The parts that replies of every subject share."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Bbox = tuple[int, int, int, int]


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


class Extent(Reply):
    pixels: int = Field(examples=[1264])
    bbox: Bbox = Field(examples=[[10, 12, 41, 40]])
    """x, y, width, height"""
