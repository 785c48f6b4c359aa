"""Importing an archive, in batches. The same ids replace, so another attempt can simply start again."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from texcore.archives.names import Skipped
from texcore.archives.reading import ArchivedPicture, read_archive
from texcore.errors import InputError
from texcore.stages import Outputs, Progress, Stage
from texcore_service.errors import printable
from texcore_service.store import uploads
from texcore_service.store.uploads import NewPicture, NewReference
from texcore_worker.assignment import Assignment, Plan, json_result

BATCH_PICTURES = 64
BATCH_PIXELS = 8_000_000
MOST_SKIPS_LISTED = 1000


@dataclass
class _Tally:
    imported: int = 0
    skipped_count: int = 0
    skipped: list[dict[str, str]] = field(default_factory=list)

    def skip(self, name: str, reason: str) -> None:
        self.skipped_count += 1
        if len(self.skipped) < MOST_SKIPS_LISTED:
            self.skipped.append({"name": printable(name), "reason": printable(reason)})


def plan(assignment: Assignment) -> Plan:
    store, job = assignment.store, assignment.job

    def run(part: int, outputs: Outputs, progress: Progress) -> bytes:
        tally = _Tally()
        with tempfile.TemporaryFile() as file:
            for chunk in store.blobs.stream(job.input_blob):
                progress(0)
                file.write(chunk)
            file.seek(0)
            for batch in _batches(read_archive(file, store.settings, progress), tally):
                models = assignment.resources.models
                tally.imported += len(uploads.add(store, models, job.database_key, batch, assignment.transaction))
        if not tally.imported and not job.request["allow_empty"]:
            examples = "".join(f" Skipped {entry['name']!r}: {entry['reason']}" for entry in tally.skipped[:3])
            raise InputError("empty_archive", f"The archive holds no image that can be read.{examples}")
        return json.dumps({"database": job.subject, **vars(tally)}).encode()

    return Plan([Stage("import", run)], json_result)


def _batches(found: Iterable[ArchivedPicture | Skipped], tally: _Tally) -> Iterator[list[NewPicture]]:
    batch: list[NewPicture] = []
    for item in found:
        if isinstance(item, Skipped):
            tally.skip(item.name, item.reason)
            continue
        try:
            references = [NewReference(*reference) for reference in item.references]
            batch.append(NewPicture(item.id, item.data, item.image, references, origin=item.origin))
        except InputError as error:
            tally.skip(item.id, error.detail)
        if len(batch) >= BATCH_PICTURES or sum(new.image.width * new.image.height for new in batch) >= BATCH_PIXELS:
            yield batch
            batch = []
    if batch:
        yield batch
