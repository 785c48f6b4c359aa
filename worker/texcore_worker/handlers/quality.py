"""Evaluating a model on a database, and auditing a database."""

import json
from collections.abc import Mapping
from typing import Any

from texcore.studies.anomaly_evaluation import is_anomaly_evaluation
from texcore.studies.audit import Audit
from texcore.studies.evaluation import Evaluation
from texcore_service.replies import Reply, quality
from texcore_service.search import thumbnail_path
from texcore_service.store import heads, versions
from texcore_service.store.sql import Row
from texcore_worker.assignment import Assignment, Plan


def plan_evaluation(assignment: Assignment) -> Plan:
    version, resources, items = _version(assignment), assignment.resources, assignment.snapshot()[1]
    can_segment = version.record["can_segment"] and not heads.refusal(version, "pixels")
    masked = {item.id for item in items if item.selection and item.label is not None and can_segment}
    references, bare = resources.loader.references(items), resources.models.load(version.blob).model
    inspects = is_anomaly_evaluation(bare, references) and not heads.refusal(version, "anomalies")
    needed = {"pixels": bool(masked), "anomalies": inspects}
    model = assignment.model_with(version.key, *(head for head in needed if needed[head]))
    trained_on = version.manifest_blob and resources.loader.references(resources.snapshot(version.manifest_blob))
    stages = Evaluation(model, references, trained_on, masked, inspects).stages()
    return Plan(stages, lambda _, output: _result(assignment.job, quality.Evaluation, json.loads(output), "mistakes"))


def plan_audit(assignment: Assignment) -> Plan:
    version, resources, job = _version(assignment), assignment.resources, assignment.job

    references = list({r.id: r for r in resources.loader.references(assignment.snapshot()[1])}.values())
    stages = Audit(resources.models.load(version.blob).model, references, resources.features).stages()
    return Plan(stages, lambda _, output: _result(job, quality.Audit, json.loads(output), "suspect_labels"))


def _version(assignment: Assignment) -> Row:
    with assignment.store.read() as connection:
        return versions.keyed(connection, assignment.job.request["version_key"])


def _result(job: Row, reply: type[Reply], found: dict[str, Any], pictured: str) -> Mapping[str, Any]:
    """The entries of the list `pictured` get their thumbnails."""
    database = job.request["database"]
    found[pictured] = [{**entry, "thumbnail": thumbnail_path(database, entry["id"])} for entry in found[pictured]]
    result = reply.model_validate({"model": job.subject, "database": database, **found})
    return {"result": result.model_dump(mode="json")}
