"""Mask images: 0, black or transparent is background, and every other value or colour is a label."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from texcore.arrays import Array, Mask
from texcore.errors import InputError
from texcore.images import Image
from texcore.images.raster import look_up, strips
from texcore.images.selection import Selection
from texcore.regions.canvas import Canvas
from texcore.regions.class_names import IGNORED, VOID, ClassNames, are_class_numbers, from_zero, names_by_key
from texcore.regions.shapes import Shape
from texcore.regions.values import listed

VOC_VOID_COLOUR = [224, 224, 192]
INVERTING_TABLE = np.arange(255, -1, -1)[:, None]
"""ImageJ shows a mask through it, so that the selection, 255, is black."""


@dataclass(frozen=True)
class Labels:
    values: Array
    """(height, width): 0 for background."""
    coloured: bool = False
    """The values are 0xRRGGBB, not numbers."""
    palette: Array | None = None
    """Colours by value, where values are indices."""
    cut_out: Mask | None = None
    """The opaque pixels, if some are not."""


def read_labels(
    image: Image, canvas: Canvas, class_names: ClassNames | None, exact: bool, void: bool | None = None
) -> list[Shape]:
    """A shape for each label. Unless values are to be `exact`, soft edges are cut half-way.

    `void` says whether 255 marks pixels to ignore or a class, where the rest of a set of masks has shown that.
    """
    canvas.check_size(image.width, image.height, "The mask is", "mask_size")
    samples, palette = image.samples(image.box)
    if samples.shape[2] > 4:
        raise InputError("unclear_mask", f"The mask has {samples.shape[2]} bands. Save it as one band of labels.")
    if image.raster.inverted:
        samples = 1 - samples if samples.dtype.kind == "f" else ~samples
    labels = _labels(samples, palette)
    values = labels.values
    top, inside = values.max(), values != 0
    if not inside.any():
        return []
    if not image.raster.lossy and top and np.count_nonzero(values == top) == np.count_nonzero(inside):
        found, places = np.array([top]), [(slice(0, None), slice(0, None))]
    else:
        found = _distinct(values, canvas.limits.max_regions)
        if (image.raster.lossy and _is_noisy(labels, found)) or (not exact and _is_soft(labels, found)):
            inside = _threshold(labels) if labels.cut_out is None else labels.cut_out
            return [Shape("1", patches=[lambda: Selection.around(inside)])]
        canvas.check_regions(len(found))
        places = _places(values, found)
    shapes = []
    for (key, label), value, place in zip(_names(labels, found, class_names, void), found, places, strict=True):
        shapes.append(Shape(key, label, patches=[partial(_pixels, values, value, place, canvas)]))
    return shapes


def _labels(samples: Array, palette: Array | None) -> Labels:
    if palette is not None:
        return _indexed(samples[..., 0], palette)
    if samples.dtype.kind == "f":
        samples = np.nan_to_num(samples, nan=0, posinf=0, neginf=0)
    cut_out = None
    if samples.shape[2] in (2, 4):
        samples, alpha = samples[..., :-1], samples[..., -1]
        opaque = alpha > alpha.max() / 2
        if not opaque.all():
            cut_out, samples = opaque, samples * opaque[..., None]
            if not samples.any():
                return Labels(opaque * np.uint8(255))
    if all(np.array_equal(samples[..., 0], samples[..., band]) for band in range(1, samples.shape[2])):
        return Labels(samples[..., 0], cut_out=cut_out)
    if samples.dtype != np.uint8 and not 1 < samples.max() <= 255:
        samples = samples / np.float32(max(abs(float(samples.max())), 1e-9) / 255) + np.float32(0.5)
    packed = np.zeros(samples.shape[:2], np.uint32)
    for band in range(3):
        packed <<= 8
        packed |= samples[..., band].clip(0, 255).astype(np.uint8)
    return Labels(packed, coloured=True, cut_out=cut_out)


def _indexed(indices: Array, palette: Array) -> Labels:
    """Indices are the labels, unless an optimiser has put some other colour before the background."""
    if len(palette) == len(INVERTING_TABLE) and (palette[:, :3] == INVERTING_TABLE).all():
        return Labels(indices)
    clear = np.asarray((palette[:, 3:] < 128).any(axis=1))
    blank: Mask = clear | ~palette[:, :3].any(axis=1)
    used = _distinct(indices, len(palette)).clip(0, len(palette) - 1)
    if not blank[0] and not indices.all() and (blank[used].any() or (not len(used) and palette[0].min() >= 255)):
        return _labels(look_up(palette, indices), None)
    if blank[used].any() and (clear[used].any() or not blank[used].all()):
        indices = look_up(np.arange(len(palette), dtype=indices.dtype) * ~(clear if clear[0] else blank), indices)
    return Labels(indices, palette=palette)


def _distinct(values: Array, most: int) -> Array:
    """The values other than 0, in order. The search ends once it has over `most`."""
    found: Array = np.empty(0, values.dtype)
    for rows in strips(*values.shape):
        flat = values[rows].ravel()
        found = np.union1d(found, np.append(flat[1:][flat[1:] != flat[:-1]], flat[:1]))
        if len(found) > most + 1:
            break
    return np.compress(found != 0, found)


def _level_pixels(values: Array) -> Mask:
    """Where a pixel that is not on the border equals its four neighbours."""
    level = np.zeros(values.shape, bool)
    centre = values[1:-1, 1:-1]
    level[1:-1, 1:-1] = centre == values[:-2, 1:-1]
    for neighbour in (values[2:, 1:-1], values[1:-1, :-2], values[1:-1, 2:]):
        level[1:-1, 1:-1] &= centre == neighbour
    return level


def _is_noisy(labels: Labels, found: Array) -> bool:
    """Lossy compression leaves values that are close together. The same formats can also be lossless."""
    return len(found) < 2 or bool(np.diff(np.sort(_brightness(labels, found[None])[0]), prepend=0).min() < 16)


def _is_soft(labels: Labels, found: Array) -> bool:
    """Labels fill areas. The values of an antialiased or feathered edge, or of a photograph, mostly do not."""
    if found.dtype.kind == "f" and (found % 1).any():
        return len(found) > 8 or 2 * len(_filling(labels.values)) < len(found)
    brightest = _brightness(labels, found[None]).max()
    few_fill = len(found) > 2 and brightest >= 32 and 2 * len(_filling(labels.values)) < len(found)
    return few_fill and not _are_strokes(labels.values)


def _are_strokes(values: Array) -> bool:
    """Thin strokes fill no area either, but where an edge's pixels differ from the next, theirs do not."""
    same = different = 0
    level = _level_pixels(values)
    for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        touching = (values[first] != 0) & (values[second] != 0) & ~level[first] & ~level[second]
        equal = int(np.count_nonzero(touching & (values[first] == values[second])))
        same, different = same + equal, different + int(np.count_nonzero(touching)) - equal
    return bool(8 * different <= same)


