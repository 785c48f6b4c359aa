"""A trained model: what it answers, and its form as one file."""

import functools
import hashlib
import operator
import os
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from safetensors import SafetensorError

from texcore import format1
from texcore.arrays import Array, Arrays, Floats, json_array, json_value, nest, pack, under, unpack
from texcore.errors import InputError
from texcore.features.cache import NO_CACHE, FeatureCache
from texcore.heads.anomalies.detection import DEFAULT_FALSE_ALARM_RATE, Detection, Detector
from texcore.heads.calibration import Calibration
from texcore.images.intensities import FLAT_WARNING, check_query
from texcore.kernels.threads import serial_blas
from texcore.methods.registry import method_named, names_where
from texcore.params import Params
from texcore.protocol import Fitted, Method, Segmenter
from texcore.region import Box, Intensities, Region
from texcore.segmentation import tiling
from texcore.segmentation.result import Segmentation

FORMAT_VERSION = 2
UNCALIBRATED_WARNING = "The model is uncalibrated: it had too little data to hold any out, so probabilities only rank."


@dataclass(frozen=True, eq=False)
class Classification:
    label: str | None
    """None for a flat region, one unlike every class, or a model with no classes."""
    classes: list[tuple[str, float]]
    """Every label with its probability, best first."""
    descriptor: Floats = field(repr=False)
    warnings: list[str]


