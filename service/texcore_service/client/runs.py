"""Asking one thing about every image of a folder or a database, several at a time, into a table."""

import hashlib
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from texcore.archives.names import Skipped
from texcore.errors import InputError
from texcore_service.client.connection import ServiceError, UnreachableError
from texcore_service.client.folders import laid_out
from texcore_service.client.forms import form, to_json
from texcore_service.client.sources import Source, in_database, in_folder
from texcore_service.client.tables import Record, Table
from texcore_service.client.tasks import ENDING_OF_FORMAT, TASKS, TaskName
from texcore_service.replies import Job, Reply

if TYPE_CHECKING:
    from texcore_service.client.client import Client

FINGERPRINT_DIGITS = 12
ANNOTATIONS_WARNING = "Its annotations were not used. For a row per region, add it to a database and run over that."
RUN_FAULTS = frozenset(
    {"invalid_request", "invalid_params", "invalid_filter", "invalid_json", "filter_too_large", "unexpected_reply"}
    | {"model_not_found", "database_not_found", "cannot_segment", "missing_head", "weights_unavailable"}
    | {"key_required", "overloaded"}
)
"""Refusals that every other image would get too."""


class RunSummary(Reply):
    model: str | None
    output: str
    answered: int = 0
    kept: int = 0
    """Images whose rows the table already had."""
    failed: list[Skipped]
    left_out: list[Skipped]
    """Files that are not images, and folders that cannot be read. They have no row."""


@dataclass
class Run:
    client: Client
    task: TaskName
    model: str | None
    fields: dict[str, Any]
    output: Path
    save: Path | None
    parallel: int
    progress: Callable[[float], object]
    _stopped: threading.Event = field(default_factory=threading.Event, init=False)

    def over_folder(self, path: Path) -> RunSummary:
        if self.save and path.resolve().is_relative_to(self.save.resolve()) and path.is_dir():
            raise ServiceError("invalid_output", f"{self.save} holds the images. Save into a folder of its own.")
        with laid_out(path, without=self.save) as (layout, left_out):
            return self._write(in_folder(layout, path), left_out)

    def over_database(self, name: str) -> RunSummary:
        return self._write(in_database(name, self.client.images(name)), [])

    def _write(self, sources: Sequence[Source], left_out: list[Skipped]) -> RunSummary:
        run = self._pin()
        table = Table(self.output, run, TASKS[self.task].rows)
        summary = RunSummary(model=self.model, output=str(self.output), failed=[], left_out=left_out)
        fingerprints = []
        # Files are read on this thread, in order, as an archive needs.
        with ThreadPoolExecutor(self.parallel) as pool:
            try:
                requests = self._requests(sources, run, table)
                for fingerprint, record in pool.map(self._answer, requests, buffersize=2 * self.parallel):
                    fingerprints.append(fingerprint)
                    if record is None:
                        summary.kept += 1
                    else:
                        table.add(record)
                        if error := record["error"]:
                            summary.failed.append(Skipped(record["image"], error["detail"]))
                        else:
                            summary.answered += 1
                    self.progress(len(fingerprints) / len(sources))
            finally:
                self._stopped.set()
        table.finish(fingerprints)
        return summary

    @property
    def _uses_masks(self) -> bool:
        return not (TASKS[self.task].whole_image or {"region", "mask", "annotations"} & self.fields.keys())

    def _pin(self) -> str:
        """Fix the model's version, and digest all that the rows depend on but their images."""
        if self.save or "format" in self.fields:
            self.fields = {"format": "png"} | self.fields
            if not (self.save and TASKS[self.task].whole_image and self.fields["format"] in ENDING_OF_FORMAT):
                formats = ", ".join(ENDING_OF_FORMAT)
                detail = f"Only a task that draws saves files. Give it a folder to save in, and one of {formats}."
                raise ServiceError("invalid_request", detail)
        trained_at = None
        if self.model is not None:
            version = self.client.model(self.model)
            self.model = self.fields["model"] = version.model
            trained_at = version.created_at.isoformat()
        with form(self.fields) as parts:
            contents = {name: data if isinstance(data, bytes) else data.read() for name, (_, data) in parts.items()}
        self.fields |= {name: data for name, data in contents.items() if parts[name][0]}  # files are read once
        return _digest(self.task, trained_at, self.save and str(self.save), dict(sorted(contents.items())))

    def _requests(self, sources: Sequence[Source], run: str, table: Table) -> Iterator[_Request]:
        for source in sources:
            try:
                fields: dict[str, Any] | InputError = source.read(with_mask=self._uses_masks)
            except InputError as error:
                fields = error
            content = None if isinstance(fields, InputError) else fields
            fingerprint = f"{run}-{_digest(source.name, source.label, source.version, content)}"
            saved = self.save and self.save / _file_name(source.name, ENDING_OF_FORMAT[self.fields["format"]])
            is_done = table.has_answer(fingerprint) and (saved is None or saved.exists())
            yield _Request(source, fingerprint, None if is_done else fields, saved)

    def _answer(self, request: _Request) -> tuple[str, Record | None]:
        if request.fields is None or self._stopped.is_set():
            return request.fingerprint, None
        try:
            answer, fault = self._ask(request), None
        except (InputError, ServiceError) as error:
            if isinstance(error, UnreachableError) or error.code in RUN_FAULTS:
                raise
            answer, fault = {}, {"code": error.code, "detail": error.detail}
        names = {"image": request.source.name, "given_label": request.source.label}
        return request.fingerprint, {**names, **answer, "error": fault, "fingerprint": request.fingerprint}

    def _ask(self, request: _Request) -> Record:
        if isinstance(request.fields, InputError):
            raise request.fields
        task = TASKS[self.task]
        following = {"progress": self._cancel_if_stopped} if task.whole_image else {}
        answer, file = task.ask(self.client, **self.fields, **request.fields or {}, **following)
        if request.saved and file is not None:
            request.saved.parent.mkdir(parents=True, exist_ok=True)
            request.saved.write_bytes(file)
            answer["saved"] = str(request.saved)
        if request.source.unused_annotations and self._uses_masks:
            answer["warnings"] = [*answer.get("warnings", ()), ANNOTATIONS_WARNING]
        return {**answer.pop("image", {}), **answer}

    def _cancel_if_stopped(self, job: Job) -> None:
        if self._stopped.is_set() and job.kind == "segmentation":
            self.client.cancel(job.id)


@dataclass(frozen=True)
class _Request:
    source: Source
    fingerprint: str
    fields: dict[str, Any] | InputError | None
    """Those that name the image; or why it cannot be read; or None if the table has its answer."""
    saved: Path | None


def _digest(*values: object) -> str:
    def hashed(value: object) -> object:
        if isinstance(value, dict):
            return {name: hashed(inner) for name, inner in value.items()}
        if isinstance(value, tuple):
            return list(map(hashed, value))
        return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else value

    return hashlib.sha256(to_json(hashed(values))).hexdigest()[:FINGERPRINT_DIGITS]


def _file_name(image: str, ending: str) -> Path:
    """The whole name is kept, so that `a.jpg` and `a.tif` stay apart. No id leads out of the folder or to another's."""
    parts = f"{image}{ending}".split("/")
    escaped = ("".join(quote(c, safe="") if c in '%\\:*?"<>|' else c for c in part) for part in parts)
    return Path(*(f"%{part}" if not part.strip(".") else part for part in escaped))
