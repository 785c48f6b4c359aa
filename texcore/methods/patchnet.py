"""`patchnet`: a small network learned from the references alone."""

from collections.abc import Sequence
from functools import partial

from texcore.arrays import Arrays, nest, under
from texcore.heads.pixels.answering import SegmentParams, load_segmenter
from texcore.heads.pixels.fitting import fit_segmenter
from texcore.heads.regions.answering import Recogniser
from texcore.heads.regions.fitting import fit_recogniser
from texcore.params import Params
from texcore.protocol import Head, Method, TrainingSet
from texcore.stages import Progress


class PatchnetParams(Params):
    rotation_invariant: bool = False
    """Recognise a texture at any angle. Leave it off when direction helps to tell classes apart."""


def fit_part(data: TrainingSet[PatchnetParams], part: int, progress: Progress, *, pretrained: bool) -> Arrays:
    return fit_recogniser(data, progress, pretrained=pretrained)


def _join(data: TrainingSet[PatchnetParams], parts: Sequence[Arrays], progress: Progress) -> Arrays:
    return {name: array for part in parts for name, array in part.items()}


METHOD = Method(
    name="patchnet",
    summary="A small network learned from your references alone. It is the quickest to query, and needs no download.",
    params=PatchnetParams,
    metric="cosine",
    fit=_join,
    load=lambda arrays, params: Recogniser(arrays, turning=params.rotation_invariant),
    parts=lambda class_count, params: 1,
    fit_part=partial(fit_part, pretrained=False),
    segment_params=SegmentParams,
    load_segmenter=lambda arrays, params: load_segmenter(under("pixels", arrays)),
    heads={"pixels": Head(lambda data, progress: nest("pixels", fit_segmenter(data, progress)), min_classes=2)},
    colour=True,
    learns_unlabelled=True,
    runs_trials=True,
)
