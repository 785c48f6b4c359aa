"""A quick query about many images in one request, which costs less than a request for each."""

import io
from collections.abc import Callable
from typing import Annotated, Any, Self

from fastapi import APIRouter, Request, Response
from pydantic import Field, ValidationError, model_validator
from pydantic.json_schema import SkipJsonSchema

from texcore.errors import InputError
from texcore.kernels.threads import spread
from texcore_service.api.bodies import with_body
from texcore_service.api.context import context_of
from texcore_service.api.features import FeatureRequest, feature_table
from texcore_service.api.fields import AS_JSON, FORM, JSON, File, SentFile
from texcore_service.api.inputs import ImageFields, RegionQuery
from texcore_service.api.openapi import documented
from texcore_service.api.problems import invalid_request
from texcore_service.api.queries import OneRegion, as_json, description
from texcore_service.errors import problem_of
from texcore_service.pictures import Picture
from texcore_service.replies import Classification, Description
from texcore_service.replies.batches import Batch, Outcome
from texcore_service.replies.features import FeatureTable
from texcore_service.search import Search
from texcore_service.store import Store, versions
from texcore_service.store.sql import Row

router = APIRouter(prefix="/batches", tags=["queries"])

MAX_IMAGES = 32


class ManyImages(ImageFields):
    """In place of a query's one image. Its other fields apply to each."""

    image: SkipJsonSchema[None] = None
    image_id: SkipJsonSchema[None] = None
    images: list[File] = Field(default_factory=list, max_length=MAX_IMAGES)
    """In a form, repeat the field."""
    image_ids: Annotated[list[str], AS_JSON, Field(default_factory=list, max_length=MAX_IMAGES)]
    """Instead of `images`: stored references."""

    @model_validator(mode="after")
    def _one_image(self) -> Self:
        if bool(self.images) == bool(self.image_ids):
            raise ValueError("send either images or image_ids")
        return self

    def outcomes[B: ImageFields, T](self, store: Store, query: type[B], answer: Callable[[B], T]) -> list[Outcome[T]]:
        """Each image's own `query`, answered on the thread pool. A shared file is read once."""
        shared = {name: getattr(self, name) for name in self.model_fields_set - {"images", "image_ids"}}
        files = {name: file.read(name, store.settings) for name, file in shared.items() if isinstance(file, SentFile)}

        def one(**image: Any) -> B:
            try:
                return query(**shared | image | {name: SentFile(io.BytesIO(data)) for name, data in files.items()})
            except ValidationError as error:
                raise invalid_request(error.errors(include_input=False)) from None

        def outcome(body: B) -> Outcome[T]:
            try:
                return Outcome(answer=answer(body))
            except InputError as error:
                return Outcome(error=problem_of(error))

        return spread(outcome, [one(image=file) for file in self.images] + [one(image_id=id) for id in self.image_ids])


class ClassifyBatch(ManyImages, OneRegion):
    top_k: int = Field(5, ge=1, le=100)
    """How many classes, and how many matches, per image."""


class DescribeBatch(ManyImages, RegionQuery):
    pass


class FeatureBatch(ManyImages, FeatureRequest):
    @model_validator(mode="after")
    def _lists_go_alone(self) -> Self:
        if self.is_listed and len(self.images or self.image_ids) > 1:
            raise ValueError("regions and annotations go with one image")
        return self


@router.post("/classify", response_model=Batch[Classification], openapi_extra=documented(ClassifyBatch, FORM, JSON))
async def classify_images(request: Request) -> Response:
    """`/classify-region` for up to 32 images."""
    runtime = context_of(request).runtime

    def classify(batch: ClassifyBatch) -> Response:
        version = _version(runtime.store, batch.model)

        def answer(body: OneRegion) -> Classification:
            picture = _selected(runtime.store, version, body)
            found = Search(runtime, version, body.wanted(picture)).answer(picture.region(), picture.warnings)
            return Classification(**dict(found), model=versions.title(version), image=picture.size)

        return as_json(Batch(results=batch.outcomes(runtime.store, OneRegion, answer)))

    return await with_body(request, ClassifyBatch, classify)


@router.post("/describe", response_model=Batch[Description], openapi_extra=documented(DescribeBatch, FORM, JSON))
async def describe_images(request: Request) -> Response:
    """`/describe` for up to 32 images."""
    runtime = context_of(request).runtime

    def describe(batch: DescribeBatch) -> Response:
        version = _version(runtime.store, batch.model)

        def answer(body: RegionQuery) -> Description:
            return description(runtime, version, _selected(runtime.store, version, body))

        return as_json(Batch(results=batch.outcomes(runtime.store, RegionQuery, answer)))

    return await with_body(request, DescribeBatch, describe)


@router.post("/features", response_model=Batch[FeatureTable], openapi_extra=documented(FeatureBatch, FORM, JSON))
async def measure_images(request: Request) -> Response:
    """`/features` for up to 32 images."""
    store = context_of(request).store

    def answer(body: FeatureRequest) -> FeatureTable:
        return feature_table(body, body.picture(store), store.settings)

    def measure(batch: FeatureBatch) -> Response:
        return as_json(Batch(results=batch.outcomes(store, FeatureRequest, answer)))

    return await with_body(request, FeatureBatch, measure)


def _version(store: Store, model: str) -> Row:
    with store.read() as connection:
        return versions.get(connection, model)


def _selected(store: Store, version: Row, body: RegionQuery) -> Picture:
    picture = body.picture(store, version.database_key)
    picture.selection = body.selection_in(picture, body.image_name, store.settings)
    return picture
