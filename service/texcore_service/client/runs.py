"""Asking one thing about every image of a folder or a database, several requests at a time, into a table."""

import hashlib
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from texcore.archives.names import Skipped
from texcore.errors import InputError
from texcore_service.client.connection import ServiceError
from texcore_service.client.folders import laid_out, nothing_in
from texcore_service.client.forms import contents_of, to_json
from texcore_service.client.sources import Source, in_database, in_folder
from texcore_service.client.tables import Record, Table
from texcore_service.client.tasks import ENDING_OF_FORMAT, TASKS, PixelTask, RegionTask, TaskName
from texcore_service.replies import Job, Problem, Reply

if TYPE_CHECKING:
    from texcore_service.client.client import Client

MAX_BATCH_IMAGES = 32
MAX_BATCH_SIZE = 4 << 20
"""In the units of `Source.size`."""
FINGERPRINT_DIGITS = 12
ANNOTATIONS_WARNING = "Its annotations were not used. For a row per region, add it to a database and run over that."
RUN_FAULTS = frozenset(
    {"invalid_request", "invalid_params", "invalid_filter", "invalid_json", "filter_too_large"}
    | {
        "model_not_found",
        "database_not_found",
        "cannot_segment",
        "missing_head",
        "too_few_references",
        "weights_unavailable",
    }
    | {"unreachable", "key_required", "overloaded", "storage_full"}
)
"""Refusals that every other image would get too."""


class RunSummary(Reply):
    model: str | None
    output: str
    answered: int = 0
    kept: int = 0
    """Images whose rows the table already had."""
    failed: list[Skipped]
    skipped: list[Skipped]
    """Files that are not images, and folders that cannot be read. They have no row."""


