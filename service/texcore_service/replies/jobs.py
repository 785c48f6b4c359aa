"""Jobs."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from texcore_service.replies.base import Problem, Reply

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
JobKind = Literal[
    "archive", "training", "head", "model-import", "indexing", "comparison", "evaluation", "audit", "segmentation"
]


class JobSummary(Reply):
    id: str
    kind: JobKind
    subject: str
    """The database or model that the job is about."""
    description: str
    """What was asked for, in a few words."""
    state: JobState
    progress: float = Field(ge=0, le=1)
    error: Problem | None
    created_at: datetime
    ended_at: datetime | None


class Job(JobSummary):
    result: dict[str, Any] | None
    """By kind: an archive's counts and skipped files, a model version, a head, or what its route says."""
