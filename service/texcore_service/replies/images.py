"""Databases and their images."""

from datetime import datetime
from typing import Any

from pydantic import AliasChoices, Field

from texcore_service.replies.base import ClassCount, Extent, Reply, Size


class DatabaseSummary(Reply):
    name: str = Field(examples=["fabrics"])
    image_count: int
    created_at: datetime
    revision: int = Field(validation_alias=AliasChoices("revision", "sequence"))
    """Rises with every change to its images."""


class Database(DatabaseSummary):
    classes: list[ClassCount]


class StoredImage(Reply):
    id: str = Field(examples=["linen/a.png"])
    label: str | None
    metadata: dict[str, Any]
    picture: str | None = None
    """The id of the annotated picture that it is a shape of."""
    page: int | None = None
    bands: list[int] | None = None
    image: Size
    region: Extent
    sha256: str
    """Of the file as it was uploaded."""
    origin: str | None
    """For an image that came in an archive with a mask or annotations: a digest of them together."""
    thumbnail: str
    """The path of a small PNG."""
    created_at: datetime


class ImageInfo(Size):
    media_type: str
    page_count: int
    channels: list[str]
    """The names of the bands that are read, or else their numbers. Alpha is not among them."""
    levels: list[tuple[int, int]]
    """The width and height of the picture, and of each smaller copy that its file holds."""
    crs: str | None
    """Its coordinate system on the map."""
    transform: tuple[float, ...] | None
    """(a, b, c, d, e, f): the pixel position (x, y) lies at (a x + b y + c, d x + e y + f) in `crs`."""


class Upload(StoredImage):
    warnings: list[str]


class AnnotatedUpload(Reply):
    items: list[StoredImage]
    warnings: list[str]
