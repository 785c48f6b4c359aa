"""Describing a database's references under a model version: a job of its own, and the last stage of making one."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sqlalchemy as sa
import structlog

from texcore.kernels.threads import spread
from texcore.stages import Outputs, Progress, Stage
from texcore_service.store import databases, descriptors, snapshot, versions
from texcore_service.store.blobs import DamagedBlobError
from texcore_service.store.sql import Row
from texcore_service.store.tables import images
from texcore_worker.assignment import Assignment, Plan

BATCH = 16
MAX_PARTS = 32
MIN_IMAGES_PER_PART = 4


def plan(assignment: Assignment) -> Plan:
    """Catch an older version up with the images that came after it."""
    job = assignment.job

    def conclude(connection: sa.Connection, output: bytes) -> Mapping[str, Any]:
        databases.advance(connection, job.database_key)
        if version := versions.find(connection, key=job.request["version_key"]):
            descriptors.mark_caught_up(connection, version)
        return {"result": {"model": job.subject}}

    return Plan([indexing_stage(assignment, key=job.request["version_key"])], conclude)


def indexing_stage(assignment: Assignment, **which: object) -> Stage:
    """Each part takes the undescribed images whose keys leave its remainder."""
    image_count = len(assignment.snapshot()[1])
    parts = min(MAX_PARTS, math.ceil(image_count / MIN_IMAGES_PER_PART) or 1)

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
        try:
            return row.key, resources.loader.tiles(model, snapshot.item_of(row), resources.features)
        except DamagedBlobError as error:
            structlog.get_logger().error("an image is left out of the index", cause=str(error))
            return row.key, (np.empty((0, 0), np.float32), np.empty((0, 4), np.int32))

    tiles = dict(spread(describe, rows))
    with assignment.transaction() as connection:
        sequence = databases.advance(connection, version.database_key)
        wanted = connection.scalars(
            sa.select(images.c.key).where(images.c.key.in_(tiles), descriptors.lacking(version))
        )
        descriptors.insert(connection, version.key, sequence, {key: tiles[key] for key in wanted.all()})
