"""The type of each kind of job's result, for the OpenAPI document."""

import functools
import operator
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, create_model
from pydantic.alias_generators import to_pascal

from texcore_service.replies import Audit, Evaluation, HeadInfo, JobKind, JobSummary, ModelVersion, Reply, Segments
from texcore_service.replies.comparisons import CrossValidationResult, IrregularRegionsResult, MosaicsResult
from texcore_service.replies.imports import ImportPlan, ImportResult


class Indexed(Reply):
    model: str
    """The version that has caught up with its database."""


RESULTS: dict[JobKind, Any] = {
    "archive": ImportResult | ImportPlan,
    "training": ModelVersion,
    "model-import": ModelVersion,
    "head": HeadInfo,
    "indexing": Indexed,
    "comparison": CrossValidationResult | IrregularRegionsResult | MosaicsResult,
    "evaluation": Evaluation,
    "audit": Audit,
    "segmentation": Segments,
}


def typed_job() -> TypeAdapter[Any]:
    """A job, as one of a union that its `kind` tells apart."""
    union: Any = functools.reduce(operator.or_, map(_job_of, RESULTS))
    return TypeAdapter(Annotated[union, Field(discriminator="kind")])


def _job_of(kind: JobKind) -> type[JobSummary]:
    fields: dict[str, Any] = {"kind": Literal[kind], "result": RESULTS[kind] | None}
    return create_model(f"{to_pascal(kind.replace('-', '_'))}Job", __base__=JobSummary, **fields)
