"""Fitting the anomaly head. Whatever it learns from distances, it learns from banks that lack the picture at hand."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any, Self

import numpy as np

from texcore.arrays import Arrays, Floats, Mask, json_array, nest
from texcore.errors import InputError
from texcore.features.backbone import Backbone
from texcore.features.backbones import backbone_arrays, load_backbone
from texcore.features.resampling import coverage
from texcore.heads.anomalies.decoder import Decoder, Example
from texcore.heads.anomalies.features import BACKBONE, Cells, cell_features, joined
from texcore.heads.anomalies.memory import Memory
from texcore.heads.anomalies.novelty import ClassModel
from texcore.heads.anomalies.references import (
    Sample,
    by_picture,
    faulty_picture,
    is_for_testing,
    sound_classes,
    sound_samples,
)
from texcore.heads.anomalies.synthesis import random_part, with_defects
from texcore.heads.anomalies.threshold import Thresholds
from texcore.heads.anomalies.tiles import MAX_SIDE, MIN_SIDE, Tile, tile_boxes
from texcore.kernels.threads import spread
from texcore.protocol import TrainingSet
from texcore.references import Reference
from texcore.stages import Progress, portion

FOLDS = 4
MAX_PARTS = 48
PARTS_PER_TILE = 3
"""A backbone's tokens depend on the region's outline, so the banks also hold random parts of the tiles."""
MAX_SYNTHETIC_PIXELS = 4_000_000
MAX_SYNTHETIC_TILES = 256
SYNTHETIC_COPIES = 8
"""How often each sound tile is given defects, if `MAX_SYNTHETIC_PIXELS` allows it."""
MAX_FAULTY_PICTURES = 32
MAX_TILES_PER_FAULTY_PICTURE = 16
CELLS_PER_MARKED_PICTURE, CELLS_PER_UNMARKED_PICTURE = 16, 3
"""How many of a faulty picture's least usual cells are remembered. With no mask, only the very first are sure."""


def fit_anomalies(data: TrainingSet[Any], progress: Progress, *, pretrained: bool) -> Arrays:
    """The head's arrays, and those of its backbone. `data.params` must have a `sound_classes`."""
    rng, labels = np.random.default_rng(data.seed), sound_classes(data.classes, data.params.sound_classes)
    usable = [reference for reference in data.references if not is_for_testing(reference)]
    sound_labels = {*labels, None} if len(labels) == len(data.classes) else set(labels)
    sound = [reference for reference in usable if reference.label in sound_labels]
    faulty = [reference for reference in usable if reference.label not in {*labels, None}]
    samples = []
    for sample in sound_samples(sound, data.intensities.channels, rng) if sound else ():
        progress(0)
        samples.append(sample)
    if len(samples) < 2:
        detail = (
            f"Finding anomalies needs sound references: three pictures, or one of at least {MIN_SIDE} pixels a side."
        )
        raise InputError("too_few_references", detail)

    shared = backbone_arrays(BACKBONE, data.weights) if pretrained else {}
    backbone = load_backbone(BACKBONE, shared) if pretrained else None
    banks = _Banks.of(samples, backbone, rng, portion(progress, 0, 0.5))
    pictures = banks.faulty_pictures(faulty, rng, portion(progress, 0.5, 0.55))
    remembered = [_least_usual_cells(picture) for picture in pictures]
    faulty_scores = []
    for index, picture in enumerate(pictures):
        others = joined(remembered[:index] + remembered[index + 1 :])
        faulty_scores.append(max(float(banks.whole.raised(e.scores[0], e.cells, others).max()) for e in picture))
    real = [example for picture in pictures for example in picture[:2] if example.defects]
    synthetic = banks.synthetic_examples(data.seed, portion(progress, 0.55, 0.85))
    decoder = Decoder.fit([*synthetic, *real], data.seed, portion(progress, 0.85, 1))
    faulty_cells = joined(remembered)
    thresholds = Thresholds.fit(banks.sound_scores(faulty_cells), faulty_scores, max(sample.area for sample in samples))
    counts = {"sound_pictures": len(by_picture(sound)), "faulty_pictures": len(pictures)}
    own = {
        **nest("memory", banks.whole.to_arrays()),
        **nest("decoder", vars(decoder)),
        **nest("thresholds", vars(thresholds)),
        **{f"faulty/{layer}": cells for layer, cells in enumerate(faulty_cells)},
        "pretrained": np.array(pretrained),
        "validation": json_array(counts),
    }
    for index, label in enumerate(data.classes):
        progress(1)
        if model := banks.class_model(label):
            own |= nest(f"classes/{index + 1}", vars(model))
    return nest("anomalies", own) | shared


def _least_usual_cells(picture: list[Example]) -> Cells:
    """Among those that a mask marks, if there is one."""
    scores, count = np.concatenate([example.scores[0] for example in picture]), CELLS_PER_UNMARKED_PICTURE
    if picture[0].defects:
        marked = np.concatenate([coverage(e.defects[0], *e.tile.grid)[e.tile.inside] > 0 for e in picture])
        scores, count = np.where(marked, scores, -np.inf), min(CELLS_PER_MARKED_PICTURE, max(1, marked.sum()))
    return [layer[np.argsort(-scores)[:count]] for layer in joined([example.cells for example in picture])]


