"""Methods and model versions."""

from datetime import datetime
from typing import Any

from pydantic import Field

from texcore_service.replies.base import ClassCount, Problem, Reply


class TrainingData(Reply):
    database: str
    image_count: int
    classes: list[ClassCount]
    sha256: str
    """Covers every reference's id, label, file and region."""


class HeadInfo(Reply):
    name: str = Field(examples=["pixels"])
    fitted: bool
    validation: dict[str, Any] | None = None
    """How the head did on data that was held out from it."""
    error: Problem | None = None
    """Why it cannot be fitted."""


class ModelVersion(Reply):
    model: str = Field(examples=["fabrics@1"])
    name: str
    version: int
    database: str | None
    """Where matches come from; null once that database is deleted."""
    method: str
    params: dict[str, Any]
    seed: int
    classes: list[str]
    calibrated: bool
    colour: bool
    window: tuple[float, float]
    """The intensities that the model reads as 0 and 1."""
    metric: str
    can_segment: bool
    heads: list[HeadInfo]
    """The parts of the model that are fitted when they are first needed."""
    trained_on: TrainingData | None
    """Null for an imported model."""
    stale: bool | None = None
    """Whether its database's references have changed since it was trained. Null if that is not known."""
    sha256: str
    """Of the exported file, with the heads that have been fitted so far."""
    bytes: int
    created_at: datetime


class SeenReference(Reply):
    id: str
    label: str | None
    sha256: str


class MethodInfo(Reply):
    name: str
    summary: str
    default: bool
    needs_labels: bool
    needs_download: bool
    params: dict[str, Any]
    """JSON Schema of `params` at training."""
    segment_params: dict[str, Any] | None
    """JSON Schema of `params` at segmentation; null if the method cannot segment."""
