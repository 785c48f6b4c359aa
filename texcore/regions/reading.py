"""From a file's shapes to selections: all of them as one, those that a selector names, or each on its own."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from texcore.errors import InputError
from texcore.images import Image, open_image
from texcore.images.image import is_image
from texcore.images.selection import Selection
from texcore.limits import DEFAULT_LIMITS, Limits
from texcore.regions.canvas import CLIPPED, Canvas
from texcore.regions.class_names import BACKGROUND, IGNORED, ClassNames, from_zero
from texcore.regions.documents import read_shapes
from texcore.regions.json_text import parse_json
from texcore.regions.masks import read_labels
from texcore.regions.polygons import fill
from texcore.regions.shapes import NO_AREA, Annotation, Shape
from texcore.regions.strokes import draw_stroke
from texcore.regions.values import listed, text_of
from texcore.regions.voc import read_voc
from texcore.regions.yolo import read_yolo

NOT_CLASSES = (IGNORED, BACKGROUND)
NO_SHAPE = "The region is empty: it holds no shape for this image. Draw a polygon, box or circle."


def read_region(
    document: Any,
    width: int,
    height: int,
    *,
    select: str | None = None,
    image_name: str | None = None,
    image: Image | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Selection:
    """The union of the shapes in parsed JSON, or of those that `select` names by label, name or `#key`.

    `image_name` finds the image in a COCO file that describes several. `image` places map coordinates, and shapes
    that name their plane of a stack.
    """
    canvas = Canvas(width, height, limits, image)
    shapes = read_shapes(document, canvas, image_name)
    page_of = _pages(shapes, canvas)
    shapes = _chosen(_with_area(shapes, canvas), select)
    if image and image.page is not None:
        shapes = [shape for shape in shapes if page_of(shape) == image.page] or shapes
    page, *others = sorted({page_of(shape) for shape in shapes}, key=lambda page: page or 0)
    if others:
        detail = f"The region's shapes lie on pages {listed(map(str, [page, *others]))}. Name one with `page`."
        raise InputError("image_stack", detail)
    labels = [shape.label for shape in shapes if shape.label]
    if len(set(labels)) > 1:
        canvas.warnings.append(f"The region joins shapes labelled {listed(labels)}. Name one label with `select`.")
    return replace(_whole(shapes, canvas), page=page)


def read_mask(
    data: bytes,
    width: int,
    height: int,
    *,
    select: str | None = None,
    void: bool | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Selection:
    """The one label of a mask image, or the one that `select` names by value or as `#rrggbb`."""
    canvas = Canvas(width, height, limits)
    shapes = _chosen(_mask_shapes(data, canvas, None, exact=select is not None, void=void), select)
    if len(shapes) > 1:
        raise InputError(
            "several_labels",
            f"The mask holds {len(shapes):,} labels: {listed(shape.label or shape.key for shape in shapes)}. "
            "Name one with `select`, or send a mask of one label.",
        )
    return _whole(shapes, canvas)


def read_annotations(
    data: bytes,
    width: int,
    height: int,
    *,
    image_name: str | None = None,
    class_names: ClassNames | None = None,
    void: bool | None = None,
    image: Image | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> list[Annotation]:
    """Each labelled region of an annotation file or indexed mask, or each region if none has a label. Never empty.

    `class_names` name a mask's values or YOLO's numbers. `void` says whether a mask's 255 is to be ignored, if that is
    known. Lines and points are strokes one pixel wide. Warnings about the file as a whole go with the first region.
    """
    canvas = Canvas(width, height, limits, image)
    if is_image(data):
        shapes = _mask_shapes(data, canvas, class_names, exact=bool(class_names), void=void)
    else:
        shapes = _file_shapes(data, canvas, image_name, class_names)
    page_of = _pages(shapes, canvas)
    if not shapes:
        raise InputError("empty_region", NO_SHAPE)
    shapes = _chosen(shapes, None)
    wanted = [shape for shape in shapes if shape.label] or shapes
    if len(wanted) < len(shapes):
        canvas.warnings.append(f"{len(shapes) - len(wanted):,} shape(s) without a label were left out.")
    drawn = [(shape, _draw([shape], canvas, strokes=True)) for shape in wanted]
    found = [
        Annotation(shape.key, shape.label, replace(selection, page=page_of(shape)))
        for shape, selection in drawn
        if selection
    ]
    if not found:
        raise _nothing_left(canvas)
    if lost := [f"#{shape.key}" for shape, selection in drawn if not selection]:
        canvas.warnings.append(f"Shapes that hold no pixel of the image were left out: {listed(lost)}.")
    return [found[0]._replace(selection=_warned(found[0].selection, canvas.warnings)), *found[1:]]


def mask_values(data: bytes, limits: Limits, *, exact: bool) -> set[str]:
    """The values, or `#rrggbb` colours, that a mask holds. One with soft edges holds 255."""
    image = open_image(data, limits=limits)
    shapes = read_labels(image, Canvas(image.width, image.height, limits), None, exact, void=False)
    return {shape.label or "255" for shape in shapes}


def _file_shapes(data: bytes, canvas: Canvas, image_name: str | None, class_names: ClassNames | None) -> list[Shape]:
    """Of JSON, VOC's XML or YOLO's text."""
    encoding = json.detect_encoding(data)
    first = data[:1024].decode(encoding, "ignore").lstrip()[:1]
    if first == "<":
        return read_voc(data, canvas)
    if first.isdigit():
        return read_yolo(data.decode(encoding, "replace"), canvas, from_zero(class_names or ()))
    return read_shapes(parse_json(data, "annotation file", canvas.limits), canvas, image_name)


def _pages(shapes: list[Shape], canvas: Canvas) -> Callable[[Shape], int | None]:
    """Each shape's page, if the image is a stack and the file names planes. QuPath leaves the first unnamed."""
    if canvas.image is None or canvas.image.raster.page_count == 1 or not any(shape.plane for shape in shapes):
        return lambda shape: None
    page_at = canvas.image.raster.page_at
    return lambda shape: page_at(*(shape.plane or (0, 0)))


