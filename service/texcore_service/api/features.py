"""The papers' features of regions, as a table with named columns."""

import math
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Request, Response
from pydantic import Field, model_validator

from texcore.errors import InputError
from texcore.kernels.threads import spread
from texcore.methods import tables
from texcore_service.api.bodies import with_body
from texcore_service.api.context import context_of
from texcore_service.api.fields import AS_JSON, FORM, JSON
from texcore_service.api.inputs import ImageFields, RegionFields
from texcore_service.api.openapi import documented
from texcore_service.api.queries import as_json
from texcore_service.api.region_lists import ListedRegion, RegionList
from texcore_service.errors import problem_of
from texcore_service.pictures import Picture, extent
from texcore_service.replies.features import FeatureRow, FeatureTable
from texcore_service.settings import Settings

router = APIRouter(tags=["queries"])
Kind = Literal[tables.KINDS]  # type: ignore[valid-type]


class FeatureRequest(RegionList, RegionFields, ImageFields):
    kinds: Annotated[list[Kind], AS_JSON, Field(default_factory=lambda: list(tables.KINDS), min_length=1)]
    """By default, all."""
    params: Annotated[dict[str, dict[str, Any]] | None, AS_JSON, Field(examples=[{"haralick": {"levels": 32}}])] = None
    """By kind, the params of the methods `cooccurrence`, `sumdiff-features` and `wavelet`."""

    @model_validator(mode="after")
    def _one_or_many(self) -> Self:
        if self.is_listed and (self.region is not None or self.mask is not None):
            raise ValueError("send one of region, mask, regions and annotations")
        return self


@router.post("/features", response_model=FeatureTable, openapi_extra=documented(FeatureRequest, FORM, JSON))
async def measure_features(request: Request) -> Response:
    """Haralick, sum and difference, and wavelet features of an image, a region or many, with no model."""
    store = context_of(request).store
    return await with_body(
        request, FeatureRequest, lambda body: as_json(feature_table(body, body.picture(store), store.settings))
    )


def feature_table(body: FeatureRequest, picture: Picture, settings: Settings) -> FeatureTable:
    """Each of many regions has a status of its own. A lone region's refusal is raised."""
    columns = tables.feature_names(body.kinds, body.params)

    def measured(listed: ListedRegion) -> FeatureRow:
        key, label = listed.key, listed.label
        try:
            region = listed.region(picture)
            features = tables.feature_table(region, body.kinds, body.params)
        except InputError as error:
            if not body.is_listed:
                raise
            return FeatureRow(key=key, label=label, status=(fault := problem_of(error)).status, error=fault)
        values = [value if math.isfinite(value) else None for value in features.values()]
        warnings = [*listed.warnings, *picture.image.warnings]
        return FeatureRow(key=key, label=label, status=200, region=extent(region), values=values, warnings=warnings)

    if body.is_listed:
        regions = body.listed(picture, body.image_name, settings)
    else:
        regions = [ListedRegion("0", None, body.selection_in(picture, body.image_name, settings))]
    return FeatureTable(image=picture.size, columns=columns, rows=spread(measured, regions))
