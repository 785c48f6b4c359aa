"""What the service answers. The client reads replies with the same classes, so this imports only Pydantic."""

from texcore_service.replies.base import Bbox, ClassCount, Extent, Health, Page, Problem, Reply, Size
from texcore_service.replies.comparisons import ProtocolInfo
from texcore_service.replies.images import AnnotatedUpload, Database, DatabaseSummary, StoredImage, Upload
from texcore_service.replies.jobs import Job, JobKind, JobState, JobSummary
from texcore_service.replies.models import HeadInfo, MethodInfo, ModelVersion, SeenReference, TrainingData
from texcore_service.replies.queries import (
    Classification,
    Classifications,
    ClassProbability,
    Description,
    Match,
    RegionAnswer,
    RegionOutcome,
    Vector,
)
from texcore_service.replies.segments import ClassArea, Segments

__all__ = [
    "AnnotatedUpload",
    "Bbox",
    "ClassArea",
    "ClassCount",
    "ClassProbability",
    "Classification",
    "Classifications",
    "Database",
    "DatabaseSummary",
    "Description",
    "Extent",
    "HeadInfo",
    "Health",
    "Job",
    "JobKind",
    "JobState",
    "JobSummary",
    "Match",
    "MethodInfo",
    "ModelVersion",
    "Page",
    "Problem",
    "ProtocolInfo",
    "RegionAnswer",
    "RegionOutcome",
    "Reply",
    "SeenReference",
    "Segments",
    "Size",
    "StoredImage",
    "TrainingData",
    "Upload",
    "Vector",
]
