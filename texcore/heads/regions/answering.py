"""A trained `patchnet` or default method, answering for one region."""

from collections.abc import Sequence
from itertools import count, takewhile

import numpy as np

from texcore.arrays import Arrays, Floats, under
from texcore.features.backbones import load_backbone
from texcore.heads.regions.descriptor import Projection
from texcore.heads.regions.heads import Head
from texcore.heads.regions.network import Network
from texcore.heads.regions.sizes import SIZES, size_of, windows_of
from texcore.protocol import Evidence, too_small
from texcore.region import Region
from texcore.sampling.warping import upright

LEAST_AREA = 9
POINTS = 384


class Recogniser:
    def __init__(self, arrays: Arrays, *, turning: bool) -> None:
        self._turning = turning
        self._network = Network.from_arrays(under("network", arrays))
        self._backbone = load_backbone("dinov2", arrays) if under("backbones/dinov2", arrays) else None
        self._projections = [Projection(**part) for part in _numbered("projections", arrays)]
        self._heads = [
            [Head(**part) for part in _numbered(f"heads/{size}", arrays)] for size in range(len(self._projections))
        ]

    def examine(self, region: Region) -> Evidence:
        size, blocks, descriptor = self._measure(region)
        if not self._heads[size]:
            return Evidence(np.zeros((1, 0), np.float32), descriptor)
        scores, familiarity = judge(self._network, self._heads[size], blocks)
        return Evidence(scores[0], descriptor, float(familiarity[0]))

    def describe(self, region: Region) -> Floats:
        return self._measure(region)[2]

    def similarity(self, query: Floats, references: Floats) -> Floats:
        return references @ query

    def _measure(self, region: Region) -> tuple[int, list[Floats], Floats]:
        """The region's size, each network's features as one row, and its descriptor."""
        if region.area < LEAST_AREA:
            raise too_small(f"{LEAST_AREA} pixels")
        size = size_of(region.area, len(self._projections))
        windows, found = windows_of(region, SIZES[size]), []
        total = sum(window.area for window in windows)
        for window in windows:
            cuts, share = window.planes(np.nan)[None], window.area / total
            cuts = upright(cuts) if self._turning else cuts
            blocks = [self._network.features(cuts, min(window.area, 1 + int(POINTS * share)))]
            blocks += [self._backbone.pooled(cuts[0], SIZES[size].zoom)[None]] if self._backbone else []
            found.append([block * np.float32(share) for block in blocks])
        blocks = [sum(others, first) for first, *others in zip(*found, strict=True)]
        return size, blocks, self._projections[size].describe(np.concatenate(blocks, axis=1))[0]


def judge(network: Network, heads: Sequence[Head], blocks: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Each row's (experts, classes) scores, and its familiarity. The patch network's block comes first.

    Familiarity comes from the backbone if there is one: the patch network has learned to ignore all but the classes.
    """
    scores, familiarities = zip(*(head.judge(block) for head, block in zip(heads, blocks, strict=True)), strict=True)
    logits = network.logits(blocks[0])[:, None, : scores[0].shape[2]]
    return np.concatenate([logits, *scores], axis=1), familiarities[-1]


def _numbered(prefix: str, arrays: Arrays) -> list[Arrays]:
    return list(takewhile(bool, (under(f"{prefix}/{number}", arrays) for number in count())))
