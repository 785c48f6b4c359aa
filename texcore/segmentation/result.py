"""A finished segmentation."""

import zlib
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from texcore.arrays import json_array, json_value, pack, unpack
from texcore.region import Box


@dataclass(frozen=True, eq=False)
class Segmentation:
    classes: tuple[str, ...]
    box: Box
    """The part of the image that the arrays cover."""
    labels: NDArray[np.uint16]
    """(height, width): an index into `classes` plus 1, or 0 outside the mask and where a pixel is left unlabelled."""
    confidence: NDArray[np.uint8]
    """(height, width): 0 to 255, and 0 where the label is 0."""
    warnings: list[str]
    held_out_iou: dict[str, float | None] = field(default_factory=dict)
    """By label, as the model's training measured it, if it did."""

    def to_bytes(self) -> bytes:
        header: dict[str, object] = {
            "classes": self.classes,
            "box": [int(n) for n in self.box],
            "warnings": self.warnings,
        }
        header["held_out_iou"] = self.held_out_iou
        labels = self.labels.astype(np.min_scalar_type(len(self.classes)), copy=False)
        return zlib.compress(pack({"header": json_array(header), "labels": labels, "confidence": self.confidence}), 1)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        arrays = unpack(zlib.decompress(data))
        header = json_value(arrays["header"])
        return cls(
            tuple(header["classes"]),
            Box(*header["box"]),
            arrays["labels"].astype(np.uint16, copy=False),
            arrays["confidence"],
            header["warnings"],
            header.get("held_out_iou", {}),
        )
