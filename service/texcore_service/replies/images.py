"""Databases and their images."""

from datetime import datetime
from typing import Any

from pydantic import Field

from texcore_service.replies.base import ClassCount, Extent, Reply, Size


class DatabaseSummary(Reply):
    name: str = Field(examples=["fabrics"])
    image_count: int
    created_at: datetime


class Database(DatabaseSummary):
    classes: list[ClassCount]


class StoredImage(Reply):
    id: str = Field(examples=["linen/a.png"])
    label: str | None
    metadata: dict[str, Any]
    image: Size
    region: Extent
    sha256: str
    """Of the file as it was uploaded."""
    origin: str | None
    """For an image that came in an archive with a mask or annotations: a digest of them together."""
    thumbnail: str
    """The path of a small PNG."""
    created_at: datetime


class Upload(StoredImage):
    warnings: list[str]


class AnnotatedUpload(Reply):
    items: list[StoredImage]
    warnings: list[str]
