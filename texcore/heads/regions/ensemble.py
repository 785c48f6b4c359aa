"""The classifiers of one domain and one group of sizes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from texcore.arrays import Array, Arrays, Floats, nest_numbered, numbered
from texcore.features.patch_network import WIDTHS, PatchNetwork
from texcore.heads.classes import ClassHead

NETWORK_FEATURES = sum(WIDTHS[-2:])
JOINED_NETWORK_WEIGHT = 0.6
PRIORS = {
    6: [
        [[5, 0, 0.5, 0, 0, 0], [0, 0, 0, 1.2, 0.1, 1]],
        [[2.5, 0, 0.5, 0, 0, 0], [0, 0, 0, 1.2, 0.1, 1]],
        [[1, 0, 0.6, 0, 0, 0.1], [0, 0, 0, 0.5, 0.1, 1.2]],
    ],
    10: [
        [[5, 0, 0.4, 0.1, 0.4, 0, 0, 0, 0, 0.1], [0, 0, 0, 0, 0.1, 1.2, 0, 0.5, 0.3, 1.2]],
        [[2.5, 0, 0.4, 0.2, 0.5, 0, 0, 0, 0, 0.1], [0, 0, 0, 0, 0.1, 1.2, 0, 0.5, 0.3, 1.2]],
        [[0.8, 0, 0.3, 0.6, 1, 0, 0, 0, 0.2, 0.4], [0, 0, 0, 0, 0.3, 0.2, 0, 0.4, 0.6, 2]],
    ],
}
"""By the number of members: (sizes, domains, members), in the order of `predict`. The last size stands for all larger.

The patch networks lead on small regions and the backbones on large ones, which held-out parts of the references are too
like the rest to show."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A region's features are the first domain's patch network's, the backbones', and the second network's."""

    heads: Sequence[ClassHead]
    starts: Array
    """The first feature that each head reads."""

    @classmethod
    def fit(cls, domain: int, features: Floats, labels: Array, class_count: int) -> Self:
        """One head on the domain's patch network, and another on the backbones if there are any.

        For aligned regions the network is surer of itself than it should be, and the backbones do best kept apart.
        For other photographs they do best joined with it.
        """
        end = features.shape[1] - NETWORK_FEATURES
        own = (end, None) if domain else (0, NETWORK_FEATURES)
        spans = [own, (NETWORK_FEATURES, None if domain else end)] if end > NETWORK_FEATURES else [own]
        weights = np.where(np.arange(features.shape[1]) < end, np.float32(1), np.float32(JOINED_NETWORK_WEIGHT))
        heads = [
            ClassHead.fit(features[:, start:stop], labels, class_count, weights[start:stop] if number else 1)
            for number, (start, stop) in enumerate(spans)
        ]
        return cls(heads, np.array([start for start, _ in spans]))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls([ClassHead(**part) for part in numbered("heads", arrays)], arrays["starts"])

    def arrays(self) -> Arrays:
        return nest_numbered("heads", map(asdict, self.heads)) | {"starts": self.starts}


def predict(
    networks: Sequence[PatchNetwork], ensembles: Sequence[Ensemble], features: Floats, centres: Floats
) -> tuple[Floats, Floats]:
    """Each row's (members, classes) scores, and (domains, heads) in-distribution scores.

    Each domain's members are its network's logits, and then each head's two classifiers. The heads take the features
    less `centres`, the mean of the row's size.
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
