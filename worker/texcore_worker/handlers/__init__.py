"""For each kind of job, the function that lays out its stages."""

from collections.abc import Callable

from texcore_service.replies import JobKind
from texcore_worker.assignment import Assignment, Plan
from texcore_worker.handlers import archive, comparison, heads, indexing, models, quality, segmentation

PLANNERS: dict[JobKind, Callable[[Assignment], Plan]] = {
    "archive": archive.plan,
    "training": models.plan_training,
    "head": heads.plan,
    "model-import": models.plan_import,
    "indexing": indexing.plan,
    "comparison": comparison.plan,
    "evaluation": quality.plan_evaluation,
    "audit": quality.plan_audit,
    "segmentation": segmentation.plan,
}
