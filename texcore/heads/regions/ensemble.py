"""The classifiers of one domain and one group of sizes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from texcore.arrays import Array, Arrays, Floats, nest_numbered, numbered
from texcore.features.patch_network import WIDTHS, PatchNetwork
from texcore.heads.classes import ClassHead

NETWORK_FEATURES = sum(WIDTHS[-2:])


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A region's features are the first domain's patch network's, the backbones', and the second network's."""

    heads: Sequence[ClassHead]
    starts: Array
    """The first feature that each head reads."""

    @classmethod
    def fit(cls, domain: int, features: Floats, labels: Array, class_count: int) -> Self:
        """One head on the domain's patch network and, if there are backbones, another on it and them together."""
        total = features.shape[1]
        widths = sorted({NETWORK_FEATURES, total - NETWORK_FEATURES})
        starts = [total - width if domain else 0 for width in widths]
        columns = [features[:, start : start + width] for start, width in zip(starts, widths, strict=True)]
        return cls([ClassHead.fit(rows, labels, class_count) for rows in columns], np.array(starts))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls([ClassHead(**part) for part in numbered("heads", arrays)], arrays["starts"])

    def arrays(self) -> Arrays:
        return nest_numbered("heads", map(asdict, self.heads)) | {"starts": self.starts}


def predict(
    networks: Sequence[PatchNetwork], ensembles: Sequence[Ensemble], features: Floats, centres: Floats
) -> tuple[Floats, Floats]:
    """Each row's (members, classes) scores, and (domains, heads) in-distribution scores.

    The heads take the features less `centres`, the mean of the row's size.
    """
    scores, in_distribution, centred = [], [], features - centres
    for network, ensemble in zip(networks, ensembles, strict=True):
        found = [
            head.predict(centred[:, start : start + len(head.centre)])
            for head, start in zip(ensemble.heads, ensemble.starts, strict=True)
        ]
        logits = network.logits(features[:, ensemble.starts[0] :][:, :NETWORK_FEATURES])
        scores += [logits[:, None, : found[0][0].shape[2]], *(both for both, _ in found)]
        in_distribution.append([score for _, score in found])
    return np.concatenate(scores, axis=1), np.moveaxis(np.array(in_distribution), 2, 0)
