"""Making a model version, by training or import.

It is a draft while its database's references are described. Uploads describe themselves under drafts too, so none is
missed.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import sqlalchemy as sa

from texcore.arrays import unpack
from texcore.errors import InputError
from texcore.methods.registry import method_named
from texcore.model import Model
from texcore.stages import Outputs, Progress, Stage
from texcore.training import Training, check_classes
from texcore_service.replies import TrainingData
from texcore_service.store import snapshot, versions
from texcore_worker.assignment import Assignment, Plan
from texcore_worker.handlers.heads import fitted_head
from texcore_worker.handlers.indexing import indexing_stage


def plan_training(assignment: Assignment) -> Plan:
    job, resources = assignment.job, assignment.resources
    manifest_blob, items = assignment.snapshot()
    if not items:
        raise InputError("no_references", "The database has no images left to learn from.")
    if (training := resources.trainings.get(job.id)) is None:
        method = method_named(job.request["method"])
        params, references = method.params.parse(job.request["params"]), resources.loader.references(items)
        training = Training(
            method, params, references, job.request["seed"], resources.weights, cache=resources.features
        )
        check_classes(method, len(training.classes), assignment.store.settings)
        resources.trainings[job.id] = training
    stages = training.stages()
    if names := job.request.get("heads"):
        stages += _head_stages(assignment, stages[-1].name, names, items)

    def source() -> tuple[str | None, str | None, TrainingData | None]:
        return (
            assignment.output_blobs(stages[-1].name)[0],
            manifest_blob,
            snapshot.summary(job.request["database"], items),
        )

    return _publishing(assignment, stages, source)


def _head_stages(assignment: Assignment, model_stage: str, names: list[str], items: list[snapshot.Item]) -> list[Stage]:
    def fit(part: int, outputs: Outputs, progress: Progress) -> bytes:
        model = Model.from_bytes(outputs(model_stage)[0])
        return fitted_head(assignment.resources, model, names[part], items, progress)

    def join(part: int, outputs: Outputs, progress: Progress) -> bytes:
        model = Model.from_bytes(outputs(model_stage)[0])
        return reduce(Model.with_head, map(unpack, outputs("heads")), model).to_bytes()

    return [Stage("heads", fit, len(names), 4 * len(names)), Stage("model with heads", join, 1, 0.1)]


def plan_import(assignment: Assignment) -> Plan:
    return _publishing(assignment, [], lambda: (assignment.job.input_blob, None, None))


def _publishing(
    assignment: Assignment,
    stages: list[Stage],
    source: Callable[[], tuple[str | None, str | None, TrainingData | None]],
) -> Plan:
    job = assignment.job

    def draft(part: int, outputs: Outputs, progress: Progress) -> bytes:
        blob, manifest_blob, trained_on = source()
        assert blob
        file = assignment.store.blobs.get(blob)
        record = versions.record_of(Model.from_bytes(file), file, trained_on)
        if trained_on:
            with assignment.store.read() as connection:
                mark = versions.image_mark(connection, job.database_key)
                now = snapshot.summary(trained_on.database, snapshot.take(connection, job.database_key))
            record["image_mark"] = mark if now == trained_on else "changed during training"
        with assignment.transaction() as connection:
            versions.add_draft(connection, job, blob, manifest_blob, record)
        return b""

    def conclude(connection: sa.Connection, output: bytes) -> Mapping[str, Any]:
        return {"result": versions.publish(connection, job).model_dump(mode="json")}

    return Plan([*stages, Stage("draft", draft, 1, 0.1), indexing_stage(assignment, job_id=job.id)], conclude)
