"""Importing an archive. The first task lays it out and packs it into batches, and each batch is then a task.

A batch's counts are committed with its rows, so no attempt imports it twice, whatever users have changed meanwhile.
"""

import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from texcore.archives.batches import Batch, pack_batch, unpack_batch
from texcore.archives.corrections import Corrections
from texcore.archives.layout import Layout
from texcore.archives.members import Spool
from texcore.archives.names import Skipped
from texcore.archives.reading import lay_out, open_batches, read_pictures
from texcore.archives.summary import MAX_LISTED, summarise
from texcore.errors import InputError
from texcore.stages import Outputs, Progress, Stage
from texcore_service.errors import printable
from texcore_service.replies.imports import ImportResult, SkippedFile
from texcore_service.store import imports, jobs, owners, tables, tasks, versions
from texcore_service.store.uploads import NewPicture, NewReference
from texcore_worker.assignment import Assignment, Plan

BATCH = 256, 8_000_000
"""The most pictures and pixels."""
DESCRIBED_BATCH = 32, 1_000_000
"""Where a model describes each picture, which takes far longer than storing it."""


class _Packed(BaseModel):
    blobs: list[str]
    result: ImportResult
    """So far, only what was not used."""


def plan(assignment: Assignment) -> Plan:
    if assignment.job.request.get("dry_run"):
        return _plan_dry_run(assignment)
    job, packed = assignment.job, _packed(assignment)

    def conclude(connection: sa.Connection, output: bytes) -> Mapping[str, Any]:
        result = _result(connection, job.key) or packed.result
        if not (result.imported or result.unchanged or result.left_out or job.request["allow_empty"]):
            examples = "".join(f" Skipped {entry.name!r}: {entry.reason}" for entry in result.skipped[:3])
            raise InputError("empty_archive", f"The archive holds no image that can be read.{examples}")
        return {"result": result.model_dump()}

    def run(part: int, outputs: Outputs, progress: Progress) -> bytes:
        if assignment.task.blob is None:
            _import(assignment, packed.blobs[part], packed.result, progress)
        return b""

    return Plan([Stage("import", run, len(packed.blobs))], conclude)


def _plan_dry_run(assignment: Assignment) -> Plan:
    def run(part: int, outputs: Outputs, progress: Progress) -> bytes:
        with _laid_out(assignment) as layout:
            if not isinstance(layout, Layout):
                raise InputError("invalid_request", "A batch is already laid out. Use `texcore add --dry-run`.")
            return printable(json.dumps(summarise(layout, progress), ensure_ascii=False)).encode()

    kept = {"input_blob": assignment.job.input_blob}
    return Plan([Stage("plan", run)], lambda connection, output: {"result": json.loads(output), **kept})


@contextmanager
def _laid_out(assignment: Assignment) -> Iterator[Layout | Batch]:
    store, job = assignment.store, assignment.job
    with tempfile.TemporaryFile() as file, closing(Spool()) as spool:
        for chunk in store.blobs.stream(job.input_blob):
            assignment.progress(0)
            file.write(chunk)
        corrections = Corrections.model_validate(job.request.get("corrections", {}))
        yield lay_out(file, spool, store.settings, lambda share: assignment.progress(0), corrections)


def _packed(assignment: Assignment) -> _Packed:
    store, job = assignment.store, assignment.job
    (blob,) = assignment.output_blobs(jobs.FIRST_STAGE)
    if blob is not None:
        return _Packed.model_validate_json(store.blobs.get(blob))
    with store.read() as connection:
        bounds = DESCRIBED_BATCH if versions.followers(connection, job.database_key) else BATCH
    with _laid_out(assignment) as layout:
        result = ImportResult(database=job.subject, ignored_count=layout.ignored_count, warnings=layout.warnings)
        _skip(result, layout.skipped)
        blobs, in_classes = [], layout.in_classes
        try:
            for batch in open_batches(layout.bundles, store.settings, assignment.progress, *bounds):
                if isinstance(batch, Skipped):
                    _skip(result, [batch])
                else:
                    blobs.append(store.blobs.put(pack_batch([opened[:2] for opened in batch], in_classes)))
        finally:
            with store.write() as connection:  # they are spared while this job runs
                owners.note_orphans(connection, blobs, "deleted")
    packed = _Packed(blobs=blobs, result=result)
    blob = store.blobs.put(packed.model_dump_json().encode())
    with assignment.transaction() as connection:
        tasks.update_held(connection, assignment.task, blob=blob)
    return packed


def _import(assignment: Assignment, blob: str, start: ImportResult, progress: Progress) -> None:
    store, job, limits = assignment.store, assignment.job, assignment.store.settings
    batch, pixel_size = unpack_batch(store.blobs.get(blob), limits), job.request.get("pixel_size")
    layer = {"pixel_size": pixel_size} if pixel_size else {}
    pictures, skipped = [], []
    for opened in open_batches(batch.bundles, limits, lambda share: progress(share / 2), pixel_size=pixel_size):
        for found in [opened] if isinstance(opened, Skipped) else read_pictures(opened, batch.in_classes, limits):
            if isinstance(found, Skipped):
                skipped.append(found)
                continue
            try:
                references = [NewReference(*reference) for reference in found.references]
                pictures.append(
                    NewPicture(found.id, found.data, found.image, references, found.metadata, layer, found.origin)
                )
            except InputError as error:
                skipped.append(Skipped(found.id, error.detail))

    def note(connection: sa.Connection, outcomes: list[imports.Outcome]) -> None:
        result = _result(connection, job.key) or start.model_copy(deep=True)
        _count(result, outcomes)
        _skip(result, skipped)
        jobs.note_result(connection, job.key, result.model_dump())
        tasks.update_held(connection, assignment.task, blob=blob)

    models, replacing = assignment.resources.models, job.request.get("replace", False)
    imports.add(store, models, job.database_key, pictures, assignment.transaction, note, replacing=replacing)


def _result(connection: sa.Connection, job_key: int) -> ImportResult | None:
    noted = connection.scalar(sa.select(tables.jobs.c.result).where(tables.jobs.c.key == job_key))
    return ImportResult.model_validate(noted) if noted else None


def _count(result: ImportResult, outcomes: list[imports.Outcome]) -> None:
    for outcome in outcomes:
        setattr(result, outcome.kind, getattr(result, outcome.kind) + len(outcome.picture.references))
        if outcome.kind == "left_out":
            reason = f"The database holds this id with {outcome.difference}. To overwrite it, import with `replace`."
            _skip(result, [Skipped(outcome.picture.id, reason)])
        elif outcome.kind != "unchanged":
            new = [warning for warning in outcome.picture.image.warnings if warning not in result.warnings]
            result.warnings += new
    result.imported = result.added + result.replaced


def _skip(result: ImportResult, files: list[Skipped]) -> None:
    listed = files[: MAX_LISTED - len(result.skipped)]
    result.skipped += [SkippedFile(name=printable(file.name), reason=printable(file.reason)) for file in listed]
    result.skipped_count += len(files)