def _mask_shapes(
    data: bytes, canvas: Canvas, class_names: ClassNames | None, *, exact: bool, void: bool | None
) -> list[Shape]:
    try:
        shapes = read_labels(open_image(data, limits=canvas.limits), canvas, class_names, exact, void)
    except InputError as error:
        if "mask" in error.detail:
            raise
        raise type(error)(error.code, f"The mask cannot be used. {error.detail}") from error
    if not shapes:
        raise InputError(
            "empty_region", "The mask is empty: it is all 0, black or transparent. Paint the region white."
        )
    return shapes


def _with_area(shapes: list[Shape], canvas: Canvas) -> list[Shape]:
    solid = [shape for shape in shapes if shape.polygons or shape.patches]
    if not solid:
        thin = "The region is empty: it holds only points and lines, which have no area. Draw a polygon, box or circle."
        raise InputError("empty_region", thin if shapes else NO_SHAPE)
    if len(solid) < len(shapes):
        canvas.warnings.append(NO_AREA)
    return solid


def _chosen(shapes: list[Shape], select: str | None) -> list[Shape]:
    if (word := text_of(select)) is None:
        if classes := [shape for shape in shapes if shape.label not in NOT_CLASSES]:
            return classes
        raise InputError("empty_region", "The region is empty: it marks only background and pixels to ignore.")
    found = (
        [shape for shape in shapes if shape.label == word]
        or [shape for shape in shapes if shape.name == word]
        or [shape for shape in shapes if shape.key in (word.removeprefix("#"), word.removeprefix("#").lower())]
    )
    if not found:
        choices = listed(shape.label or shape.name or f"#{shape.key}" for shape in shapes)
        raise InputError(
            "unknown_selector", f"Nothing in the region is named {listed([word])}. `select` one of {choices}."
        )
    return found


def _whole(shapes: list[Shape], canvas: Canvas) -> Selection:
    selection = _draw(shapes, canvas)
    if selection is None:
        raise _nothing_left(canvas)
    return _warned(selection, canvas.warnings + [CLIPPED] * canvas.missed)


def _draw(shapes: Sequence[Shape], canvas: Canvas, *, strokes: bool = False) -> Selection | None:
    plain = [shape for shape in shapes if not shape.cutouts]
    polygons = [polygon for shape in plain for polygon in shape.polygons]
    parts = [fill(polygons, canvas)] if polygons else []
    parts += [patch() for shape in plain for patch in shape.patches]
    parts += [_cut_out(shape, canvas) for shape in shapes if shape.cutouts]
    parts += [draw_stroke(line, canvas) for shape in shapes if strokes for line in shape.strokes]
    drawn = [part for part in parts if part]
    return canvas.union(drawn) if drawn else None


def _cut_out(shape: Shape, canvas: Canvas) -> Selection | None:
    canvas.spend_vertices(sum(len(ring) for cut in shape.cutouts for polygon in cut.polygons for ring in polygon))
    whole, holes = _draw([replace(shape, cutouts=())], canvas), _draw(shape.cutouts, canvas)
    if whole is None or holes is None:
        return whole
    both = canvas.union([whole, holes])
    both.mask[holes.box.relative_to(both.box).slices] &= ~holes.mask
    return Selection.around(both.mask, both.box.x, both.box.y, whole.warnings)


def _warned(selection: Selection, warnings: list[str]) -> Selection:
    return replace(selection, warnings=tuple(dict.fromkeys([*selection.warnings, *warnings])))


def _nothing_left(canvas: Canvas) -> InputError:
    units = "Coordinates are pixels of the image as displayed, from its top left corner, or map units on a GeoTIFF."
    if canvas.missed:
        return InputError(
            "region_outside", f"The region lies outside the {canvas.width} × {canvas.height} image. {units}"
        )
    detail = (
        f"The region is empty: it is too small or thin to hold the centre of a pixel, or is outside the image. {units}"
    )
    return InputError("empty_region", detail)