@dataclass
class _Item:
    """An image on its way to the table. One that ends with neither answer nor error keeps the rows that it has."""

    source: Source
    fingerprint: str = ""
    request: dict[str, Any] = field(default_factory=dict)
    """The fields that name the image, while it has yet to be asked about."""
    saved: Path | None = None
    answer: Record | None = None
    error: dict[str, str] | None = None

    def fail(self, fault: InputError | ServiceError | Problem) -> None:
        if fault.code in RUN_FAULTS:
            raise fault if isinstance(fault, ServiceError) else ServiceError(fault.code, fault.detail)
        self.error = {"code": fault.code, "detail": fault.detail}

    def record(self) -> Record:
        answer = dict(self.answer or {})
        names = {"image": self.source.name, "given_label": self.source.label, **answer.pop("image", {})}
        return {**names, **answer, "error": self.error, "fingerprint": self.fingerprint}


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

    def __post_init__(self) -> None:
        if self.save or "format" in self.fields:
            self.fields = {"format": "png"} | self.fields
            if not (
                self.save
                and self._is_pixel_task
                and self.task != "objects"
                and self.fields["format"] in ENDING_OF_FORMAT
            ):
                formats = ", ".join(ENDING_OF_FORMAT)
                detail = f"To save a segmentation or defect map per image, give `save` a folder, and one of {formats}."
                raise ServiceError("invalid_request", detail)

    def over_folder(self, path: Path) -> RunSummary:
        if self.save and path.is_dir() and path.resolve().is_relative_to(self.save.resolve()):
            raise ServiceError("invalid_output", f"{self.save} holds the images. Save into a folder of its own.")
        with laid_out(path, without=self.save) as layout:
            if not layout.bundles:
                raise nothing_in(path, layout.skipped)
            return self._write(in_folder(layout, path), layout.skipped)

    def over_database(self, name: str) -> RunSummary:
        self.fields["database"] = name
        return self._write(in_database(self.client.images(name)), [])

    @property
    def _is_pixel_task(self) -> bool:
        return isinstance(TASKS[self.task], PixelTask)

    @property
    def _uses_masks(self) -> bool:
        return not (self._is_pixel_task or {"region", "regions", "mask", "annotations"} & self.fields.keys())

    def _write(self, sources: Sequence[Source], skipped: list[Skipped]) -> RunSummary:
        run = self._pin()
        table = Table(self.output, run, TASKS[self.task].rows)
        summary = RunSummary(model=self.model, output=str(self.output), failed=[], skipped=skipped)
        fingerprints = []
        # Files are read on this thread, in order, as an archive needs.
        items = (self._item(source, run, table) for source in sources)
        batches = _batches(
            items, 1 if self._is_pixel_task or {"regions", "annotations"} & self.fields.keys() else MAX_BATCH_IMAGES
        )
        with ThreadPoolExecutor(self.parallel) as pool:
            try:
                for item in itertools.chain.from_iterable(
                    pool.map(self._answer, batches, buffersize=self.parallel + 1)
                ):
                    if item.error:
                        summary.failed.append(Skipped(item.source.name, item.error["detail"]))
                    if item.error or item.answer:
                        table.add(item.record())
                    summary.answered += item.answer is not None
                    fingerprints.append(item.fingerprint)
                    self.progress(len(fingerprints) / len(sources))
            finally:
                self._stopped.set()
        table.finish(fingerprints)
        summary.kept = len(sources) - summary.answered - len(summary.failed)
        return summary

    def _pin(self) -> str:
        """Fix the model's version and the fields' files, and digest all that the rows depend on but their images."""
        trained_at = None
        if self.model is not None:
            version = self.client.model(self.model)
            self.model = self.fields["model"] = version.model
            trained_at = version.created_at.isoformat()
        contents = contents_of(self.fields)
        self.fields |= {name: data for name, (file_name, data) in contents.items() if file_name}
        return _digest(self.task, trained_at, self.save and str(self.save), sorted(contents.items()))

    def _item(self, source: Source, run: str, table: Table) -> _Item:
        item = _Item(source)
        try:
            item.request = source.read(with_mask=self._uses_masks)
        except InputError as error:
            item.fail(error)
        item.fingerprint = f"{run}-{_digest(source.name, source.label, source.version, list(item.request.items()))}"
        item.saved = self.save and self.save / _file_name(source.name, ENDING_OF_FORMAT[self.fields["format"]])
        if table.has_answer(item.fingerprint) and (item.saved is None or item.saved.exists()):
            item.request = {}
        return item

    def _answer(self, batch: list[_Item]) -> list[_Item]:
        task, asked = TASKS[self.task], [item for item in batch if item.request]
        try:
            if asked and not self._stopped.is_set():
                self._ask_one(task, *asked) if isinstance(task, PixelTask) else self._ask_together(task, asked)
        except ServiceError as error:
            if len(asked) == 1 or error.code in RUN_FAULTS:
                asked[0].fail(error)
            else:
                for item in asked:
                    self._answer([item])
        return batch

    def _ask_together(self, task: RegionTask, items: list[_Item]) -> None:
        name = "image" if "image" in items[0].request else "image_id"
        images = {f"{name}s": [item.request[name] for item in items]}
        mask = {"mask": items[0].request["mask"]} if "mask" in items[0].request else {}
        for item, outcome in zip(items, task.ask(self.client, **self.fields, **images, **mask).results, strict=True):
            if outcome.answer is None:
                assert outcome.error
                item.fail(outcome.error)
                continue
            item.answer = answer = outcome.answer.model_dump()
            if item.source.has_annotations and self._uses_masks:
                answer["warnings"] = [*answer.get("warnings", ()), ANNOTATIONS_WARNING]

    def _ask_one(self, task: PixelTask, item: _Item) -> None:
        item.answer, file = task.ask(self.client, progress=self._cancel_if_stopped, **self.fields, **item.request)
        if item.saved and file is not None:
            item.saved.parent.mkdir(parents=True, exist_ok=True)
            item.saved.write_bytes(file)
            item.answer["saved"] = str(item.saved)

    def _cancel_if_stopped(self, job: Job) -> None:
        if self._stopped.is_set():
            self.client.cancel(job.id)


def _batches(items: Iterable[_Item], max_images: int) -> Iterator[list[_Item]]:
    """A batch's images share their mask."""
    for _, alike in itertools.groupby(items, lambda item: item.request.get("mask")):
        batch: list[_Item] = []
        for item in alike:
            batch.append(item)
            if len(batch) == max_images or sum(item.source.size for item in batch) >= MAX_BATCH_SIZE:
                yield batch
                batch = []
        if batch:
            yield batch


def _digest(*values: object) -> str:
    def hashed(value: object) -> object:
        if isinstance(value, list | tuple):
            return list(map(hashed, value))
        return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else value

    return hashlib.sha256(to_json(hashed(values))).hexdigest()[:FINGERPRINT_DIGITS]


def _file_name(image: str, ending: str) -> Path:
    """The whole name is kept, so that `a.jpg` and `a.tif` stay apart. No id leads out of the folder or to another's."""
    parts = f"{image}{ending}".split("/")
    escaped = ("".join(quote(c, safe="") if c in '%\\:*?"<>|' else c for c in part) for part in parts)
    return Path(*(f"%{part}" if not part.strip(".") else part for part in escaped))
