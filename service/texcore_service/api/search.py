"""Searching by examples, page by page."""

import base64
import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Self

import numpy as np
from fastapi import APIRouter, Request, Response
from pydantic import Discriminator, Field, NonNegativeInt, Tag

from texcore.arrays import Floats
from texcore.errors import InputError
from texcore.model import UNCALIBRATED_WARNING
from texcore.retrieval.index import Hit
from texcore_service.api.bodies import with_body
from texcore_service.api.context import context_of
from texcore_service.api.fields import Body, ModelName
from texcore_service.api.inputs import ImageFields, RegionFields
from texcore_service.api.openapi import documented
from texcore_service.api.queries import MatchFields, as_json
from texcore_service.replies.queries import SearchResults
from texcore_service.runtime import Runtime
from texcore_service.search import Search
from texcore_service.store import versions
from texcore_service.store.sql import Row

router = APIRouter(tags=["queries"])
MAX_EXAMPLES = 32
UNLIKE_WEIGHT = 0.5
"""Rocchio's rule: the mean score against the liked examples, less this much of that against the unliked."""


class ImageExample(RegionFields, ImageFields):
    pass


class VectorExample(Body):
    vector: list[Annotated[float, Field(ge=-1e18, le=1e18)]] = Field(min_length=1, max_length=1_000_000)
    """From `POST /describe`, under the same model version."""


def _kind(example: object) -> str:
    is_vector = "vector" in example if isinstance(example, dict) else isinstance(example, VectorExample)
    return "vector" if is_vector else "image"


Example = Annotated[
    Annotated[ImageExample, Tag("image")] | Annotated[VectorExample, Tag("vector")], Discriminator(_kind)
]


class SearchRequest(MatchFields):
    model: ModelName
    """`name` for the newest version, or `name@3`."""
    like: list[Example] = Field(min_length=1, max_length=MAX_EXAMPLES, examples=[[{"image_id": "denim/1.png"}]])
    unlike: list[Example] = Field([], max_length=MAX_EXAMPLES)
    top_k: int = Field(10, ge=1, le=1000)
    """Matches on a page."""
    min_score: float | None = None
    one_per_picture: bool = False
    """Of the references that were cut from one annotated picture, give only the best."""
    cursor: str | None = Field(None, max_length=1000)
    """The `next_cursor` of the page before."""

    @property
    def digest(self) -> str:
        """Of what decides the ranking, apart from the bytes of files."""
        files = {"__all__": {"image", "mask"}}
        unranked = dict.fromkeys(("model", "top_k", "metadata", "cursor"), True)
        asked = self.model_dump(exclude={"like": files, "unlike": files, **unranked})
        text = json.dumps([self.model.partition("@")[0], asked], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]


class Cursor(Body):
    """Where a page ended. Later pages hold what ranks after its last match, so changes meanwhile shift nothing."""

    version: int = Field(ge=1, le=999_999_999)
    digest: str
    depth: NonNegativeInt
    """About how many references rank before the next page."""
    score: float
    key: int

    @classmethod
    def of(cls, body: SearchRequest) -> Self | None:
        if body.cursor is None:
            return None
        with suppress(ValueError):
            if (cursor := cls.model_validate_json(base64.urlsafe_b64decode(body.cursor))).digest == body.digest:
                return cursor
        raise InputError("invalid_cursor", "The cursor is not from this search. Send it with the request that gave it.")

    def precedes(self, hit: Hit) -> bool:
        return hit.key != self.key and (-hit.score, hit.key) > (-self.score, self.key)

    def __str__(self) -> str:
        return base64.urlsafe_b64encode(self.model_dump_json().encode()).decode()


