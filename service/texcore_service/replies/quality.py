"""How good a model is, and how good the labels are. Scores are in per cent."""

from texcore_service.replies.base import Reply


class ClassScores(Reply):
    label: str
    image_count: int
    recall: float | None
    """Null for a class that no test image has."""
    precision: float | None
    """Null for a class that was never the answer."""
    f1: float


class ConfusionCell(Reply):
    label: str
    predicted: str | None
    """Null for images that the model refused."""
    count: int


class CalibrationBin(Reply):
    confidence: float
    accuracy: float
    count: int


class CalibrationScores(Reply):
    error: float
    """The expected calibration error: the mean gap between confidence and accuracy."""
    bins: list[CalibrationBin]


class Mistake(Reply):
    id: str
    label: str
    predicted: str | None
    probability: float
    """Of `predicted`, from 0 to 1."""
    thumbnail: str


class ClassIou(Reply):
    label: str
    iou: float
    pixels: int


class SegmentationScores(Reply):
    mean_iou: float
    pixel_accuracy: float
    classes: list[ClassIou]


class AnomalyScores(Reply):
    sound: int
    faulty: int
    auroc: float
    pixel_average_precision: float | None
    """Null without masks."""
    detection_rate: float
    false_alarm_rate: float
    threshold: float
    errors: list[str]
    """The ids that were decided wrongly."""


class Evaluation(Reply):
    model: str
    database: str
    image_count: int
    """Of labelled references."""
    accuracy: float | None
    """Null for a model with fewer than two classes."""
    accuracy_interval: tuple[float, float] | None
    """With 95% confidence."""
    balanced_accuracy: float | None
    """The mean recall of the classes."""
    unseen_accuracy: float | None
    """Without the images in `trained_on`."""
    classes: list[ClassScores]
    confusion: list[ConfusionCell]
    """Cells that are not empty."""
    calibration: CalibrationScores | None
    mistake_count: int
    mistakes: list[Mistake]
    """The surest first, and at most 1,000."""
    trained_on: list[str]
    """The ids of the test images that share pixels with a training image."""
    segmentation: SegmentationScores | None
    """If there are masks and the model can segment."""
    anomalies: AnomalyScores | None
    """If there are sound and faulty images and the model can tell them apart."""
    notes: list[str]


class SuspectLabel(Reply):
    id: str
    label: str
    suggested: str
    score: float
    """By how much its neighbours prefer `suggested`, from 0 to about 1."""
    thumbnail: str


class Audit(Reply):
    model: str
    database: str
    image_count: int
    suspect_labels: list[SuspectLabel]
    """Likeliest first."""
    duplicates: list[list[str]]
    """Groups of ids, exact and near duplicates alike."""
    exact_duplicates: list[list[str]]
    """Groups with the very same pixels."""
    notes: list[str]