@dataclass(frozen=True, eq=False)
class Model:
    method: Method[Any]
    params: Params
    seed: int
    classes: tuple[str, ...]
    intensities: Intensities
    arrays: Arrays
    calibration: Calibration | None
    fit_head: Callable[[Model, str], Arrays] | None = None
    """Fits a missing head, if the model still has its references."""
    _fitted_heads: dict[str, Arrays] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"<texcore model: {self.method.name}, {len(self.classes)} classes>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as its file, with what is needed to fit the missing heads later."""
        return _unpickle, (self.to_bytes(heads=()), self.fit_head)

    @property
    def missing_heads(self) -> list[str]:
        """The heads that the model could have, but that have not been fitted."""
        present = {name.partition("/")[0] for name in self.arrays} | self._fitted_heads.keys()
        heads = self.method.heads.items()
        return [name for name, head in heads if name not in present and len(self.classes) >= head.min_classes]

    def with_head(self, arrays: Arrays) -> Self:
        return replace(self, arrays=self.arrays | arrays)

    def arrays_with(self, head: str) -> Arrays:
        """The model's arrays, with those of a head that is fitted now if it is missing."""
        if head in self.missing_heads:
            if self.fit_head is None:
                raise InputError("missing_head", f"The model was saved without its {head} head. Train it again.")
            self._fitted_heads[head] = self.fit_head(self, head)
        return self.arrays | self._fitted_heads.get(head, {})

    @cached_property
    def fitted(self) -> Fitted:
        return self.method.load(self.arrays, self.params)

    @cached_property
    def segmenter(self) -> Segmenter:
        if self.method.load_segmenter is None:
            able = names_where(lambda method: method.load_segmenter)
            raise InputError("cannot_segment", f"The method {self.method.name} cannot segment. These can: {able}.")
        if len(self.classes) < 2:
            raise InputError("cannot_segment", "Segmenting needs a model trained on at least two labelled classes.")
        return self.method.load_segmenter(self.arrays_with("pixels"), self.params)

    @cached_property
    def detector(self) -> Detector:
        if "anomalies" not in self.method.heads:
            able = names_where(lambda method: "anomalies" in method.heads)
            raise InputError("cannot_detect", f"The method {self.method.name} cannot find defects. These can: {able}.")
        return Detector(self.arrays_with("anomalies"))

    def view_of(self, region: Region) -> Region:
        """As the method takes it: trimmed, and read in the model's window."""
        return region.read_as(self.intensities).trimmed()

    @serial_blas
    def classify(self, image: ArrayLike | Region, mask: ArrayLike | None = None) -> Classification:
        region = self.view_of(as_region(image, mask))
        warnings = check_query(region)
        evidence = self.fitted.examine(region)
        if not self.classes:
            return Classification(None, [], evidence.descriptor, warnings)
        if self.calibration:
            logits, known = self.calibration.weigh(evidence, region.area)
        else:
            logits, known = evidence.scores.sum(axis=0, dtype=float), True
            warnings.append(UNCALIBRATED_WARNING)
        odds, order = np.exp(logits - logits.max()), (-logits).argsort(kind="stable")
        ranked = list(
            zip(map(self.classes.__getitem__, order.tolist()), (odds[order] / odds.sum()).tolist(), strict=True)
        )
        return Classification(
            ranked[0][0] if known and FLAT_WARNING not in warnings else None, ranked, evidence.descriptor, warnings
        )

    @serial_blas
    def segment(self, image: ArrayLike | Region, mask: ArrayLike | None = None, **params: object) -> Segmentation:
        """Label every pixel inside the mask. The result has the image's size."""
        region = as_region(image, mask)
        found = tiling.segment(self, region, params)
        labels, confidence = (_padded(values, found.box, region.box) for values in (found.labels, found.confidence))
        return replace(found, box=region.box, labels=labels, confidence=confidence)

    @serial_blas
    def detect(
        self,
        image: ArrayLike | Region,
        mask: ArrayLike | None = None,
        *,
        false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    ) -> Detection:
        """Look for what is unlike the sound references. The map has the image's size."""
        region = as_region(image, mask)
        found = self.detector.detect(self.view_of(region), false_alarm_rate)
        return replace(found, box=region.box, map=_padded(found.map, found.box, region.box))

    @serial_blas
    def describe(self, region: Region, cache: FeatureCache = NO_CACHE) -> Floats:
        """A reference's descriptor, which `fitted.similarity` compares with a `Classification`'s."""
        return self.fitted.describe(self.view_of(region), cache)

    def save(self, path: str | os.PathLike[str], heads: Iterable[str] | None = None) -> None:
        """Write the file that `load` and the service's import read. `heads` is as in `to_bytes`."""
        Path(path).write_bytes(self.to_bytes(heads))

    def to_bytes(self, heads: Iterable[str] | None = None) -> bytes:
        """A safetensors file. Its `header` array is JSON, and `sha256` covers all the others.

        A model that still has its references first fits the missing `heads`: by default, all that its data allows.
        """
        for head in heads or ():
            self.arrays_with(head)
        for head in self.missing_heads if heads is None and self.fit_head else ():
            try:
                self.arrays_with(head)
            except InputError as error:
                if error.code != "too_few_references":
                    raise
        own = functools.reduce(operator.or_, self._fitted_heads.values(), self.arrays)
        header = {
            "format": FORMAT_VERSION,
            "method": self.method.name,
            "params": self.params.model_dump(mode="json"),
            "seed": self.seed,
            "classes": self.classes,
            "intensities": asdict(self.intensities),
        }
        calibration = asdict(self.calibration) if self.calibration else {}
        arrays = {"header": json_array(header), **nest("method", own), **nest("calibration", calibration)}
        return pack({**arrays, "sha256": json_array(_digest(arrays))})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        try:
            arrays = unpack(data)
            intact = json_value(arrays.pop("sha256")) == _digest(arrays)
            header = json_value(arrays["header"])
        except SafetensorError, KeyError, ValueError:
            intact = False
        if not intact:
            raise InputError("invalid_model", "The file is not a texcore model, or it is damaged. Export it again.")
        if header["format"] > FORMAT_VERSION:
            raise InputError("invalid_model", f"The model has format {header['format']}. Upgrade texcore to open it.")
        if header["format"] == 1:
            arrays = format1.convert(arrays)
        method, own, calibration = method_named(header["method"]), under("method", arrays), under("calibration", arrays)
        return cls(
            method,
            method.params.parse(header["params"]),
            header["seed"],
            tuple(header["classes"]),
            Intensities(**header["intensities"]),
            own,
            Calibration(**calibration) if calibration else None,
        )


def load(path: str | os.PathLike[str]) -> Model:
    """A model that was saved, or exported from the service."""
    return Model.from_bytes(Path(path).read_bytes())


def as_region(image: ArrayLike | Region, mask: ArrayLike | None) -> Region:
    if not isinstance(image, Region):
        return Region.of(image, mask)
    return image if mask is None else image.within(Region.of(image.mask, mask).mask)


def _unpickle(data: bytes, fit_head: Callable[[Model, str], Arrays] | None) -> Model:
    return replace(Model.from_bytes(data), fit_head=fit_head)


def _padded(values: Array, box: Box, whole: Box) -> Array:
    padded = np.zeros((whole.height, whole.width), values.dtype)
    padded[box.relative_to(whole).slices] = values
    return padded


def _digest(arrays: Arrays) -> str:
    return hashlib.sha256(pack(arrays)).hexdigest()
