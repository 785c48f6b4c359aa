"""The fields by which a request names an image and a region, the same on every route."""

import io
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, WithJsonSchema, model_validator

from texcore.errors import InputError
from texcore.region import MAX_CHANNELS
from texcore.regions import Annotation, Selection, read_annotations, read_mask
from texcore_service.api.fields import AS_JSON, Body, File, ModelName, Name, SentFile
from texcore_service.pictures import Layer, Picture
from texcore_service.settings import Settings
from texcore_service.store import Store, databases, images, versions
from texcore_service.store.sql import Row

Index = Annotated[int, Field(ge=0, le=1_000_000)]
MAX_BYTES_IN_MEMORY = 32 << 20
"""A larger upload is read from its spool, since it may be a slide."""
PixelSize = Annotated[float, Field(ge=1e-12, le=1e7)]
RegionJson = Annotated[
    Any,
    WithJsonSchema(
        {
            "anyOf": [
                {"type": "array", "items": {"type": "array", "items": {"type": "number"}}},
                {"type": "object", "additionalProperties": True},
                {"type": "array", "items": {}},
            ]
        }
    ),
]
"""Checked as it is read, by `texcore.regions`."""


class LayerFields(Body):
    page: Index | None = None
    """Which page of a stack to read, from 0."""
    bands: Annotated[list[Index] | None, AS_JSON, Field(min_length=1, max_length=MAX_CHANNELS)] = None
    """Which bands to read, from 0. One is grey and three are RGB. By default, all."""
    level: Index | None = None
    """Which level of a pyramid to read, from 0. Coordinates are then that level's pixels."""
    pixel_size: PixelSize | None = None
    """The side of a pixel of level 0 in metres, in place of what the file states."""

    def layer_over(self, stored: Layer) -> Layer:
        sent = {"plane": self.page, "bands": self.bands, "level": self.level, "pixel_size": self.pixel_size}
        return {**stored, **{name: value for name, value in sent.items() if value is not None}}

    def picture_of(self, image: SentFile, settings: Settings) -> Picture:
        large = image.file.seek(0, io.SEEK_END) > MAX_BYTES_IN_MEMORY
        return Picture(image.file if large else image.read("image", settings), self.layer_over({}), settings)


class RegionFields(Body):
    region: Annotated[RegionJson, AS_JSON, Field(examples=[[[20, 20], [90, 30], [80, 95], [25, 80]]])] = None
    """Points, `{"bbox": [x, y, w, h]}`, GeoJSON, COCO or LabelMe. With no region or mask, the whole image."""
    mask: File | None = None
    """An image of the same size."""
    select: str | None = Field(None, max_length=1000)
    """Narrows a region or mask that has several shapes or labels."""

    @model_validator(mode="after")
    def _one_region(self) -> Self:
        if self.region is not None and self.mask is not None:
            raise ValueError("send a region or a mask, not both")
        if self.select is not None and self.region is None and self.mask is None:
            raise ValueError("select needs a region or a mask to select from")
        return self

    def selection_in(self, picture: Picture, name: str | None, settings: Settings) -> Selection | None:
        """What the request selects, or else what the picture came with."""
        width, height = picture.image.width, picture.image.height
        if self.mask is not None:
            return read_mask(self.mask.read("mask", settings), width, height, select=self.select, limits=settings)
        if self.region is not None:
            return picture.select(self.region, select=self.select, image_name=name)
        return picture.selection


class AnnotationFields(Body):
    class_names: Annotated[list[str] | None, AS_JSON, Field(max_length=65536)] = None
    """The labels of an indexed mask's values, or YOLO's classes, 0, 1, 2…"""

    def annotations_in(
        self, file: SentFile, picture: Picture, name: str | None, settings: Settings
    ) -> list[Annotation]:
        data, image = file.read("annotations", settings, "max_json_bytes"), picture.image
        return read_annotations(
            data, image.width, image.height, image_name=name, class_names=self.class_names, image=image, limits=settings
        )


class ImageFields(LayerFields):
    FIXED_WHEN_STORED: ClassVar[tuple[str, ...]] = ("page", "bands")

    image: File | None = None
    image_id: str | None = None
    """Instead of `image`: a stored reference. Its own region applies unless another is given."""
    database: Name | None = None
    """Where `image_id` is, if not in the model's database."""

    @model_validator(mode="after")
    def _one_image(self) -> Self:
        if (self.image is None) == (self.image_id is None):
            raise ValueError("send either an image or an image_id")
        if self.image_id is None and self.database is not None:
            raise ValueError("database only goes with image_id")
        if self.image_id is not None and any(getattr(self, name) is not None for name in self.FIXED_WHEN_STORED):
            raise ValueError("a stored image keeps the page and bands that it was uploaded with")
        return self

    @property
    def image_name(self) -> str | None:
        return self.image.name if self.image else self.image_id

    def picture(self, store: Store, database_key: int | None = None) -> Picture:
        """`image_id` is in `database`, or else in the database of that key."""
        if self.image is not None:
            return self.picture_of(self.image, store.settings)
        picture = self.stored(store, database_key)
        if picture.selection and self.level not in (None, picture.layer.get("level", 0)):
            raise InputError("invalid_request", "A reference with a region keeps the level that it was uploaded with.")
        return replace(picture, layer=self.layer_over(picture.layer))

    def stored(self, store: Store, database_key: int | None = None, *, keep: bool = False) -> Picture:
        with store.read() as connection:
            key = databases.get(connection, self.database).key if self.database else database_key
            if key is None:
                raise InputError("invalid_request", "With no model's database to look in, image_id needs a `database`.")
            return images.picture_of(store, images.get(connection, key, self.image_id or ""), keep=keep)


class QueryFields(ImageFields):
    model: ModelName
    """`name` for the newest version, or `name@3`."""

    def open(self, store: Store) -> tuple[Row, Picture]:
        """The model's version, and the picture."""
        with store.read() as connection:
            version = versions.get(connection, self.model)
        return version, self.picture(store, version.database_key)


class RegionQuery(RegionFields, QueryFields):
    def open(self, store: Store) -> tuple[Row, Picture]:
        version, picture = super().open(store)
        picture.narrow(self.selection_in(picture, self.image_name, store.settings))
        return version, picture
