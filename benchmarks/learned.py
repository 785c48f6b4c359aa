"""`patchnet` and the default method on the left halves of the 112 Brodatz textures, beside pretrained peers.

Training is the whole job, with the segmenter and the indexing. A peer's training is only its describing 40 regions a
class at each of radii 8, 16 and 32, worked out from one region a class. Regions are classified through the library.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Row, best_times
from benchmarks.peers import PEERS
from benchmarks.serving import embedded_service, watched
from tests.support.api import png
from texcore.arrays import Array, Mask
from texcore.model import Model
from texcore.region import Region
from texcore.sampling.random_regions import random_regions

PEER_REGIONS_PER_CLASS = 40


def run(data: Path) -> Iterator[Row]:
    halves = {path.stem: np.asarray(Image.open(path))[:, :320] for path in sorted(data.glob("brodatz/*.png"))}
    rng = np.random.default_rng(0)
    regions = {
        radius: [cut for half in halves.values() for cut in random_regions(Region.of(half), radius, 1, rng)]
        for radius in (8, 16, 32, 64)
    }
    for method, (peer, describe) in PEERS.items():
        with embedded_service() as service:
            api = service.api
            database = api.database({f"{name}/left.png": png(half) for name, half in halves.items()})
            case = f"Train {method}, {len(halves)} classes"
            training = watched(service, case, partial(api.train, database, method, method=method))
            model = Model.from_bytes(api.get(f"/models/{method}/export").content)
        paces = {radius: _paces(model, describe, cuts) for radius, cuts in regions.items()}
        theirs = sum(paces[radius][1] for radius in (8, 16, 32)) * PEER_REGIONS_PER_CLASS * len(halves)
        yield replace(training, peer=peer, peer_seconds=theirs)
        for radius, (ours, theirs) in paces.items():
            yield Row(f"Classify with {method}, radius {radius}", ours, peer, theirs)


def _paces(model: Model, describe: Callable[[Array, Mask], object], regions: list[Region]) -> list[float]:
    """Our seconds for one region, and the peer's."""
    times = best_times(
        lambda: [model.classify(region) for region in regions],
        lambda: [describe(region.pixels, region.mask) for region in regions],
        rounds=1,
    )
    return [seconds / len(regions) for seconds in times]
