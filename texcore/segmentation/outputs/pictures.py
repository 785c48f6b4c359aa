"""A segmentation as picture files."""

import functools
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import cast

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from texcore.arrays import Array
from texcore.images.georeference import Georeference
from texcore.images.label_tiff import label_tiff
from texcore.images.previews import to_png, visible
from texcore.images.raster import strips
from texcore.region import Box, Region
from texcore.segmentation.outputs.classes import class_areas, class_colour
from texcore.segmentation.result import Segmentation

FONTS = ("Arial Unicode.ttf", "NotoSansCJK-Regular.ttc", "DejaVuSans.ttf", "arial.ttf")
LEGEND_CLASSES = 60
LEGEND_LETTERS = 40


def labels_png(segmentation: Segmentation, width: int, height: int) -> bytes:
    """Indexed, with 0 transparent. Past 255 classes it is 16-bit grey."""
    if len(segmentation.classes) > 255:
        return to_png(_placed(segmentation.labels, np.uint16, segmentation, width, height))
    picture = _placed(segmentation.labels, np.uint8, segmentation, width, height)
    picture.putpalette(_palette(segmentation).tobytes())
    return to_png(picture, transparency=0, bits=8)


def labels_tiff(
    pieces: Iterable[Segmentation], classes: Sequence[str], box: Box, georeference: Georeference | None
) -> bytes:
    """Indexed and tiled, of a box of the image. It is a GeoTIFF if there is a georeference."""
    colours = [class_colour(index + 1) for index in range(len(classes))]
    return label_tiff(((piece.box, piece.labels) for piece in pieces), box, georeference, colours, classes)


def confidence_png(segmentation: Segmentation, width: int, height: int) -> bytes:
    """Grey, from 0 to 255 for certain."""
    return to_png(_placed(segmentation.confidence, np.uint8, segmentation, width, height))


def overlay_png(segmentation: Segmentation, picture: Region, width: int, height: int) -> bytes:
    """The picture in grey, tinted and outlined by class. The legend is added below, so coordinates still hold."""
    legend = _legend(segmentation, width)
    sheet = PIL.Image.new("RGB", (legend.width, height + legend.height), "white")
    sheet.paste(legend, (0, height))
    shown, (x, y) = visible(picture), picture.origin
    for rows in strips(*picture.mask.shape):
        part = PIL.Image.fromarray(shown[rows] if shown.shape[2] == 3 else shown[rows, :, 0])
        sheet.paste(part.convert("L"), (x, y + rows.start), PIL.Image.fromarray(picture.mask[rows]))
    del shown
    labels, palette, (x, y, _, _) = segmentation.labels, _palette(segmentation), segmentation.box
    for rows in strips(*labels.shape):
        here, above = labels[rows], labels[np.arange(rows.start - 1, rows.stop - 1).clip(0)]
        edge = here != above
        edge[:, 1:] |= here[:, 1:] != here[:, :-1]
        opacity = np.where(edge, np.uint8(255), np.uint8(115)) * (here > 0)
        sheet.paste(PIL.Image.fromarray(palette.take(here, axis=0)), (x, y + rows.start), PIL.Image.fromarray(opacity))
    return to_png(sheet)


def _placed(values: Array, depth: type, segmentation: Segmentation, width: int, height: int) -> PIL.Image.Image:
    whole: Array = np.zeros((height, width), depth)
    whole[segmentation.box.slices] = values
    return PIL.Image.fromarray(whole)


def _palette(segmentation: Segmentation) -> Array:
    return np.array([class_colour(index) for index in range(len(segmentation.classes) + 1)], np.uint8)


@functools.lru_cache(maxsize=16)
def _font(size: int) -> ImageFont.FreeTypeFont:
    """An installed font of many scripts, if there is one."""
    for name in FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return cast(ImageFont.FreeTypeFont, ImageFont.load_default(size))


def _legend(segmentation: Segmentation, width: int) -> PIL.Image.Image:
    """The classes that occur, largest first. Each has its index, since the font may lack its script."""
    areas = class_areas(segmentation)
    present = sorted((index for index, area in enumerate(areas, 1) if area), key=lambda index: -areas[index - 1])
    size = min(max(13, width // 60), 200)
    font, pitch, lines = _font(size), size * 3 // 2, {}
    for index in present[:LEGEND_CLASSES]:
        label = " ".join(segmentation.classes[index - 1].split())[:LEGEND_LETTERS]
        if font.getname()[0] == "Aileron":  # Pillow's own font has no accented letters
            label = "".join(part for part in unicodedata.normalize("NFKD", label) if not unicodedata.combining(part))
        lines[index] = f"{index}  {label}  {areas[index - 1] / sum(areas):.1%}"
    if len(present) > LEGEND_CLASSES or not present:
        lines[0] = f"and {len(present) - LEGEND_CLASSES} smaller classes" if present else "No pixel has a label"
    column = int(max(map(font.getlength, lines.values()))) + 2 * pitch
    columns = max(1, width // column)
    legend = PIL.Image.new("RGB", (max(width, column), -(-len(lines) // columns) * pitch + size // 2), "white")
    pen = ImageDraw.Draw(legend)
    for place, (index, line) in enumerate(lines.items()):
        x, y = place % columns * column + size // 2, place // columns * pitch + size // 2
        if index:
            pen.rectangle((x, y, x + size, y + size), class_colour(index))
        pen.text((x + pitch, y + size // 2), line, "black", font, anchor="lm")
    return legend
