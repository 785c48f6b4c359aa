"""Classifying and describing regions."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Self

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, model_validator

from texcore.errors import InputError
from texcore.kernels.threads import spread
from texcore.regions import Selection, read_region
from texcore.retrieval.filters import Filter
from texcore_service.api.bodies import with_body
from texcore_service.api.context import context_of
from texcore_service.api.fields import AS_JSON, FORM, JSON, Body, File
from texcore_service.api.inputs import AnnotationFields, QueryFields, RegionQuery
from texcore_service.api.openapi import documented
from texcore_service.errors import problem_of
from texcore_service.pictures import Picture, extent
from texcore_service.replies import Classification, Classifications, Description, RegionOutcome
from texcore_service.search import Search, Wanted
from texcore_service.settings import Settings
from texcore_service.store import versions

router = APIRouter(tags=["queries"])


class SearchParams(Body):
    min_score: float | None = None
    """Leave out matches that score lower."""


class SearchFields(Body):
    top_k: int = Field(5, ge=1, le=1000)
    """How many classes, and how many matches."""
    filter: Annotated[dict[str, Any] | None, AS_JSON, Field(examples=[{"label": ["denim", "brick"]}])] = None
    """Conditions on `label` and metadata: a value, a list of values, or `gte`, `gt`, `lte` and `lt`."""
    params: Annotated[SearchParams | None, AS_JSON] = None

    def wanted(self, picture: Picture) -> Wanted:
        where = Filter.parse(self.filter) if self.filter else None
        return Wanted(self.top_k, where, self.params.min_score if self.params else None, picture.image_key)


class OneRegion(SearchFields, RegionQuery):
    pass


class ManyRegions(SearchFields, AnnotationFields, QueryFields):
    regions: Annotated[list[Any] | None, AS_JSON] = None
    """Each in any form that `region` takes."""
    annotations: File | None = None
    """Instead of `regions`: a LabelMe, GeoJSON or COCO file, or an indexed mask."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.regions is None) == (self.annotations is None):
            raise ValueError("send either regions or annotations")
        return self

    def selectors(self, picture: Picture, settings: Settings) -> dict[str, Callable[[], Selection]]:
        if self.annotations:
            found = self.annotations_in(self.annotations, picture, self.image_name, settings)
            return {annotation.key: partial(getattr, annotation, "selection") for annotation in found}
        read = partial(read_region, width=picture.image.width, height=picture.image.height, limits=settings)
        return {str(place): partial(read, region) for place, region in enumerate(self.regions or [])}


def as_json(reply: BaseModel) -> Response:
    """Serialised on the compute pool, and not checked a second time."""
    return Response(reply.model_dump_json(), media_type=JSON)


@router.post("/classify-region", response_model=Classification, openapi_extra=documented(OneRegion, FORM, JSON))
async def classify_region(request: Request) -> Response:
    """A region's classes and its nearest references, best first."""
    runtime = context_of(request).runtime

    def classify(body: OneRegion) -> Response:
        version, picture = body.open(runtime.store)
        answer = Search(runtime, version).answer(picture.region(), body.wanted(picture), picture.warnings)
        return as_json(Classification(**dict(answer), model=versions.title(version), image=picture.size))

    return await with_body(request, OneRegion, classify)


@router.post("/classify-regions", response_model=Classifications, openapi_extra=documented(ManyRegions, FORM, JSON))
async def classify_regions(request: Request) -> Response:
    """Many regions of one image, which is decoded once. Each has a status of its own."""
    runtime = context_of(request).runtime

    def classify(body: ManyRegions) -> Response:
        version, picture = body.open(runtime.store)
        selectors = body.selectors(picture, runtime.settings)
        asked = f"There are {len(selectors):,} regions with {body.top_k} matches each"
        runtime.settings.check("max_matches", len(selectors) * body.top_k, asked, "Ask for fewer")
        search, wanted = Search(runtime, version), body.wanted(picture)

        def outcome(key: str) -> RegionOutcome:
            try:
                selection = selectors[key]()
                answer = search.answer(picture.image.region(selection), wanted, selection.warnings)
            except InputError as error:
                return RegionOutcome(key=key, status=(fault := problem_of(error)).status, error=fault)
            return RegionOutcome(key=key, status=200, answer=answer)

        return as_json(
            Classifications(model=versions.title(version), image=picture.size, results=spread(outcome, selectors))
        )

    return await with_body(request, ManyRegions, classify)


@router.post("/describe", response_model=Description, openapi_extra=documented(RegionQuery, FORM, JSON))
async def describe_region(request: Request) -> Response:
    """A region's vector. Compared by `metric` with those of `GET /models/{model}/vectors`, it gives match scores."""
    runtime = context_of(request).runtime

    def describe(body: RegionQuery) -> Response:
        version, picture = body.open(runtime.store)
        model, region = runtime.models.load(version.blob).model, picture.region()
        found = model.classify(region)
        description = Description(
            model=versions.title(version),
            metric=model.method.metric,
            vector=found.descriptor.tolist(),
            region=extent(region),
            image=picture.size,
            warnings=[*picture.warnings, *found.warnings],
        )
        return as_json(description)

    return await with_body(request, RegionQuery, describe)
