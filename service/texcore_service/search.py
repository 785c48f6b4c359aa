"""Answering for a region: its class from the model, and its matches from the live index."""

import functools
import json
import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from texcore.arrays import Floats
from texcore.region import Box, Region
from texcore.retrieval.filters import Filter
from texcore.retrieval.index import Hit
from texcore.studies.findings import shortlist
from texcore_service.pictures import extent
from texcore_service.replies import ClassProbability, Match, RegionAnswer
from texcore_service.runtime import Runtime
from texcore_service.store import jobs, versions
from texcore_service.store.captions import Caption
from texcore_service.store.sql import Row, chunks


@dataclass(frozen=True)
class Wanted:
    top_k: int
    where: Filter | None
    min_score: float | None
    exclude: Sequence[int]
    metadata_keys: frozenset[str] | None
    """None for all."""


@functools.lru_cache(1024)
def thumbnail_path(database: str, id: str, box: Box | None = None) -> str:
    path = f"/databases/{quote(database)}/thumbnails/{quote(id, safe='')}"
    return path if box is None else f"{path}?bbox={','.join(map(str, box))}"


class Search:
    """One request to one model version, as its database stood when the request came."""

    def __init__(self, runtime: Runtime, version: Row, wanted: Wanted) -> None:
        self._runtime, self._version, self._wanted = runtime, version, wanted
        self._loaded = runtime.models.load(version.blob)
        self._captions: dict[int, Caption] = {}
        self._metadata_bytes, self._counting = 0, threading.Lock()
        self.warnings = catch_up(runtime, version)
        if version.database is None:
            self.warnings = ["The model has no database, so there are no matches."]

    def answer(self, region: Region, warnings: Sequence[str]) -> RegionAnswer:
        found, top_k = self._loaded.model.classify(region), self._wanted.top_k
        return RegionAnswer(
            label=found.label,
            classes=[ClassProbability(label=label, probability=p) for label, p in found.classes[:top_k]],
            matches=self.matches(lambda: self.hits(found.descriptor, top_k)),
            region=extent(region),
            warnings=[*warnings, *found.warnings, *self.warnings, *self._class_warnings],
        )

    def hits(self, query: Floats, count: int, weights: Sequence[float] | None = None) -> list[Hit]:
        version, wanted = self._version, self._wanted
        if version.database is None:
            return []
        hits = self._loaded.index(version).search(
            query, count, where=wanted.where, min_score=wanted.min_score, exclude=wanted.exclude, weights=weights
        )
        return [hit for hit in hits if math.isfinite(hit.score)]

    def matches(self, rank: Callable[[], Sequence[Hit]]) -> list[Match]:
        while True:
            database, hits = self._version.database, rank()
            if self._fetch_captions([hit.key for hit in hits]):
                break
            # A hit has just been deleted or replaced: catch up, and rank again.
            with self._runtime.store.read() as connection:
                self._version = versions.get(connection, versions.title(self._version))
        with self._counting:
            self._metadata_bytes += sum(self._captions[hit.key].metadata_bytes for hit in hits)
        self.check_reply_size()
        return [
            Match(
                id=(caption := self._captions[hit.key]).id,
                label=caption.label,
                score=hit.score,
                metadata=caption.metadata,
                bbox=hit.box,
                thumbnail=thumbnail_path(database, caption.id, hit.box),
            )
            for hit in hits
        ]

    def check_reply_size(self) -> None:
        found = f"The matches have {self._metadata_bytes:,} bytes of metadata or more"
        remedy = "Name the keys that you need in `metadata`, ask for fewer matches"
        self._runtime.settings.check("max_reply_metadata_bytes", self._metadata_bytes, found, remedy)

    def _fetch_captions(self, keys: Sequence[int]) -> bool:
        """False if one is gone."""
        names = self._wanted.metadata_keys
        for some in chunks([key for key in keys if key not in self._captions]):
            for key, caption in self._runtime.captions.of(some, self._version.sequence).items():
                if names is not None:
                    kept = {name: value for name, value in caption.metadata.items() if name in names}
                    caption = caption._replace(metadata=kept, metadata_bytes=len(json.dumps(kept)))
                self._captions[key] = caption
        return all(key in self._captions for key in keys)

    @functools.cached_property
    def _class_warnings(self) -> list[str]:
        labels = self._loaded.index(self._version).labels() if self._version.database else frozenset()
        if new := sorted(labels - self._loaded.classes):
            shown = shortlist(list(map(repr, new)))
            return [f"The database has classes that the model has not learned ({shown}). Train it again."]
        return []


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
