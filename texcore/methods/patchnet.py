"""`patchnet`: small networks learned from the references alone."""

from functools import partial
from typing import Any

from texcore.heads.anomalies.fitting import fit_anomalies
from texcore.heads.pixels.fitting import fit_segmenter
from texcore.heads.pixels.inference import SegmentParams, load_segmenter
from texcore.heads.regions.fitting import fit_regions
from texcore.heads.regions.inference import RegionModel
from texcore.params import Params
from texcore.protocol import Head, Method


class PatchnetParams(Params):
    rotation_invariant: bool = False
    """Ignore direction altogether. Turned textures are recognised either way, but direction then parts no classes."""
    sound_classes: tuple[str, ...] | None = None
    """The classes that anomaly detection takes as sound. By default `good` if there is such a class, or else all."""


def heads(*, pretrained: bool) -> dict[str, Head[Any]]:
    return {
        "pixels": Head(partial(fit_segmenter, pretrained=pretrained), min_classes=2),
        "anomalies": Head(partial(fit_anomalies, pretrained=pretrained)),
    }


METHOD: Method[Any] = Method(
    name="patchnet",
    summary="Small networks learned from your references alone. It is the quickest to query, and needs no download.",
    params=PatchnetParams,
    metric="cosine",
    fit=lambda data, parts, progress: fit_regions(data, (), progress),
    load=lambda arrays, params: RegionModel(arrays, rotation_invariant=params.rotation_invariant),
    segment_params=SegmentParams,
    load_segmenter=lambda arrays, params: load_segmenter(arrays),
    heads=heads(pretrained=False),
    colour=True,
    learns_unlabelled=True,
    self_validating=True,
)
