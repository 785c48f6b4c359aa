"""A layout as a dry run shows it."""

from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any

from texcore.archives.bundles import Bundle
from texcore.archives.layout import Layout
from texcore.archives.names import Skipped
from texcore.errors import InputError
from texcore.stages import Progress, no_progress

MAX_LISTED = 1000
MAX_NAMES_PER_LEVEL = 50


def summarise(layout: Layout, progress: Progress = no_progress) -> dict[str, Any]:
    """Masks and annotations are read, to count their labels. Images are not decoded."""
    skipped, bundles = list(layout.skipped), []
    classes: Counter[str | None] = Counter()
    shape_labels: Counter[str] = Counter()
    for done, bundle in enumerate(layout.bundles):
        progress(done / len(layout.bundles))
        try:
            labels = _labels(bundle, layout)
        except InputError as error:
            skipped.append(Skipped(bundle.image.name, error.detail))
            continue
        bundles.append(bundle)
        classes.update(labels & {bundle.label})
        shape_labels.update(label for label in labels if label not in (bundle.label, None) and label)
    levels = defaultdict(set)
    for bundle in bundles:
        for level, folder in enumerate(bundle.id.split("/")[:-1]):
            levels[level].add(folder)
    return {
        "dry_run": True,
        "image_count": len(bundles),
        "unlabelled_count": classes.pop(None, 0),
        "classes": _counts(classes),
        "shape_labels": _counts(shape_labels),
        "splits": Counter(str(bundle.metadata["split"]) for bundle in bundles if "split" in bundle.metadata),
        "mask_count": sum(bundle.mask is not None for bundle in bundles),
        "annotation_count": sum(bundle.annotations is not None for bundle in bundles),
        "metadata_count": sum(bool(bundle.metadata.keys() - {"split"}) for bundle in bundles),
        "folder_levels": [sorted(levels[level])[:MAX_NAMES_PER_LEVEL] for level in sorted(levels)],
        "images": [_planned(bundle) for bundle in bundles[:MAX_LISTED]],
        "skipped": [asdict(entry) for entry in skipped[:MAX_LISTED]],
        "skipped_count": len(skipped),
        "ignored_count": layout.ignored_count,
        "warnings": layout.warnings,
    }


def _labels(bundle: Bundle, layout: Layout) -> set[str | None]:
    if not (bundle.companions or bundle.fault or bundle.image.fault):
        return {bundle.label}
    from texcore.archives.reading import parts_of  # it loads Numba
    from texcore.images import open_image

    image = open_image(bundle.content(), limits=layout.limits)
    return {label for _, label, _ in parts_of(bundle, image, layout.limits)}


def _counts(counts: Counter[Any]) -> list[dict[str, Any]]:
    return [{"label": label, "image_count": count} for label, count in sorted(counts.items())]


def _planned(bundle: Bundle) -> dict[str, Any]:
    companions = {"mask": None, "annotations": None, "class_names": None}
    found = {str(slot): file.name for slot, file in bundle.companions.items()}
    return {
        "id": bundle.id,
        "file": bundle.image.name,
        "label": bundle.label,
        "metadata": bundle.metadata,
        **companions,
        **found,
    }
