"""Making a model version, by training or import, and describing its database's references under it.

The version is a draft while that goes on. Uploads describe themselves under drafts too, so none is missed.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import sqlalchemy as sa

from texcore.errors import InputError
from texcore.methods.registry import method_named
from texcore.model import Model
from texcore.parallel import spread
from texcore.retrieval.tiles import describe_tiles
from texcore.stages import Outputs, Progress, Stage
from texcore.training import Training, check_classes
from texcore_service.replies import TrainingData
from texcore_service.store import databases, descriptors, snapshot, versions
from texcore_service.store.sql import Row
from texcore_service.store.tables import images
from texcore_worker.assignment import Assignment, Plan

BATCH = 16
MOST_PARTS = 32
LEAST_A_PART = 4


def plan_training(assignment: Assignment) -> Plan:
    job, resources = assignment.job, assignment.resources
    manifest_blob, items = assignment.snapshot()
    if not items:
        raise InputError("no_references", "The database has no images left to learn from.")
    if (training := resources.trainings.get(job.id)) is None:
        method = method_named(job.request["method"])
        params, references = method.params.parse(job.request["params"]), resources.loader.references(items)
        training = Training(method, params, references, job.request["seed"], resources.weights)
        check_classes(method, len(training.classes), assignment.store.settings)
        resources.trainings[job.id] = training
    stages = training.stages()

    def source() -> tuple[str | None, str | None, TrainingData | None]:
        return (
            assignment.output_blobs(stages[-1].name)[0],
            manifest_blob,
            snapshot.summary(job.request["database"], items),
        )

    return _publishing(assignment, stages, source)


def plan_import(assignment: Assignment) -> Plan:
    return _publishing(assignment, [], lambda: (assignment.job.input_blob, None, None))


def plan_indexing(assignment: Assignment) -> Plan:
    """Catch an older version up with the images that came after it."""
    job = assignment.job

    def conclude(connection: sa.Connection, output: bytes) -> Mapping[str, Any]:
        databases.advance(connection, job.database_key)
        if version := versions.find(connection, key=job.request["version_key"]):
            descriptors.mark_caught_up(connection, version)
        return {"result": {"model": job.subject}}

    return Plan([_describing(assignment, key=job.request["version_key"])], conclude)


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
        with assignment.transaction() as connection:
            versions.add_draft(connection, job, blob, manifest_blob, record)
        return b""

    def conclude(connection: sa.Connection, output: bytes) -> Mapping[str, Any]:
        return {"result": versions.publish(connection, job).model_dump(mode="json")}

    return Plan([*stages, Stage("draft", draft, 1, 0.1), _describing(assignment, job_id=job.id)], conclude)


def _describing(assignment: Assignment, **which: object) -> Stage:
    """Each part takes the undescribed images whose keys leave its remainder."""
    image_count = len(assignment.snapshot()[1])
    parts = min(MOST_PARTS, math.ceil(image_count / LEAST_A_PART) or 1)

    def run(part: int, outputs: Outputs, progress: Progress) -> bytes:
        with assignment.store.read() as connection:
            version = versions.find(connection, **which)
            if version is None or version.database_key is None:
                return b""
            mine = sa.and_(descriptors.lacking(version), images.c.key % parts == part)
            keys = connection.scalars(sa.select(images.c.key).where(mine).order_by(images.c.key)).all()
        for start in range(0, len(keys), BATCH):
            with assignment.store.read() as connection:
                rows = connection.execute(sa.select(images).where(images.c.key.in_(keys[start : start + BATCH]))).all()
            _describe(assignment, version, list(rows), start / len(keys))
        return b""

    return Stage("describe", run, parts, 1 + image_count / 1000)


def _describe(assignment: Assignment, version: Row, rows: list[Row], share: float) -> None:
    resources = assignment.resources
    model = resources.models.load(version.blob).model

    def describe(row: Row) -> tuple[int, descriptors.Tiles]:
        assignment.progress(share)
        return row.key, describe_tiles(model, resources.loader.region(snapshot.item_of(row)))

    tiles = dict(spread(describe, rows))
    with assignment.transaction() as connection:
        sequence = databases.advance(connection, version.database_key)
        wanted = connection.scalars(
            sa.select(images.c.key).where(images.c.key.in_(tiles), descriptors.lacking(version))
        )
        descriptors.insert(connection, version.key, sequence, {key: tiles[key] for key in wanted.all()})
