"""Naming the values and colours of a mask."""

from collections.abc import Collection, Mapping, Sequence

from texcore.errors import InputError
from texcore.regions.values import listed, text_of

ClassNames = Sequence[str] | Mapping[str, str]
"""A list from value 0, or names by value (`"3"`) or colour (`"#rrggbb"`)."""
BACKGROUND, IGNORED = "_background_", "__ignore__"
BACKGROUND_NAMES = {"background", "bg", "none", "void", "unlabeled", "unlabelled", "ignore"}
VOID = 255
"""How PASCAL VOC, Cityscapes and others mark pixels that belong to no class."""
MAX_SMALL_VALUE = 47


def is_background(name: str) -> bool:
    return name.strip("_ ").casefold() in BACKGROUND_NAMES


def are_class_numbers(values: Collection[float]) -> bool:
    """Whether a mask's values, other than 0 and 255, count classes, rather than being shades spread out to be seen."""
    return bool(values) and max(values) <= max(MAX_SMALL_VALUE, 2 * len(values))


def from_zero(class_names: ClassNames) -> dict[str, str]:
    pairs = class_names.items() if isinstance(class_names, Mapping) else enumerate(class_names)
    return {str(key).lower(): text for key, name in pairs if (text := text_of(name))}


def names_by_key(class_names: ClassNames, keys: Collection[str]) -> dict[str, str]:
    """For a mask that holds the values `keys`. A list must show whether it counts from 0 or from 1."""
    if isinstance(class_names, Mapping):
        names = from_zero(class_names)
        first = next(iter(names.values()), "")
        return {key: BACKGROUND if name == first and is_background(name) else name for key, name in names.items()}
    ordered = [text_of(name) or "" for name in class_names]
    if ordered[:2] == [IGNORED, BACKGROUND]:  # LabelMe numbers these -1 and 0
        ordered = ordered[1:]
    if is_background(ordered[0]):
        ordered = ordered[1:]
    elif str(len(ordered)) not in keys:
        raise InputError(
            "class_names",
            f"It is unclear whether the first class name, {listed(ordered[:1])}, is for the mask's value 0 or 1. "
            "Start the list with `background`, for 0.",
        )
    return from_zero(["", *ordered])