def _filling(values: Array) -> Array:
    return _distinct(values * _level_pixels(values), 1 << 24)


def _brightness(labels: Labels, values: Array) -> Array:
    """Luma, which lossy formats keep at full resolution."""
    weights = np.array([0.299, 0.587, 0.114], np.float32)
    if labels.palette is not None:
        return look_up((labels.palette[:, :3] @ weights).astype(np.float32), values)
    if not labels.coloured:
        return values
    luma = np.empty(values.shape, np.uint8)
    for rows in strips(*values.shape):
        luma[rows] = np.rint(sum(weight * (values[rows] >> 8 * (2 - at) & 255) for at, weight in enumerate(weights)))
    return luma


def _threshold(labels: Labels) -> Mask:
    """Half-way between black and the mask's own level, which ringing overshoots."""
    brightness = _brightness(labels, labels.values)
    bright = brightness[brightness > brightness.max() / 2]
    level = float(np.median(bright[:: len(bright) // 100_000 + 1])) if len(bright) else 0.0
    inside: Mask = brightness > level / 2
    between = (brightness > level / 8) & ((brightness < level * 0.75) | (brightness > level * 1.25))
    unsure = (
        np.count_nonzero(between & _level_pixels(brightness)) * 20,
        np.count_nonzero(between & _level_pixels(between)),
    )
    if max(unsure) > np.count_nonzero(inside) / 2 or (brightness.dtype.kind != "f" and level < 8):
        raise InputError(
            "unclear_mask",
            "The mask is not one clear shape on black: it is a photograph, or its labels were blurred by scaling or "
            "lossy compression. Save it as a PNG with one exact value for each label.",
        )
    return inside


def _places(values: Array, found: Array) -> list[tuple[slice, slice]]:
    ranks = np.empty(values.shape, np.min_scalar_type(len(found)))
    for rows in strips(*values.shape):
        ranks[rows] = (found.searchsorted(values[rows]) + 1) * (values[rows] != 0)
    return list(ndimage.find_objects(ranks))


def _pixels(values: Array, value: object, place: tuple[slice, slice], canvas: Canvas) -> Selection | None:
    canvas.spend_pixels(values[place].size)
    return Selection.around(values[place] == value, place[1].start, place[0].start)


def _names(
    labels: Labels, found: Array, class_names: ClassNames | None, void: bool | None
) -> list[tuple[str, str | None]]:
    """The key and label of each value."""
    keys = [f"{value:06x}" if labels.coloured else f"{value:.10g}" for value in found]
    if labels.coloured and not isinstance(class_names, Mapping):
        return [(key, f"#{key}") for key in keys]
    if void is None and labels.palette is not None and labels.palette[VOID:, :3].tolist()[:1] == [VOC_VOID_COLOUR]:
        void = True
    given = from_zero(class_names or ())
    if void is None and keys in (["255"], ["65535"]) and not {keys[0], "#ffffff"} & given.keys():
        return [(keys[0], None)]  # white on black says where, but not what
    if void is None:
        void = bool(class_names) or are_class_numbers(found[found != VOID].tolist())
    names = {str(VOID): IGNORED} if void else {}
    if not class_names:
        return [(key, names.get(key, key)) for key in keys]
    names |= names_by_key(class_names, keys)
    named = [
        (key, names.get(_colour(labels, value)) or (None if labels.coloured else names.get(key)))
        for key, value in zip(keys, found.tolist(), strict=True)
    ]
    if missing := ["#" * labels.coloured + key for key, name in named if name is None]:
        detail = f"The class names give no name to the mask's values {listed(missing)}. List one for each value."
        raise InputError("class_names", detail)
    return named


def _colour(labels: Labels, value: float) -> str:
    """As `#rrggbb`."""
    if labels.palette is not None:
        return "#" + bytes(labels.palette[min(int(value), len(labels.palette) - 1), :3].astype(np.uint8)).hex()
    return f"#{int(value) * (1 if labels.coloured else 0x010101):06x}"
