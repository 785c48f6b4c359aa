"""A trained model: what it answers, and its form as one file."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from safetensors import SafetensorError

from texcore import format1
from texcore.arrays import Arrays, Floats, json_array, json_value, nest, pack, under, unpack
from texcore.errors import InputError
from texcore.heads.calibration import Calibration
from texcore.images.intensities import FLAT_WARNING, check_query
from texcore.methods.registry import method_named, names_where
from texcore.params import Params
from texcore.protocol import Fitted, Method, Segmenter
from texcore.region import Intensities, Region

FORMAT_VERSION = 2
UNCALIBRATED_WARNING = "The model is uncalibrated: it had too little data to hold any out, so probabilities only rank."


@dataclass(frozen=True, eq=False)
class Classification:
    label: str | None
    """None for a flat region, one unlike every class, or a model with no classes."""
    classes: list[tuple[str, float]]
    """Every label with its probability, best first."""
    descriptor: Floats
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

    def view_of(self, region: Region) -> Region:
        """As the method takes it: trimmed, and read in the model's window."""
        return region.read_as(self.intensities).trimmed()

    def classify(self, region: Region) -> Classification:
        region = self.view_of(region)
        warnings = check_query(region)
        evidence = self.fitted.examine(region)
        if not self.classes:
            return Classification(None, [], evidence.descriptor, warnings)
        if self.calibration:
            logits, familiar = self.calibration.weigh(evidence, region.area)
        else:
            logits, familiar = evidence.scores.sum(axis=0, dtype=float), True
            warnings.append(UNCALIBRATED_WARNING)
        odds, order = np.exp(logits - logits.max()), (-logits).argsort(kind="stable")
        ranked = list(
            zip(map(self.classes.__getitem__, order.tolist()), (odds[order] / odds.sum()).tolist(), strict=True)
        )
        return Classification(
            ranked[0][0] if familiar and FLAT_WARNING not in warnings else None, ranked, evidence.descriptor, warnings
        )

    def describe(self, region: Region) -> Floats:
        """A reference's descriptor, which `fitted.similarity` compares with a `Classification`'s."""
        return self.fitted.describe(self.view_of(region))

    def to_bytes(self) -> bytes:
        """A safetensors file. Its `header` array is JSON, and `sha256` covers all the others.

        A model that still has its references first fits its missing heads, so that the file can answer everything.
        """
        own = dict(self.arrays)
        for head in [*self._fitted_heads, *(self.missing_heads if self.fit_head else ())]:
            own |= self.arrays_with(head)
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
        method, own, calibration = method_named(header["method"]), under("method", arrays), under("calibration", arrays)
        return cls(
            method,
            method.params.parse(header["params"]),
            header["seed"],
            tuple(header["classes"]),
            Intensities(**header["intensities"]),
            format1.convert(own) if header["format"] == 1 else own,
            Calibration(**calibration) if calibration else None,
        )


def _digest(arrays: Arrays) -> str:
    return hashlib.sha256(pack(arrays)).hexdigest()