@router.post("/search", response_model=SearchResults, openapi_extra=documented(SearchRequest))
async def search_references(request: Request) -> Response:
    """The references that are most like some examples and unlike others. Stored examples are left out."""
    runtime = context_of(request).runtime

    def find(body: SearchRequest) -> Response:
        cursor = Cursor.of(body)
        with runtime.store.read() as connection:
            named = f"{body.model.partition('@')[0]}@{cursor.version}" if cursor else body.model
            version = versions.get(connection, named)
        queries, stored, warnings = _described(runtime, version, [*body.like, *body.unlike])
        weights = [1 / len(body.like) for _ in body.like] + [-UNLIKE_WEIGHT / len(body.unlike) for _ in body.unlike]
        search = Search(runtime, version, body.wanting(body.top_k, body.min_score, stored))
        following: Cursor | None = None

        def page() -> Sequence[Hit]:
            nonlocal following
            ranked = _after(cursor, runtime, body, lambda count: search.hits(queries, count, weights))
            following = None
            if len(ranked) > body.top_k:
                place, (key, score, _) = ranked[body.top_k - 1]
                following = Cursor(version=version.number, digest=body.digest, depth=place + 1, score=score, key=key)
            return [hit for _, hit in ranked[: body.top_k]]

        results = SearchResults(
            model=versions.title(version),
            matches=search.matches(page),
            next_cursor=str(following) if following else None,
            warnings=[*dict.fromkeys(warnings), *search.warnings],
        )
        return as_json(results)

    return await with_body(request, SearchRequest, find)


def _described(
    runtime: Runtime, version: Row, examples: Sequence[ImageExample | VectorExample]
) -> tuple[Floats, list[int | None], list[str]]:
    """The examples' descriptors, the keys of those that are stored, and warnings."""
    loaded, descriptors, keys, warnings, pixels = runtime.models.load(version.blob), [], [], [], 0
    for example in examples:
        if isinstance(example, VectorExample):
            descriptors.append(_checked(example.vector, loaded.query_length, loaded.model.method.metric))
            continue
        picture = example.picture(runtime.store, version.database_key)
        picture.narrow(example.selection_in(picture, example.image_name, runtime.settings))
        pixels += picture.box.width * picture.box.height
        runtime.settings.check("max_query_pixels", pixels, f"The examples span {pixels:,} pixels or more", "Send fewer")
        found = loaded.model.classify(picture.region())
        descriptors.append(found.descriptor)
        keys.append(picture.image_key)
        warnings += [*picture.warnings, *(text for text in found.warnings if text != UNCALIBRATED_WARNING)]
    return np.array(descriptors, np.float32), keys, warnings


def _checked(vector: Sequence[float], length: int, metric: str) -> Floats:
    if len(vector) != length:
        raise InputError("invalid_vector", f"The model's vectors have {length} numbers, not {len(vector)}.")
    norm = float(np.linalg.norm(vector)) if metric == "cosine" else 1
    if not norm:
        raise InputError("invalid_vector", "A vector of zeros has no direction to compare.")
    return np.array(np.divide(vector, norm), np.float32)


def _after(
    cursor: Cursor | None, runtime: Runtime, body: SearchRequest, best: Callable[[int], list[Hit]]
) -> list[tuple[int, Hit]]:
    """More than a page of the hits that follow the cursor, if there are that many, with their places in the ranking."""
    count, limit = (cursor.depth if cursor else 0) + body.top_k + 1, runtime.settings.max_matches
    while True:
        runtime.settings.check("max_matches", count, f"The page lies {count:,} references deep", "Narrow the search")
        ranked = list(enumerate(hits := best(count)))
        if body.one_per_picture:
            pictures = runtime.captions.pictures([hit.key for hit in hits])
            ranked = sorted({pictures.get(hit.key, hit.key): (place, hit) for place, hit in ranked[::-1]}.values())
        ranked = [(place, hit) for place, hit in ranked if cursor is None or cursor.precedes(hit)]
        if len(ranked) > body.top_k or len(hits) < count:
            return ranked
        count = max(count + 1, min(4 * count, limit))