@dataclass(frozen=True, eq=False)
class _SoundTile:
    tile: Tile
    sample: int
    label: str | None
    fold: int


@dataclass(frozen=True, eq=False)
class _Banks:
    """The memory bank of all sound tiles, and for each fold one that lacks it."""

    backbone: Backbone | None
    whole: Memory
    without: dict[int, Memory]
    tiles: list[_SoundTile]
    cells: list[Cells]
    held_out: list[Floats]
    """Each tile's anomaly scores, from the bank that lacks it."""

    @classmethod
    def of(cls, samples: list[Sample], backbone: Backbone | None, rng: np.random.Generator, progress: Progress) -> Self:
        tiles: list[_SoundTile] = []
        first = {label: fold for fold, label in enumerate(dict.fromkeys(sample.label for sample in samples))}
        turns = Counter(first)  # each class is dealt round the folds, so that every bank knows it
        for number, sample in enumerate(samples):
            tiles += [_SoundTile(tile, number, sample.label, turns[sample.label] % FOLDS) for tile in sample.tiles]
            turns[sample.label] += 1

        sources = rng.choice(len(tiles), min(MAX_PARTS, PARTS_PER_TILE * len(tiles)))
        views = tiles + [replace(tiles[index], tile=random_part(tiles[index].tile, rng)) for index in sources]

        def describe(number: int) -> Cells:
            progress(0.7 * number / len(views))
            return cell_features(views[number].tile, backbone)

        cells = spread(describe, range(len(views)))
        without = {}
        for fold in sorted({tile.fold for tile in tiles}):
            progress(0.7)
            without[fold] = Memory.of([c for c, view in zip(cells, views, strict=True) if view.fold != fold], rng)

        def measure(number: int) -> Floats:
            progress(0.7 + 0.3 * number / len(tiles))
            return without[tiles[number].fold].distances(cells[number])

        distances = spread(measure, range(len(tiles)))
        whole = Memory.of(cells, rng).scaled_to(np.concatenate(distances, axis=-1))
        held_out = [whole.scores(found)[0] for found in distances]
        return cls(backbone, whole, without, tiles, cells[: len(tiles)], held_out)

    def sound_scores(self, faulty: Cells) -> list[Floats]:
        """The held-out scores of each sample's cells."""
        raised = map(partial(self.whole.raised, faulty=faulty), self.held_out, self.cells, strict=True)
        samples = groupby(zip(self.tiles, raised, strict=True), lambda pair: pair[0].sample)
        return [np.concatenate([scores for _, scores in pairs]) for _, pairs in samples]

    def class_model(self, label: str) -> ClassModel | None:
        """None for a class that is not sound, whose pixels are then never called foreign."""
        own = [(t.tile, cells[0], t.fold) for t, cells in zip(self.tiles, self.cells, strict=True) if t.label == label]
        return ClassModel.fit(*zip(*own, strict=True)) if own else None

    def synthetic_examples(self, seed: int, progress: Progress) -> list[Example]:
        affordable = int(MAX_SYNTHETIC_PIXELS / np.mean([tile.tile.mask.size for tile in self.tiles]))
        count = min(SYNTHETIC_COPIES * len(self.tiles), affordable, MAX_SYNTHETIC_TILES)

        def synthesise(number: int) -> Example:
            progress(number / count)
            rng = np.random.default_rng([seed, number, 1])
            source = self.tiles[rng.integers(len(self.tiles))]
            return self._example(*with_defects(source.tile, rng), self.without[source.fold])

        return spread(synthesise, range(count))

    def faulty_pictures(
        self, references: Sequence[Reference], rng: np.random.Generator, progress: Progress
    ) -> list[list[Example]]:
        """The tiles of each picture that hold its defects. A large one is left out unless a mask narrows them down."""
        pictures = by_picture(references)
        examples: list[list[Example]] = []
        for number, index in enumerate(rng.permutation(len(pictures))[:MAX_FAULTY_PICTURES]):
            progress(number / min(len(pictures), MAX_FAULTY_PICTURES))
            region, defects = faulty_picture(pictures[index], MAX_SIDE)
            boxes = [box for box in tile_boxes(region.mask) if defects is None or defects[box.slices].any()]
            if not 0 < len(boxes) <= MAX_TILES_PER_FAULTY_PICTURE:
                continue
            examples.append([])
            for box in boxes:
                tile = Tile.of(region.crop(box))
                marked = [] if defects is None else [tile.extended(defects[box.slices]) & tile.mask]
                examples[-1].append(self._example(tile, marked, self.whole))
        return examples

    def _example(self, tile: Tile, defects: list[Mask], bank: Memory) -> Example:
        cells = cell_features(tile, self.backbone)
        return Example(tile, cells, self.whole.scores(bank.distances(cells)), defects)
