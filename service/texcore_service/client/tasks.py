"""What a folder run asks about each image, and the columns that it makes of the answer."""

import base64
import csv
import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from operator import itemgetter
from typing import Any, Literal

from texcore.spreadsheets import inert
from texcore_service.client.queries import QueryCalls
from texcore_service.client.tables import Record, Rows
from texcore_service.replies.batches import Batch

TaskName = Literal["classify", "describe", "features", "segment", "objects", "defects"]
ENDING_OF_FORMAT = {
    "png": ".png",
    "tiff": ".tif",
    "overlay": ".png",
    "confidence": ".png",
    "geojson": ".geojson",
    "coco": ".json",
    "objects": ".csv",
    "geotiff": ".tif",
    "map-geojson": ".geojson",
}
DEFAULT_TOP_K = 3


@dataclass(frozen=True)
class RegionTask:
    """Quick, so images go in batches. A mask beside an image is its region."""

    ask: Callable[..., Batch[Any]]
    """Takes the client and a batch's fields."""
    rows: Rows


@dataclass(frozen=True)
class PixelTask:
    """An image at a time, which may become a job. A mask beside an image is its ground truth, and is not sent."""

    ask: Callable[..., tuple[Record, bytes | None]]
    """Takes the client, `progress` and a request's fields. Gives the answer and, for a `format`, that file."""
    rows: Rows


def _classify(client: QueryCalls, top_k: int = DEFAULT_TOP_K, **fields: Any) -> Batch[Any]:
    return client.classify_images(top_k=top_k, **fields)


def _classes(answer: Record) -> list[dict[str, object]]:
    row: dict[str, object] = {"label": answer["label"]}
    for rank, entry in enumerate(answer["classes"], 1):
        row |= {f"class_{rank}": entry["label"], f"probability_{rank}": round(entry["probability"], 6)}
    nearest: Record = next(iter(answer["matches"]), {})
    return [row | {"match": nearest.get("id"), "match_score": nearest.get("score")}]


def _vector(answer: Record) -> list[dict[str, object]]:
    return [{f"vector_{index}": value for index, value in enumerate(answer["vector"])}]


def _features(answer: Record) -> list[dict[str, object]]:
    """A region that cannot be measured has a warning, and empty cells."""
    return [
        {
            "region": row["key"],
            "region_label": row["label"],
            **{name: (row["region"] or {}).get(name) for name in ("pixels", "area_m2")},
            **dict(zip_longest(answer["columns"], row["values"] or ())),
            "warnings": " ".join(
                [*answer.get("warnings", ()), *row["warnings"], *([row["error"]["detail"]] if row["error"] else [])]
            ),
        }
        for row in answer["rows"]
    ]


def _segment(client: QueryCalls, format: Any = None, **fields: Any) -> tuple[Record, bytes | None]:
    answer = client.segment(**fields).model_dump()
    labels = base64.b64decode(answer.pop("labels_png"))
    return answer, labels if format == "png" else format and client.segment(format=format, **fields)


def _areas(answer: Record) -> list[dict[str, object]]:
    measures = ("fraction", "pixels", "area_m2")
    return [{f"{name}_{area['label']}": area[name] for name in measures for area in answer["classes"] if name in area}]


def _objects(client: QueryCalls, **fields: Any) -> tuple[Record, None]:
    table = client.segment(format="objects", **fields).decode()
    objects = [
        {name: _text(cell) if name == "label" else json.loads(cell) for name, cell in row.items()}
        for row in csv.DictReader(io.StringIO(table, newline=""))
    ]
    return {"model": fields["model"], "objects": objects}, None


def _text(cell: str) -> str:
    """As it was before `inert`."""
    return cell[1:] if inert(cell[1:]) == cell else cell


def _defects(client: QueryCalls, progress: object, format: Any = None, **fields: Any) -> tuple[Record, bytes | None]:
    answer = client.defects(include_map=format == "png", **fields).model_dump()
    drawn = answer.pop("map_png")
    return answer, base64.b64decode(drawn) if drawn else format and client.defects(format=format, **fields)


def _decision(answer: Record) -> list[dict[str, object]]:
    sizes = {"defects": len(answer["defects"]), "defect_pixels": sum(defect["area"] for defect in answer["defects"])}
    return [{name: answer[name] for name in ("anomalous", "score", "threshold")} | sizes]


TASKS: dict[TaskName, RegionTask | PixelTask] = {
    "classify": RegionTask(_classify, _classes),
    "describe": RegionTask(QueryCalls.describe_images, _vector),
    "features": RegionTask(QueryCalls.measure_images, _features),
    "segment": PixelTask(_segment, _areas),
    "objects": PixelTask(_objects, itemgetter("objects")),
    "defects": PixelTask(_defects, _decision),
}
