"""From a file's shapes to selections: all of them as one, those that a selector names, or each on its own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from texcore.errors import InputError
from texcore.images import open_image
from texcore.images.image import is_image
from texcore.images.selection import Selection
from texcore.limits import DEFAULT_LIMITS, Limits
from texcore.regions.canvas import CLIPPED, Canvas
from texcore.regions.documents import read_shapes
from texcore.regions.json_text import parse_json
from texcore.regions.masks import read_labels
from texcore.regions.polygons import fill
from texcore.regions.shapes import NO_AREA, Annotation, Shape
from texcore.regions.values import listed, text_of

NOT_CLASSES = ("__ignore__", "_background_")


def read_region(
    document: Any,
    width: int,
    height: int,
    *,
    select: str | None = None,
    image_name: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Selection:
    """The union of the shapes in parsed JSON, or of those that `select` names by label, name or `#key`.

    `image_name` finds the image in a COCO file that describes several.
    """
    canvas = Canvas(width, height, limits)
    shapes = _chosen(_with_area(read_shapes(document, canvas, image_name), canvas), select)
    labels = [shape.label for shape in shapes if shape.label]
    if len(set(labels)) > 1:
        canvas.warnings.append(f"The region joins shapes labelled {listed(labels)}. Name one label with `select`.")
    return _whole(shapes, canvas)


def read_mask(
    data: bytes, width: int, height: int, *, select: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> Selection:
    """The one label of a mask image, or the one that `select` names by value or as `#rrggbb`."""
    canvas = Canvas(width, height, limits)
    shapes = _chosen(_mask_shapes(data, canvas, None, exact=select is not None), select)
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
    class_names: Sequence[str] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> list[Annotation]:
    """Each labelled region of an annotation file or indexed mask, or each region if none has a label. Never empty.

    `class_names` name a mask's values. Warnings about the file as a whole go with the first region.
    """
    canvas = Canvas(width, height, limits)
    if is_image(data):
        shapes = _mask_shapes(data, canvas, class_names, exact=bool(class_names))
    else:
        shapes = _with_area(read_shapes(parse_json(data, "annotation file", limits), canvas, image_name), canvas)
    shapes = _chosen(shapes, None)
    wanted = [shape for shape in shapes if shape.label] or shapes
    if len(wanted) < len(shapes):
        canvas.warnings.append(f"{len(shapes) - len(wanted):,} shape(s) without a label were left out.")
    drawn = [(shape, _draw([shape], canvas)) for shape in wanted]
    found = [Annotation(shape.key, shape.label, selection) for shape, selection in drawn if selection]
    if not found:
        raise _nothing_left(canvas)
    if lost := [f"#{shape.key}" for shape, selection in drawn if not selection]:
        canvas.warnings.append(f"Shapes that hold no pixel of the image were left out: {listed(lost)}.")
    return [found[0]._replace(selection=_warned(found[0].selection, canvas.warnings)), *found[1:]]


def _mask_shapes(data: bytes, canvas: Canvas, class_names: Sequence[str] | None, *, exact: bool) -> list[Shape]:
    try:
        shapes = read_labels(open_image(data, limits=canvas.limits), canvas, class_names, exact)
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
        fault = "only points and lines, which have no area" if shapes else "no shape for this image"
        raise InputError("empty_region", f"The region is empty: it holds {fault}. Draw a polygon, box or circle.")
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


def _draw(shapes: Sequence[Shape], canvas: Canvas) -> Selection | None:
    plain = [shape for shape in shapes if not shape.cutouts]
    polygons = [polygon for shape in plain for polygon in shape.polygons]
    parts = [fill(polygons, canvas)] if polygons else []
    parts += [patch() for shape in plain for patch in shape.patches]
    parts += [_cut_out(shape, canvas) for shape in shapes if shape.cutouts]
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
    units = "Coordinates are pixels of the image as displayed, from its top left corner, not fractions or map units."
    if canvas.missed:
        return InputError(
            "region_outside", f"The region lies outside the {canvas.width} × {canvas.height} image. {units}"
        )
    detail = (
        f"The region is empty: it is too small or thin to hold the centre of a pixel, or is outside the image. {units}"
    )
    return InputError("empty_region", detail)
