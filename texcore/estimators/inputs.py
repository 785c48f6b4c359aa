"""Checking what estimators are given: sequences of images, with optional labels and masks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from texcore.errors import InputError
from texcore.model import as_region
from texcore.references import Reference
from texcore.region import Region

type Images = Sequence[ArrayLike | Region] | np.ndarray[Any, Any]
type Masks = Sequence[ArrayLike | None] | np.ndarray[Any, Any] | None


def regions_of(images: Images, masks: Masks = None) -> list[Region]:
    """A `Region` carries its own mask, which is how masks go through a `Pipeline` or a `GridSearchCV`."""
    masks = [None] * len(images) if masks is None else masks
    _check_count(images, masks, "masks")
    return [as_region(image, mask) for image, mask in zip(images, masks, strict=True)]


def references_of(images: Images, labels: Sequence[str | None], masks: Masks = None) -> list[Reference]:
    _check_count(images, labels, "labels")
    return [
        Reference.of(str(number), label, r.pixels, r.mask, pixel_size=r.pixel_size, channel_names=r.channel_names)
        for number, (r, label) in enumerate(zip(regions_of(images, masks), labels, strict=True))
    ]


def _check_count(images: Images, others: Sequence[object] | np.ndarray[Any, Any], name: str) -> None:
    if len(others) != len(images):
        raise InputError("invalid_request", f"There are {len(images):,} images but {len(others):,} {name}.")
