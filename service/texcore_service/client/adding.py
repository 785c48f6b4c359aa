"""Sending a folder in batches, without what the database already holds."""

import hashlib
import io
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from texcore.archives.batches import origin_of, write_batch
from texcore.archives.bundles import Bundle
from texcore.archives.corrections import Corrections
from texcore.archives.layout import Layout
from texcore.archives.names import Skipped
from texcore.archives.summary import summarise
from texcore.errors import InputError
from texcore_service.client.folders import laid_out, nothing_in
from texcore_service.replies import Database, Job, Reply, StoredImage
from texcore_service.replies.imports import ImportPlan, ImportResult

if TYPE_CHECKING:
    from texcore_service.client.client import Client

BATCH_PICTURES = 256
BATCH_BYTES = 16 << 20
BATCHES_AHEAD = 2
"""So that the service imports while the next batch is read and sent."""
MAX_BATCHED_FILE_BYTES = 256 << 20
COUNTS = ("imported", "added", "unchanged", "replaced", "left_out")
Batch = list[tuple[Bundle, bytes]]


class Added(Reply):
    """Counts are of references. An annotated image makes several."""

    database: Database
    imported: int = 0
    """Those added or replaced."""
    added: int = 0
    unchanged: int = 0
    replaced: int = 0
    left_out: int = 0
    """Those whose id is stored with other content, when `replace` was not asked for. They are among `skipped`."""
    skipped: list[Skipped]
    ignored_count: int
    """Hidden and system files, and those that `ignore` names."""
    warnings: list[str]


def plan(path: Path, corrections: Corrections, progress: Callable[[float], Any]) -> ImportPlan:
    with laid_out(path, corrections) as layout:
        return ImportPlan.model_validate(summarise(layout, progress))


@dataclass
class Adding:
    client: Client
    database: str
    replace: bool
    pixel_size: float | None
    progress: Callable[[float], object]
    _held: dict[str, list[StoredImage]] = field(default_factory=lambda: defaultdict(list), init=False)
    """The database's references, by the id of their picture."""
    _done: int = field(default=0, init=False)

    def add(self, path: Path, corrections: Corrections) -> Added:
        with laid_out(path, corrections) as layout:
            if not layout.bundles:
                raise nothing_in(path, layout.skipped)
            added = Added(
                database=self.client.create_database(self.database, exist_ok=True),
                skipped=layout.skipped,
                ignored_count=layout.ignored_count,
                warnings=layout.warnings,
            )
            for image in self.client.images(self.database):
                self._held[image.picture or image.id].append(image)
            first = layout.bundles[0]
            if first.image.name == path.name and first.image.size > MAX_BATCHED_FILE_BYTES and not first.companions:
                self._stream(path, first, added)
            else:
                self._send(layout, added)
        if not (added.imported or added.unchanged or added.left_out):
            raise nothing_in(path, added.skipped)
        added.database = self.client.database(self.database)
        return added

    def _stream(self, path: Path, bundle: Bundle, added: Added) -> None:
        """One large file, such as a slide, which is never held in memory."""
        held, label, metadata = self._held.get(bundle.id), bundle.label, bundle.metadata
        if held:
            with path.open("rb") as file:
                if self._is_unchanged(bundle, hashlib.file_digest(file, "sha256").hexdigest(), None, held):
                    added.unchanged = 1
                    return
            if not self.replace:
                added.left_out = 1
                added.skipped.append(Skipped(bundle.id, "The database holds this id with other content."))
                return
            label, metadata = label or held[0].label, held[0].metadata | metadata
        fields: dict[str, Any] = {"id": bundle.id, "metadata": metadata, "pixel_size": self.pixel_size}
        added.warnings += self.client.add_image(self.database, path, label, **fields).warnings
        added.imported, added.added, added.replaced = 1, int(not held), int(bool(held))

    def _send(self, layout: Layout, added: Added) -> None:
        running: deque[tuple[Job, int]] = deque()
        fields = {"allow_empty": True, "replace": self.replace, "pixel_size": self.pixel_size}
        for batch in _batches(self._changed(layout, added)):
            # Closing frees the bytes now: httpx keeps a request in a cycle until the collector runs.
            with io.BytesIO(write_batch(batch, layout.in_classes)) as archive:
                running.append((self.client.start_archive(self.database, archive, **fields), len(batch)))
            if len(running) > BATCHES_AHEAD:
                self._collect(*running.popleft(), len(layout.bundles), added)
        while running:
            self._collect(*running.popleft(), len(layout.bundles), added)

    def _changed(self, layout: Layout, added: Added) -> Iterator[tuple[Bundle, bytes]]:
        in_classes = layout.in_classes
        for bundle in layout.bundles:
            try:
                data = bundle.content()
            except InputError as error:
                added.skipped.append(Skipped(bundle.image.name, error.detail))
            else:
                held = self._held.get(bundle.id)
                if not held or not self._is_unchanged(
                    bundle, hashlib.sha256(data).hexdigest(), origin_of(bundle, data, in_classes), held
                ):
                    yield bundle, data
                    continue
                added.unchanged += len(held)
            self._done += 1
            self.progress(self._done / len(layout.bundles))

    def _is_unchanged(self, bundle: Bundle, sha256: str, origin: str | None, held: list[StoredImage]) -> bool:
        """Where in doubt, the picture is sent and the service decides."""
        has_shapes = held[0].picture is not None
        if has_shapes and (self.replace or not origin):  # its shapes may have been edited since
            return False
        return all(
            (image.sha256, image.origin, image.page, image.bands) == (sha256, origin, None, None)
            and (has_shapes or bundle.label in (None, image.label))
            and (origin or image.region.bbox == (0, 0, image.image.width, image.image.height))
            and bundle.metadata.items() <= image.metadata.items()
            and self.pixel_size in (None, image.image.pixel_size)
            for image in held
        )

    def _collect(self, job: Job, count: int, total: int, added: Added) -> None:
        job = self.client.wait(job, lambda job: self.progress((self._done + job.progress * count) / total))
        result = ImportResult.model_validate(job.result)
        for name in COUNTS:
            setattr(added, name, getattr(added, name) + getattr(result, name))
        added.skipped += [Skipped(file.name, file.reason) for file in result.skipped]
        added.warnings = list(dict.fromkeys([*added.warnings, *result.warnings]))
        self._done += count


def _batches(pictures: Iterable[tuple[Bundle, bytes]]) -> Iterator[Batch]:
    batch: Batch = []
    size = 0
    for bundle, data in pictures:
        batch.append((bundle, data))
        size += len(data) + sum(file.size for file in bundle.companions.values())
        if len(batch) >= BATCH_PICTURES or size >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
