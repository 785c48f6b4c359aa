"""Classifying and describing regions."""

from collections.abc import Iterable
from typing import Annotated, Self

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, model_validator

from texcore.errors import InputError
from texcore.kernels.threads import spread
from texcore.retrieval.filters import Filter
from texcore_service.api.bodies import with_body
from texcore_service.api.context import context_of
from texcore_service.api.fields import AS_JSON, FORM, JSON, Body
from texcore_service.api.inputs import QueryFields, RegionQuery
from texcore_service.api.openapi import FilterJson, documented
from texcore_service.api.region_lists import ListedRegion, RegionList
from texcore_service.errors import problem_of
from texcore_service.pictures import Picture, extent
from texcore_service.replies import Classification, Classifications, Description, RegionOutcome
from texcore_service.runtime import Runtime
from texcore_service.search import Search, Wanted
from texcore_service.store import versions
from texcore_service.store.sql import Row

router = APIRouter(tags=["queries"])


class SearchParams(Body):
    min_score: float | None = None
    """Leave out matches that score lower."""


class MatchFields(Body):
    filter: Annotated[FilterJson | None, AS_JSON, Field(examples=[{"label": ["denim", "brick"]}])] = None
    """Conditions on `label` and metadata: a value, a list of values, or `ne`, `gte`, `gt`, `lte` and `lt`."""
    metadata: Annotated[bool | Annotated[list[str], Field(max_length=1000)], AS_JSON] = True
    """Whether matches come with their metadata, or with which of its keys."""

    def wanting(self, top_k: int, min_score: float | None, image_keys: Iterable[int | None]) -> Wanted:
        """The stored references of `image_keys` are left out of the matches."""
        where = Filter.parse(self.filter) if self.filter else None
        keys = None if self.metadata is True else frozenset(self.metadata or ())
        return Wanted(top_k, where, min_score, [key for key in image_keys if key is not None], keys)


class SearchFields(MatchFields):
    top_k: int = Field(5, ge=1, le=1000)
    """How many classes, and how many matches."""
    params: Annotated[SearchParams | None, AS_JSON] = None

    def wanted(self, picture: Picture) -> Wanted:
        return self.wanting(self.top_k, self.params.min_score if self.params else None, [picture.image_key])


class OneRegion(SearchFields, RegionQuery):
    pass


class ManyRegions(SearchFields, RegionList, QueryFields):
    @model_validator(mode="after")
    def _has_regions(self) -> Self:
        if not self.is_listed:
            raise ValueError("send either regions or annotations")
        return self


def as_json(reply: BaseModel) -> Response:
    """Serialised on the compute pool, and not checked a second time."""
    return Response(reply.model_dump_json(), media_type=JSON)


@router.post("/classify-region", response_model=Classification, openapi_extra=documented(OneRegion, FORM, JSON))
async def classify_region(request: Request) -> Response:
    """A region's classes and its nearest references, best first."""
    runtime = context_of(request).runtime

    def classify(body: OneRegion) -> Response:
        version, picture = body.open(runtime.store)
        answer = Search(runtime, version, body.wanted(picture)).answer(picture.region(), picture.warnings)
        return as_json(Classification(**dict(answer), model=versions.title(version), image=picture.size))

    return await with_body(request, OneRegion, classify)


@router.post("/classify-regions", response_model=Classifications, openapi_extra=documented(ManyRegions, FORM, JSON))
async def classify_regions(request: Request) -> Response:
    """Many regions of one image, which is decoded once. Each has a status of its own."""
    runtime = context_of(request).runtime

    def classify(body: ManyRegions) -> Response:
        version, picture = body.open(runtime.store)
        regions = body.listed(picture, body.image_name, runtime.settings)
        asked = f"There are {len(regions):,} regions with {body.top_k} matches each"
        runtime.settings.check("max_matches", len(regions) * body.top_k, asked, "Ask for fewer")
        search = Search(runtime, version, body.wanted(picture))

        def outcome(listed: ListedRegion) -> RegionOutcome:
            try:
                answer = search.answer(listed.region(picture), listed.warnings)
            except InputError as error:
                search.check_reply_size()
                return RegionOutcome(key=listed.key, status=(fault := problem_of(error)).status, error=fault)
            return RegionOutcome(key=listed.key, status=200, answer=answer)

        results = spread(outcome, regions)
        return as_json(Classifications(model=versions.title(version), image=picture.size, results=results))

    return await with_body(request, ManyRegions, classify)


@router.post("/describe", response_model=Description, openapi_extra=documented(RegionQuery, FORM, JSON))
async def describe_region(request: Request) -> Response:
    """A region's vector. Compared by `metric` with those of `GET /models/{model}/vectors`, it gives match scores."""
    runtime = context_of(request).runtime

    def describe(body: RegionQuery) -> Response:
        return as_json(description(runtime, *body.open(runtime.store)))

    return await with_body(request, RegionQuery, describe)


def description(runtime: Runtime, version: Row, picture: Picture) -> Description:
    model, region = runtime.models.load(version.blob).model, picture.region()
    found = model.classify(region)
    return Description(
        model=versions.title(version),
        metric=model.method.metric,
        vector=found.descriptor.tolist(),
        region=extent(region),
        image=picture.size,
        warnings=[*picture.warnings, *found.warnings],
    )
