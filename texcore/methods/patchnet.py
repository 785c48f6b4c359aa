"""`patchnet`: a small network learned from the references alone."""

from collections.abc import Sequence
from functools import partial

from texcore.arrays import Arrays, nest, under
from texcore.learned.recogniser.answering import Recogniser
from texcore.learned.recogniser.fitting import fit_recogniser
from texcore.learned.segmenter.answering import SegmentParams, load_segmenter
from texcore.learned.segmenter.fitting import fit_segmenter
from texcore.params import Params
from texcore.protocol import Method, TrainingSet
from texcore.stages import Progress


class PatchnetParams(Params):
    rotation_invariant: bool = False
    """Recognise a texture at any angle. Leave it off when direction helps to tell classes apart."""


def fit_part(data: TrainingSet[PatchnetParams], part: int, progress: Progress, *, pretrained: bool) -> Arrays:
    """Part 0 recognises regions. Part 1, if there are classes to tell apart, segments."""
    if part == 1:
        return nest("segmenter", fit_segmenter(data, progress)) if data.segments else {}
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
    parts=lambda class_count, params: 2 if class_count > 1 else 1,
    fit_part=partial(fit_part, pretrained=False),
    segment_params=SegmentParams,
    load_segmenter=lambda arrays, params: load_segmenter(under("segmenter", arrays)),
    colour=True,
    learns_unlabelled=True,
    runs_trials=True,
)
