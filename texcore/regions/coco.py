"""COCO: a segmentation, an annotation, a list of annotations, or a file for many images."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from texcore.errors import InputError
from texcore.regions import run_lengths
from texcore.regions.canvas import Canvas
from texcore.regions.polygons import Polygon
from texcore.regions.shapes import Shape, rectangle, turned
from texcore.regions.values import expect, invalid, listed, numbers, text_of

Document = dict[str, Any]


def is_dataset(document: object) -> bool:
    return isinstance(document, dict) and isinstance(document.get("annotations"), list)


def is_foreign(document: Document) -> bool:
    """Other tools, such as Darwin, also keep a list named `annotations`."""
    fields = {"image_id", "category_id", "segmentation", "bbox"}
    return any(isinstance(item, dict) and not fields & item.keys() for item in document["annotations"][:1])


def split_dataset(document: Document) -> Iterator[tuple[str, Document]]:
    """Each image's file name, with a file for that image alone."""
    categories = {text_of(item.get("id")): item for item in _objects(document, "categories")}
    by_image = defaultdict(list)
    for annotation in _objects(document, "annotations"):
        by_image[text_of(annotation.get("image_id"))].append(annotation)
    images = _objects(document, "images") or [{"id": id} for id in by_image]
    for image in images:
        annotations = by_image.pop(text_of(image.get("id")), []) + (by_image[None] if len(images) == 1 else [])
        used = dict.fromkeys(text_of(annotation.get("category_id")) for annotation in annotations)
        named = [categories[id] for id in used if id in categories]
        name = (text_of(image.get("file_name")) or text_of(image.get("id")) or "").replace("\\", "/")
        yield name, {"images": [image], "annotations": annotations, "categories": named}


def shared_ending(name: str, other: str) -> int:
    """How many folders and file names two paths have in common at their ends, whatever their case and extension."""
    ours, theirs = (_parts(path)[::-1] for path in (name, other))
    pairs = list(zip(ours, theirs, strict=False))
    return next((count for count, (one, two) in enumerate(pairs) if one != two), len(pairs))


def read_dataset(document: Document, canvas: Canvas, image_name: str | None) -> list[Shape]:
    images = list(split_dataset(document))
    if not images:
        return []
    chosen = images[0][1] if len(images) == 1 else _choose(images, canvas, image_name)
    image = chosen["images"][0]
    canvas.check_size(image.get("width") or None, image.get("height") or None, "The region's COCO file is for")
    names = {text_of(category.get("id")): text_of(category.get("name")) for category in chosen["categories"]}
    canvas.check_regions(len(chosen["annotations"]))
    shapes = []
    for place, annotation in enumerate(chosen["annotations"], 1):
        category = text_of(annotation.get("category_id"))
        shape = Shape(text_of(annotation.get("id")) or str(place), names.get(category) or category)
        if annotation.get("segmentation"):
            add_segmentation(annotation["segmentation"], shape, canvas)
        elif "segments_info" in annotation:
            raise invalid("a panoptic COCO file keeps its regions in PNG files; send the PNG as a mask")
        elif annotation.get("bbox"):
            attributes = annotation.get("attributes")
            rotation = attributes.get("rotation") if isinstance(attributes, dict) else None  # CVAT's
            shape.polygons.append(turned(box(annotation["bbox"]), *numbers([rotation or 0], "`rotation`")))
        shapes.append(shape)
    return shapes


def add_segmentation(segmentation: object, shape: Shape, canvas: Canvas) -> None:
    if isinstance(segmentation, dict):
        size = segmentation.get("size")
        if not isinstance(size, list) or len(size) != 2:
            raise invalid("run lengths need `size`, as [height, width]")
        canvas.check_size(size[1], size[0], "The region's run lengths are for")
        runs = run_lengths.read_counts(segmentation.get("counts"), canvas)
        shape.patches.append(lambda: run_lengths.paint(runs, canvas))
        return
    outlines = expect(segmentation, list, "`segmentation`")
    for outline in outlines if outlines and isinstance(outlines[0], list) else [outlines]:
        canvas.spend_vertices(max(len(expect(outline, list, "a COCO polygon")) // 2, 3))
        if len(outline) % 2:
            raise invalid("a COCO polygon is [x1, y1, x2, y2, …], so its length must be even")
        points = numbers(outline, "a COCO polygon").reshape(-1, 2)
        if len(points) > 2:
            shape.polygons.append([points])


def box(bbox: object) -> Polygon:
    values = numbers(expect(bbox, list, "`bbox`"), "`bbox`")
    if len(values) != 4 or values[2:].min() < 0:
        raise invalid("`bbox` must be [x, y, width, height], with no side below zero")
    x, y, width, height = values
    return rectangle(x, y, x + width, y + height)


def _objects(document: Document, name: str) -> list[Document]:
    return [expect(item, dict, f"each of `{name}`") for item in expect(document.get(name) or [], list, f"`{name}`")]


def _parts(path: str) -> list[str]:
    file = PurePosixPath((text_of(path) or "").replace("\\", "/").casefold())
    return [*file.parent.parts, file.stem]


def _choose(images: list[tuple[str, Document]], canvas: Canvas, image_name: str | None) -> Document:
    """By file name, or else the only image of the right size."""
    scores = [(shared_ending(name, image_name), name == image_name) if image_name else (0, False) for name, _ in images]
    best = max(scores)
    found = [image for image, score in zip(images, scores, strict=True) if score == best]
    if len(found) > 1:
        sizes = [(part["images"][0].get("width"), part["images"][0].get("height")) for _, part in found]
        found = [image for image, size in zip(found, sizes, strict=True) if canvas.has_size(*size)]
        if len(found) != 1:
            raise InputError(
                "several_images",
                f"The region's COCO file describes {len(images):,} images ({listed((n for n, _ in images), 5)}). "
                "Send the image under its name in that file, or send only its annotations.",
            )
        canvas.warnings.append(f"The COCO file's {listed([found[0][0]])} was used, as the only image of this size.")
    return found[0][1]
