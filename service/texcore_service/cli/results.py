"""Jobs and their results, as people read them."""

from collections.abc import Sequence

from texcore_service.cli.terminal import counted, say, table, warn_all
from texcore_service.replies import Job, JobSummary, ModelVersion, Segments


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
    elif job.result and job.kind not in ("indexing", "head"):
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
            areas(Segments.model_validate(found))
        case "archive":
            say(f"Added {found['imported']:,}, skipped {found['skipped_count']:,}.")
            table(["skipped", "reason"], [(entry["name"], entry["reason"]) for entry in found["skipped"]])
        case "comparison":
            warn_all(found["notes"])
            rows = found["rows"]
            names = dict.fromkeys(name for row in rows for name, value in row.items() if _fits_a_cell(name, value))
            table(list(names), [[row.get(name) for name in names] for row in rows])
            say()
            say(found["recommendation"]["summary"])


def areas(found: Segments) -> None:
    warn_all(found.warnings)
    total = sum(area.pixels for area in found.classes) or 1
    rows = [(area.index, area.label, area.pixels, f"{area.pixels / total:.1%}") for area in found.classes]
    table(["index", "class", "pixels", "share"], rows)


def _fits_a_cell(name: str, value: object) -> bool:
    return isinstance(value, str | int | float) or (name == "params" and bool(value))
