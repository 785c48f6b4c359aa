"""What the service answers. The client reads replies with the same classes, so this imports only Pydantic."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
JobKind = Literal["archive", "training", "model-import", "indexing", "comparison", "segmentation"]
Bbox = tuple[int, int, int, int]


class Reply(BaseModel):
    model_config = ConfigDict(
        from_attributes=True,
        defer_build=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


class Problem(Reply):
    """An RFC 9457 problem."""

    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    code: str = Field(examples=["model_not_found"])
    """Stable: programs may rely on it."""
    detail: str
    """The cause and the remedy."""


class Page[T](Reply):
    items: list[T]
    next_cursor: str | None
    """Send as `cursor` for the next page; null on the last."""


class Health(Reply):
    status: Literal["ok"] = "ok"


class ClassCount(Reply):
    label: str = Field(examples=["linen"])
    image_count: int


class DatabaseSummary(Reply):
    name: str = Field(examples=["fabrics"])
    image_count: int
    created_at: datetime


class Database(DatabaseSummary):
    classes: list[ClassCount]


class Size(Reply):
    """Of the image as displayed."""

    width: int = Field(examples=[640])
    height: int = Field(examples=[480])


class Extent(Reply):
    pixels: int = Field(examples=[1264])
    bbox: Bbox = Field(examples=[[10, 12, 41, 40]])
    """x, y, width, height"""


class StoredImage(Reply):
    id: str = Field(examples=["linen/a.png"])
    label: str | None
    metadata: dict[str, Any]
    image: Size
    region: Extent
    sha256: str
    """Of the file as it was uploaded."""
    origin: str | None
    """For an image that came in an archive with a mask or annotations: a digest of them together."""
    thumbnail: str
    """The path of a small PNG."""
    created_at: datetime


class Upload(StoredImage):
    warnings: list[str]


class AnnotatedUpload(Reply):
    items: list[StoredImage]
    warnings: list[str]


class TrainingData(Reply):
    database: str
    image_count: int
    classes: list[ClassCount]
    sha256: str
    """Covers every reference's id, label, file and region."""


class ModelVersion(Reply):
    model: str = Field(examples=["fabrics@1"])
    name: str
    version: int
    database: str | None
    """Where matches come from; null once that database is deleted."""
    method: str
    params: dict[str, Any]
    seed: int
    classes: list[str]
    calibrated: bool
    colour: bool
    window: tuple[float, float]
    """The intensities that the model reads as 0 and 1."""
    metric: str
    can_segment: bool
    trained_on: TrainingData | None
    """Null for an imported model."""
    sha256: str
    """Of the exported file."""
    bytes: int
    created_at: datetime


class SeenReference(Reply):
    id: str
    label: str | None
    sha256: str


class MethodInfo(Reply):
    name: str
    summary: str
    default: bool
    needs_labels: bool
    needs_download: bool
    params: dict[str, Any]
    """JSON Schema of `params` at training."""
    segment_params: dict[str, Any] | None
    """JSON Schema of `params` at segmentation; null if the method cannot segment."""


class ProtocolInfo(Reply):
    name: str
    params: dict[str, Any]
    """JSON Schema"""


class JobSummary(Reply):
    id: str
    kind: JobKind
    subject: str
    """The database or model that the job is about."""
    state: JobState
    progress: float = Field(ge=0, le=1)
    error: Problem | None
    created_at: datetime
    ended_at: datetime | None


class Job(JobSummary):
    result: dict[str, Any] | None
    """By kind: an archive's counts and skipped files, a model version, a comparison's `rows`, or a segmentation."""


class ClassProbability(Reply):
    label: str = Field(examples=["linen"])
    probability: float = Field(examples=[0.97])


class Match(Reply):
    id: str = Field(examples=["linen/a.png"])
    label: str | None
    score: float = Field(examples=[0.91])
    """Higher is nearer."""
    metadata: dict[str, Any]
    bbox: Bbox
    """Where in the reference's image its best tile lies."""
    thumbnail: str


class RegionAnswer(Reply):
    label: str | None
    """Null when the region is flat or unlike every class, or the model has no classes."""
    classes: list[ClassProbability]
    matches: list[Match]
    region: Extent
    warnings: list[str]


class Classification(RegionAnswer):
    model: str = Field(examples=["fabrics@1"])
    image: Size


class RegionOutcome(Reply):
    key: str
    """The region's place in `regions`, or its key in `annotations`."""
    status: int
    """200 with an `answer`, or 4xx with an `error`."""
    answer: RegionAnswer | None = None
    error: Problem | None = None


class Classifications(Reply):
    model: str
    image: Size
    results: list[RegionOutcome]


class Description(Reply):
    model: str
    metric: str = Field(examples=["cosine"])
    vector: list[float]
    region: Extent
    image: Size
    warnings: list[str]


class Vector(Reply):
    """One line of an export: one tile of one reference. A reference's first line is the whole of it."""

    id: str
    label: str | None
    metadata: dict[str, Any]
    bbox: Bbox
    vector: list[float]


class ClassArea(Reply):
    index: int = Field(examples=[1])
    label: str = Field(examples=["linen"])
    pixels: int = Field(examples=[20480])
    colour: str = Field(examples=["#0072b2"])


class Segments(Reply):
    model: str = Field(examples=["fabrics@1"])
    classes: list[ClassArea]
    labels_png: str
    """A base64 PNG of class indices, the size of the image; 0 is no data."""
    image: Size
    warnings: list[str]
