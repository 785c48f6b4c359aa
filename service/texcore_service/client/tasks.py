"""What a folder run asks about each image, and the columns that it makes of the answer."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from texcore_service.client.queries import QueryCalls
from texcore_service.client.tables import Record, Rows

TaskName = Literal["classify", "describe", "segment"]
ENDING_OF_FORMAT = {
    "png": ".png",
    "overlay": ".png",
    "confidence": ".png",
    "geojson": ".geojson",
    "coco": ".json",
}
DEFAULT_TOP_K = 3


@dataclass(frozen=True)
class Task:
    ask: Callable[..., tuple[Record, bytes | None]]
    """Takes the client and a request's fields. Gives the answer and, if a `format` is among them, that file."""
    rows: Rows
    whole_image: bool = False
    """It draws on the image, so it can save files and may become a job. A mask beside the image is its ground truth."""


def _classify(client: QueryCalls, top_k: int = DEFAULT_TOP_K, **fields: Any) -> tuple[Record, None]:
    return client.classify(top_k=top_k, **fields).model_dump(), None


def _classes(answer: Record) -> list[dict[str, object]]:
    row: dict[str, object] = {"label": answer["label"]}
    for rank, entry in enumerate(answer["classes"], 1):
        row |= {f"class_{rank}": entry["label"], f"probability_{rank}": round(entry["probability"], 6)}
    nearest: Record = next(iter(answer["matches"]), {})
    return [row | {"match": nearest.get("id"), "match_score": nearest.get("score")}]


def _describe(client: QueryCalls, **fields: Any) -> tuple[Record, None]:
    return client.describe(**fields).model_dump(), None


def _vector(answer: Record) -> list[dict[str, object]]:
    return [{f"vector_{index}": value for index, value in enumerate(answer["vector"])}]


def _segment(client: QueryCalls, format: Any = None, **fields: Any) -> tuple[Record, bytes | None]:
    answer = client.segment(**fields).model_dump()
    labels = base64.b64decode(answer.pop("labels_png"))
    return answer, labels if format == "png" else format and client.segment(format=format, **fields)


def _areas(answer: Record) -> list[dict[str, object]]:
    return [{f"pixels_{area['label']}": area["pixels"] for area in answer["classes"]}]


TASKS: dict[TaskName, Task] = {
    "classify": Task(_classify, _classes),
    "describe": Task(_describe, _vector),
    "segment": Task(_segment, _areas, whole_image=True),
}
