"""The results of an archive's job."""

from typing import Any, Literal

from texcore_service.replies.base import ClassCount, Reply


class SkippedFile(Reply):
    name: str
    reason: str


class _Unused(Reply):
    skipped: list[SkippedFile] = []  # noqa: RUF012
    """The first 1,000 files that were not used, each with the reason."""
    skipped_count: int = 0
    ignored_count: int = 0
    """Hidden and system files, and those that `ignore` names."""
    warnings: list[str] = []  # noqa: RUF012


class ImportResult(_Unused):
    """Counts are of references. An annotated image makes several."""

    database: str
    imported: int = 0
    """Those added or replaced."""
    added: int = 0
    unchanged: int = 0
    replaced: int = 0
    left_out: int = 0
    """Those whose id is stored with other content, when `replace` was not asked for. They are among `skipped`."""


class PlannedImage(Reply):
    id: str
    file: str
    label: str | None
    mask: str | None
    annotations: str | None
    class_names: str | None
    metadata: dict[str, Any]


class ImportPlan(_Unused):
    """What importing would do. Counts are of images."""

    dry_run: Literal[True] = True
    image_count: int
    classes: list[ClassCount]
    """From folders and tables."""
    shape_labels: list[ClassCount]
    """From inside masks and annotation files."""
    unlabelled_count: int
    splits: dict[str, int]
    mask_count: int
    annotation_count: int
    metadata_count: int
    folder_levels: list[list[str]]
    """Some of the folders at each level, to choose `class_level` by."""
    images: list[PlannedImage]
    """The first 1,000."""
