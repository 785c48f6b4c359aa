"""Sending a folder in batches, without what the database already holds."""

import hashlib
import io
import os
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from texcore.archives.batches import origin_of, write_batch
from texcore.archives.layout import Bundle
from texcore.archives.names import Skipped, label_of
from texcore.errors import InputError
from texcore_service.client.folders import laid_out, nothing_in
from texcore_service.replies import Database, Job, Reply, StoredImage

if TYPE_CHECKING:
    from texcore_service.client.client import Client

BATCH_PICTURES = 256
BATCH_BYTES = 16 << 20
BATCHES_AHEAD = 2
"""So that the service imports while the next batch is read and sent."""
Batch = list[tuple[Bundle, bytes]]


class Added(Reply):
    database: Database
    imported: int = 0
    """References that are new or were replaced. An annotated image makes several."""
    replaced: int = 0
    """Files that were sent under an id that the database had."""
    unchanged: int = 0
    skipped: list[Skipped]


def add(
    client: Client,
    database: str,
    path: str | os.PathLike[str],
    label: str | None,
    progress: Callable[[float], object],
) -> Added:
    with laid_out(Path(path)) as (layout, skipped):
        bundles = (
            layout.bundles
            if label is None
            else [_labelled(bundle, unicodedata.normalize("NFC", label.strip())) for bundle in layout.bundles]
        )
        added = Added(database=client.create_database(database, exist_ok=True), skipped=skipped)
        _Sender(client, added, layout.in_classes, progress).send(bundles)
    if not added.imported and not added.unchanged:
        raise nothing_in(Path(path), added.skipped)
    added.database = client.database(database)
    return added


class _Held:
    """What a database holds, in enough detail to tell whether a picture has changed."""

    def __init__(self, images: Iterable[StoredImage]) -> None:
        self.bare: dict[str, tuple[str, str | None] | None] = {}
        self.origins: Counter[str] = Counter()
        for image in images:
            self.bare[image.id] = None if image.origin else (image.sha256, image.label)
            if image.origin:
                self.origins[image.origin] += 1
                self.bare.setdefault(image.id.rpartition("#")[0], None)

    def references_of(self, bundle: Bundle, data: bytes, in_classes: bool) -> int:
        """0 if the picture is missing or has changed."""
        if origin := origin_of(bundle, data, in_classes):
            return self.origins[origin]
        return self.bare.get(bundle.id) == (hashlib.sha256(data).hexdigest(), bundle.label)


class _Sender:
    def __init__(self, client: Client, added: Added, in_classes: bool, progress: Callable[[float], object]) -> None:
        self._client, self._added, self._in_classes, self._progress = client, added, in_classes, progress
        self._held = _Held(client.images(added.database.name))
        self._done = self._total = 0

    def send(self, bundles: list[Bundle]) -> None:
        self._total = len(bundles)
        running: deque[tuple[Job, list[Bundle]]] = deque()
        for batch in _batches(self._changed(bundles)):
            # Closing frees the bytes now: httpx keeps a request in a cycle until the collector runs.
            with io.BytesIO(write_batch(batch, self._in_classes)) as archive:
                job = self._client.start_archive(self._added.database.name, archive, allow_empty=True)
            running.append((job, [bundle for bundle, _ in batch]))
            if len(running) > BATCHES_AHEAD:
                self._collect(*running.popleft())
        while running:
            self._collect(*running.popleft())

    def _changed(self, bundles: list[Bundle]) -> Iterator[tuple[Bundle, bytes]]:
        for bundle in bundles:
            try:
                data = bundle.content()
            except InputError as error:
                self._added.skipped.append(Skipped(bundle.image.name, error.detail))
            else:
                if not (count := self._held.references_of(bundle, data, self._in_classes)):
                    yield bundle, data
                    continue
                self._added.unchanged += count
            self._done += 1
            self._progress(self._done / self._total)

    def _collect(self, job: Job, bundles: list[Bundle]) -> None:
        job = self._client.wait(
            job, lambda job: self._progress((self._done + job.progress * len(bundles)) / self._total)
        )
        assert job.result
        skipped = [Skipped(entry["name"], entry["reason"]) for entry in job.result["skipped"]]
        refused = {entry.name for entry in skipped}
        self._added.imported += job.result["imported"]
        self._added.replaced += sum(
            bundle.id in self._held.bare and bundle.image.name not in refused for bundle in bundles
        )
        self._added.skipped += skipped
        self._done += len(bundles)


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


def _labelled(bundle: Bundle, label: str) -> Bundle:
    """The label leads the id, so that files of one name in two classes do not replace each other."""
    id = bundle.id if not label or label_of(bundle.id) == label else f"{label}/{bundle.id}"
    return replace(bundle, id=id, label=label or None)
