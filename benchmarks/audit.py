"""Finding wrong labels: the default method is trained with 5% of the labels swapped, and then audits them."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Row
from texcore.references import Reference
from texcore.studies.audit import Audit
from texcore.training import train

DATA_SETS = ("kth-tips", "neu-steel")
SWAPPED_SHARE = 0.05


def run(data: Path) -> Iterator[Row]:
    for name in DATA_SETS:
        paths, rng = sorted(data.glob(f"{name}/*/*")), np.random.default_rng(0)
        classes, labels = np.unique([path.parent.name for path in paths], return_inverse=True)
        swapped = rng.choice(len(paths), count := round(SWAPPED_SHARE * len(paths)), replace=False)
        labels[swapped] = (labels[swapped] + rng.integers(1, len(classes), count)) % len(classes)
        references = [
            Reference.of(f"{number}", str(classes[labels[number]]), np.asarray(Image.open(path)))
            for number, path in enumerate(paths)
        ]
        model, start = train(references), time.perf_counter()
        suspects = [int(suspect["id"]) for suspect in Audit(model, references).run()["suspect_labels"]]
        note = f"{np.isin(swapped, suspects[:count]).sum()} of {count} swapped are in the first {count}"
        yield Row(f"Audit {name}, {len(paths)} images", time.perf_counter() - start, note=note)
