"""What the service answers. The client reads replies with the same classes, so this imports only Pydantic."""

from texcore_service.replies.anomalies import Anomalies, Defect
from texcore_service.replies.base import Bbox, ClassCount, Extent, Health, Page, Problem, Reply, Size
from texcore_service.replies.batches import Batch, Outcome
from texcore_service.replies.comparisons import ProtocolInfo
from texcore_service.replies.edits import Deleted, Updated
from texcore_service.replies.images import AnnotatedUpload, Database, DatabaseSummary, ImageInfo, StoredImage, Upload
from texcore_service.replies.jobs import Job, JobKind, JobState, JobSummary
from texcore_service.replies.models import HeadInfo, MethodInfo, ModelVersion, SeenReference, TrainingData
from texcore_service.replies.quality import (
    AnomalyScores,
    Audit,
    CalibrationBin,
    CalibrationScores,
    ClassIou,
    ClassScores,
    ConfusionCell,
    Evaluation,
    Mistake,
    SegmentationScores,
    SuspectLabel,
)
from texcore_service.replies.queries import (
    Classification,
    Classifications,
    ClassProbability,
    Description,
    Match,
    RegionAnswer,
    RegionOutcome,
    SearchResults,
    Vector,
)
from texcore_service.replies.segments import ClassArea, Segments

__all__ = [
    "AnnotatedUpload",
    "Anomalies",
    "AnomalyScores",
    "Audit",
    "Batch",
    "Bbox",
    "CalibrationBin",
    "CalibrationScores",
    "ClassArea",
    "ClassCount",
    "ClassIou",
    "ClassProbability",
    "ClassScores",
    "Classification",
    "Classifications",
    "ConfusionCell",
    "Database",
    "DatabaseSummary",
    "Defect",
    "Deleted",
    "Description",
    "Evaluation",
    "Extent",
    "HeadInfo",
    "Health",
    "ImageInfo",
    "Job",
    "JobKind",
    "JobState",
    "JobSummary",
    "Match",
    "MethodInfo",
    "Mistake",
    "ModelVersion",
    "Outcome",
    "Page",
    "Problem",
    "ProtocolInfo",
    "RegionAnswer",
    "RegionOutcome",
    "Reply",
    "SearchResults",
    "SeenReference",
    "SegmentationScores",
    "Segments",
    "Size",
    "StoredImage",
    "SuspectLabel",
    "TrainingData",
    "Updated",
    "Upload",
    "Vector",
]
