"""What the values of a set of masks mean. One mask cannot show that: it may hold only one of the set's values."""

import json
from collections.abc import Sequence

from texcore.archives import names
from texcore.archives.bundles import Bundle
from texcore.errors import InputError
from texcore.kernels.threads import spread
from texcore.limits import Limits
from texcore.regions.class_names import VOID, are_class_numbers, is_background
from texcore.regions.reading import mask_values
from texcore.stages import Progress

WHITES = {"255", "65535", "#ffffff"}
CELLPOSE_SUFFIXES = ("_masks", "_cp_masks")


def interpret(bundles: Sequence[Bundle], limits: Limits, progress: Progress, *, in_classes: bool) -> None:
    """Set how each mask is used. The bundles share one list of class names, or have none."""

    def survey(bundle: Bundle) -> set[str]:
        assert bundle.mask
        progress(0)
        try:
            return mask_values(bundle.mask.content(), limits, exact=bundle.class_names is not None)
        except InputError:
            return set()  # importing it will say why

    found = spread(survey, bundles)
    values = set().union(*found)
    listed = bundles[0].class_names
    classes = _classes(json.loads(listed.read())) if listed and not listed.fault else []
    binary = values <= WHITES | {"1"} and all(len(own) < 2 for own in found)
    numbers = [int(value) for value in values - {str(VOID)} if value.isdigit()]
    void: bool | None = bool(classes) or are_class_numbers(numbers)
    if (binary or void) and not any(str(VOID) in own and len(own) > 1 for own in found):
        void = None  # 255 is never beside a class number, so it is white
    counts = [len(own - {str(VOID)} if void else own) for own in found]
    one_value = binary or len(values - {str(VOID)} if void else values) < 2
    for bundle, own, count in zip(bundles, found, counts, strict=True):
        assert bundle.mask
        suffix = names.mask_suffix(bundle.mask.name)
        in_class_folder = in_classes and bundle.label is not None
        if binary and "1" not in values and (not listed or len(classes) != 1 or in_class_folder):
            continue
        if suffix == ".mask" and in_class_folder and own <= WHITES:
            continue
        bundle.void = void
        if listed:
            if suffix == ".mask" and in_class_folder and count < 2:
                continue
            if binary and len(classes) == 1 and values != {"1"}:
                bundle.label = classes[0]
            else:
                bundle.mask_use = "labels"
        elif suffix in CELLPOSE_SUFFIXES and max(counts) > 1:
            bundle.mask_use, bundle.void = "instances", False
        elif not (
            (one_value and (bundle.label or suffix == ".mask" or values <= WHITES | {"1"}))
            or (in_class_folder and (suffix == ".mask" or max(counts) < 2))
        ):
            bundle.mask_use = "labels"


def _classes(class_names: list[str] | dict[str, str]) -> list[str]:
    listed = class_names.values() if isinstance(class_names, dict) else class_names
    return [name for name in dict.fromkeys(listed) if not is_background(name)]
