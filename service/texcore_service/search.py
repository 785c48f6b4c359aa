"""Answering for a region: its class from the model, and its matches from the live index."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from texcore.arrays import Floats
from texcore.region import Box, Region
from texcore.retrieval.filters import Filter
from texcore_service.pictures import extent
from texcore_service.replies import ClassProbability, Match, RegionAnswer
from texcore_service.runtime import Runtime
from texcore_service.store import jobs, versions
from texcore_service.store.sql import Row


@dataclass(frozen=True)
class Wanted:
    top_k: int
    where: Filter | None
    min_score: float | None
    exclude: int | None


@functools.lru_cache(1024)
def thumbnail_path(database: str, id: str, box: Box | None = None) -> str:
    path = f"/databases/{quote(database)}/thumbnails/{quote(id, safe='')}"
    return path if box is None else f"{path}?bbox={','.join(map(str, box))}"


class Search:
    """One model version, as its database stood when the request came."""

    def __init__(self, runtime: Runtime, version: Row) -> None:
        self._runtime, self._version = runtime, version
        self._loaded = runtime.models.load(version.blob)
        self._warnings = self._check()

    def answer(self, region: Region, wanted: Wanted, warnings: Sequence[str]) -> RegionAnswer:
        found = self._loaded.model.classify(region)
        return RegionAnswer(
            label=found.label,
            classes=[ClassProbability(label=label, probability=p) for label, p in found.classes[: wanted.top_k]],
            matches=self._matches(found.descriptor, wanted) if self._version.database else [],
            region=extent(region),
            warnings=[*warnings, *found.warnings, *self._warnings],
        )

    def _matches(self, descriptor: Floats, wanted: Wanted) -> list[Match]:
        version = self._version
        while True:
            hits = self._loaded.index(version).search(
                descriptor, wanted.top_k, where=wanted.where, min_score=wanted.min_score, exclude=wanted.exclude
            )
            captions = self._runtime.captions.of([hit.key for hit in hits])
            if len(captions) == len(hits):
                break
            # A hit has just been deleted or replaced: catch up, and rank again.
            with self._runtime.store.read() as connection:
                version = versions.get(connection, versions.title(version))
            if version.database is None:
                return []
        return [
            Match(
                id=(caption := captions[hit.key]).id,
                label=caption.label,
                score=hit.score,
                metadata=caption.metadata,
                bbox=hit.box,
                thumbnail=thumbnail_path(version.database, caption.id, hit.box),
            )
            for hit in hits
        ]

    def _check(self) -> list[str]:
        version = self._version
        if version.database is None:
            return ["The model has no database, so there are no matches."]
        warnings = catch_up(self._runtime, version)
        if new := sorted(label for label in self._loaded.index(version).labels() - self._loaded.classes if label):
            shown = ", ".join(map(repr, new[:5])) + (f" and {len(new) - 5} more" if len(new) > 5 else "")
            warnings.append(f"The database has classes that the model has not learned ({shown}). Train it again.")
        return warnings


def catch_up(runtime: Runtime, version: Row) -> list[str]:
    """Start the job that describes the images which an older version lacks. Returns a warning while it does."""
    if not version.behind:
        return []
    title = versions.title(version)
    with runtime.store.read() as connection:
        running = jobs.active(connection, kind="indexing", subject=title)
    if not running:
        runtime.submit(jobs.Order("indexing", title, version.database_key, {"version_key": version.key}))
    return [f"{title} is catching up with images that were added after a newer version, so matches may lack them."]
