"""Each reply as people read it."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from texcore_service.cli.terminal import counted, say, table, warn
from texcore_service.replies import Classification, Job, JobSummary, ModelVersion, Segments

if TYPE_CHECKING:
    from texcore_service.client.adding import Added

MOST_LISTED = 30


def added(outcome: Added) -> None:
    for skipped in outcome.skipped[:MOST_LISTED]:
        warn(f"Skipped {skipped.name}: {skipped.reason}")
    if len(outcome.skipped) > MOST_LISTED:
        warn(f"Skipped {len(outcome.skipped) - MOST_LISTED:,} more; --json lists them.")
    replacing = f" (replacing {outcome.replaced:,})" if outcome.replaced else ""
    database = outcome.database
    say(f"Added {outcome.imported:,}{replacing}, unchanged {outcome.unchanged:,}, skipped {len(outcome.skipped):,}.")
    classes = counted(len(database.classes), "class", "classes")
    say(f"{database.name} holds {counted(database.image_count, 'image')} in {classes}.")
    if database.classes:
        say()
    table(["class", "images"], [(entry.label, entry.image_count) for entry in database.classes[:MOST_LISTED]])
    if len(database.classes) > MOST_LISTED:
        say(f"and {len(database.classes) - MOST_LISTED:,} more")


def classification(answer: Classification) -> None:
    _warnings(answer.warnings)
    x, y, width, height = answer.region.bbox
    verdict = "No label" if answer.label is None else answer.label
    say(f"{verdict} ({answer.model}, {counted(answer.region.pixels, 'pixel')} in {width} x {height} at {x},{y})")
    if answer.classes:
        say()
        table(["class", "probability"], [(entry.label, f"{entry.probability:.3f}") for entry in answer.classes])
    if answer.matches:
        say()
        table(["match", "class", "score"], [(match.id, match.label, f"{match.score:.3f}") for match in answer.matches])


def segments(found: Segments) -> None:
    _warnings(found.warnings)
    total = sum(area.pixels for area in found.classes) or 1
    rows = [(area.index, area.label, area.pixels, f"{area.pixels / total:.1%}") for area in found.classes]
    table(["index", "class", "pixels", "share"], rows)


def jobs(listed: Sequence[JobSummary]) -> None:
    if not listed:
        say("No jobs.")
    table(
        ["id", "kind", "subject", "state", "progress", "created"],
        [
            (job.id, job.kind, job.subject, job.state, f"{job.progress:.0%}", f"{job.created_at.astimezone():%F %R}")
            for job in listed
        ],
    )


def job(job: Job) -> None:
    jobs([job])
    if job.error:
        say()
        say(job.error.detail)
    elif job.result and job.kind != "indexing":
        say()
        result(job)


def result(job: Job) -> None:
    found = job.result or {}
    match job.kind:
        case "training" | "model-import":
            model = ModelVersion.model_validate(found)
            images = f" from {counted(model.trained_on.image_count, 'image')}" if model.trained_on else ""
            say(f"{model.model} is ready: {counted(len(model.classes), 'class', 'classes')}{images} ({model.method}).")
        case "segmentation":
            segments(Segments.model_validate(found))
        case "archive":
            say(f"Added {found['imported']:,}, skipped {found['skipped_count']:,}.")
            table(["skipped", "reason"], [(entry["name"], entry["reason"]) for entry in found["skipped"]])
        case "comparison":
            _warnings(found["notes"])
            rows = found["rows"]
            names = dict.fromkeys(name for row in rows for name, value in row.items() if _fits_a_cell(name, value))
            table(list(names), [[row.get(name) for name in names] for row in rows])
            say()
            say(found["recommendation"]["summary"])


def _fits_a_cell(name: str, value: object) -> bool:
    return isinstance(value, str | int | float) or (name == "params" and bool(value))


def _warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        warn(warning)
