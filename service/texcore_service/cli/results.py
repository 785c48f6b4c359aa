"""Jobs and their results, as people read them."""

from collections.abc import Sequence

from texcore_service.cli.databases import import_counts, show_plan
from texcore_service.cli.terminal import MAX_LISTED, counted, say, section, table, warn_all
from texcore_service.replies import Job, JobSummary, ModelVersion, Segments
from texcore_service.replies.imports import ImportPlan, ImportResult
from texcore_service.replies.quality import Audit, Evaluation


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
        case "archive" if found.get("dry_run"):
            show_plan(ImportPlan.model_validate(found))
        case "archive":
            imported = ImportResult.model_validate(found)
            warn_all(imported.warnings)
            say(import_counts(imported, imported.skipped_count))
            section(["skipped", "reason"], [(file.name, file.reason) for file in imported.skipped])
        case "evaluation":
            evaluation(Evaluation.model_validate(found))
        case "audit":
            audit(Audit.model_validate(found))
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
    columns: dict[str, list[object]] = {
        "index": [area.index for area in found.classes],
        "class": [area.label for area in found.classes],
        "pixels": [area.pixels for area in found.classes],
        "share": [f"{area.pixels / total:.1%}" for area in found.classes],
        "area (m2)": [area.area_m2 and f"{area.area_m2:.4g}" for area in found.classes],
        "held-out IoU": [area.held_out_iou for area in found.classes],
    }
    known = {name: cells for name, cells in columns.items() if any(cell is not None for cell in cells)}
    table(list(known), zip(*known.values(), strict=True))


def evaluation(found: Evaluation) -> None:
    warn_all(found.notes)
    say(f"{found.model} on {counted(found.image_count, 'image')} of {found.database}")
    if found.accuracy is not None and found.accuracy_interval:
        low, high = found.accuracy_interval
        say(f"Accuracy {found.accuracy:.1f}% (95% interval {low:.1f} to {high:.1f}).")
    if found.trained_on:
        rest = "" if found.unseen_accuracy is None else f" Accuracy on the rest {found.unseen_accuracy:.1f}%."
        say(f"Also trained on: {counted(len(found.trained_on), 'image')}.{rest}")
    if found.calibration:
        say(f"Calibration error {found.calibration.error:.1f} points.")
    if pixels := found.segmentation:
        say(f"Mean IoU {pixels.mean_iou:.1f}%, pixel accuracy {pixels.pixel_accuracy:.1f}%.")
    if defects := found.anomalies:
        say(f"AUROC {defects.auroc:.1f}% on {defects.sound:,} sound and {defects.faulty:,} faulty images.")
        say(f"Detection rate {defects.detection_rate:.1f}%, false alarm rate {defects.false_alarm_rate:.1f}%.")
        if defects.pixel_average_precision is not None:
            say(f"Pixel average precision {defects.pixel_average_precision:.1f}%.")
        section(["decided wrongly"], [[id] for id in defects.errors], MAX_LISTED)
    scores = [(entry.label, entry.image_count, entry.recall, entry.precision, entry.f1) for entry in found.classes]
    section(["class", "images", "recall", "precision", "F1"], scores, MAX_LISTED)
    section(["class", "IoU"], [(entry.label, entry.iou) for entry in pixels.classes] if pixels else [], MAX_LISTED)
    mistakes = [(entry.id, entry.label, entry.predicted, entry.probability) for entry in found.mistakes]
    section(["mistake", "class", "predicted", "probability"], mistakes, MAX_LISTED)


def audit(found: Audit) -> None:
    warn_all(found.notes)
    suspects = counted(len(found.suspect_labels), "suspect label")
    groups = counted(len(found.duplicates), "group")
    say(f"{suspects} and {groups} of duplicates among {counted(found.image_count, 'image')} of {found.database}.")
    rows = [(entry.id, entry.label, entry.suggested, entry.score) for entry in found.suspect_labels]
    section(["image", "label", "suggested", "score"], rows, MAX_LISTED)
    copies = [(number, id) for number, group in enumerate(found.duplicates, 1) for id in group]
    section(["group", "duplicate"], copies, MAX_LISTED)


def _fits_a_cell(name: str, value: object) -> bool:
    return isinstance(value, str | int | float) or (name == "params" and bool(value))
