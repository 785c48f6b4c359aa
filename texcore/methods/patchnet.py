"""`patchnet`: a small network learned from the references alone."""

from functools import partial

from texcore.arrays import Arrays, nest, under
from texcore.learned.fitting import fit_recogniser
from texcore.learned.recogniser import Recogniser
from texcore.methods.protocol import Method, TrainingSet
from texcore.parallel import beside
from texcore.params import Params
from texcore.segmentation.learned import SegmentParams, fit_segmenter, load_segmenter
from texcore.stages import Progress


class PatchnetParams(Params):
    rotation_invariant: bool = False
    """Recognise a texture at any angle. Leave it off when direction helps to tell classes apart."""


def fit_part(data: TrainingSet[PatchnetParams], part: int, progress: Progress, *, pretrained: bool) -> Arrays:
    """The recogniser and, if there are classes to tell apart, the segmenter. Neither alone keeps two cores busy."""
    recognising = partial(fit_recogniser, data, pretrained=pretrained)
    if len(data.classes) < 2 or not data.segments:
        return recognising(progress)
    recogniser, segmenter = beside(recognising, partial(fit_segmenter, data), progress)
    return recogniser | nest("segmenter", segmenter)


METHOD = Method(
    name="patchnet",
    summary="A small network learned from your references alone. It is the quickest to query, and needs no download.",
    params=PatchnetParams,
    metric="cosine",
    fit=lambda data, parts, progress: parts[0],
    load=lambda arrays, params: Recogniser(arrays, turning=params.rotation_invariant),
    parts=lambda class_count, params: 1,
    fit_part=partial(fit_part, pretrained=False),
    segment_params=SegmentParams,
    load_segmenter=lambda arrays, params: load_segmenter(under("segmenter", arrays)),
    colour=True,
    learns_unlabelled=True,
    runs_trials=True,
)
