"""Training the segmenter in place: a U-Net on crops of the annotated pictures, and a perceptron on their pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from texcore.arrays import Array, Arrays, Floats, Mask, nest
from texcore.heads.pixels import perceptron, unet
from texcore.heads.pixels.hypercolumns import Hypercolumns, feature_maps, fit_projections
from texcore.heads.pixels.pretrained import WINDOW, Backbones
from texcore.heads.pixels.scene_network import (
    HALF_TURNS,
    SYMMETRIES,
    SceneInput,
    Symmetry,
    ensemble_logits,
    random_layers,
    transformed,
)
from texcore.heads.pixels.scenes import Scene, gather_scenes
from texcore.heads.pixels.targets import (
    Targets,
    class_areas,
    held_blocks,
    random_centres,
    targets_of,
)
from texcore.heads.pixels.validation import class_ious, validation_arrays
from texcore.heads.pixels.views import View, direction_matters, random_view
from texcore.kernels.threads import spread
from texcore.labelling.softmax import softmax_labels
from texcore.nn import operations
from texcore.nn.tape import Tape
from texcore.nn.training_loop import Loss, Trainer
from texcore.protocol import TrainingSet
from texcore.stages import Progress, portion

MAX_CROPS, MIN_CROPS, PIXELS_PER_CROP = 2400, 200, 200
"""The length of training, from which the numbers of views, rows and steps follow."""
CROPS_PER_VIEW, ROWS_PER_CROP, CROPS_PER_PERCEPTRON_STEP = 50, 40, 2.5
MAX_WHOLE_PIXELS = 1_500_000
"""The first scenes, up to this area, are also learned whole and unchanged. Validation uses those."""
SIDE, BATCH, RATE_FACTOR = 80, 4, 0.4
FEATURE_DROPOUT, JITTER, LABEL_SMOOTHING = 0.2, 0.2, 0.01
HIDDEN, PERCEPTRON_RATE, NOISE, BALANCE = 128, 0.01, 0.4, 0.6
VALIDATION_POINT = 0.7
"""The share of training after which the held-out blocks are scored, and then join the rest."""
SIGMAS = (0.6, 1.2, 2.4)
MIN_SMOOTHING_GAIN = 0.004
"""In mean IoU, for each step along `SIGMAS`. The finished networks need less smoothing than those validated."""


@dataclass(frozen=True, eq=False)
class Example:
    """A view of a scene, ready for both networks."""

    scene: int
    pixels: Array
    """The view's, padded as the U-Net's input is."""
    columns: Hypercolumns
    input: SceneInput

    @classmethod
    def of(cls, scene: int, view: View, maps: Sequence[Floats], projections: Sequence[Floats]) -> Self:
        columns = Hypercolumns.of(view.planes, maps, projections)
        pixels = np.pad(view.pixels, [(0, -n % unet.GRID) for n in view.pixels.shape], constant_values=-1)
        return cls(scene, pixels, columns, SceneInput.of(view.planes, columns.pretrained))

    def labels(self, targets: Sequence[Targets]) -> Array:
        height, width = self.columns.mask.shape
        labels: Array = targets[self.scene].labels[self.pixels[:height, :width]]
        return labels


def fit_in_place(data: TrainingSet[Any], backbones: Backbones | None, progress: Progress) -> Arrays:
    rng, classes = np.random.default_rng(data.seed), len(data.classes)
    scenes = gather_scenes(data, rng, portion(progress, 0, 0.05))
    turning = data.params.rotation_invariant or not direction_matters(scenes, classes)
    labels, sizes = [scene.labels for scene in scenes], np.cumsum([scene.labels.size for scene in scenes])
    crops = int(np.clip(sizes[-1] / PIXELS_PER_CROP, MIN_CROPS, MAX_CROPS))
    shown = np.cumsum(class_areas(labels, classes), axis=0) > 0
    count = max(np.searchsorted(sizes, MAX_WHOLE_PIXELS), np.argmax((shown == shown[-1]).all(axis=1)) + 1)
    whole, projections = _whole_examples(scenes[:count], backbones, portion(progress, 0.05, 0.15))

    columns = [example.columns for example in whole]
    held = held_blocks(labels[:count], classes, rng) + [np.zeros(own.shape, bool) for own in labels[count:]]
    final = targets_of(labels, columns, classes, data.seed)
    progress(0.15)
    early = targets_of([own * ~mask for own, mask in zip(labels, held, strict=True)], columns, classes, data.seed)
    early = [own.without(mask) for own, mask in zip(early, held, strict=True)]

    centres = random_centres([own.labels for own in final], classes, crops // CROPS_PER_VIEW, rng)
    streams, side = rng.spawn(len(centres)), int(np.clip(max(max(e.pixels.shape) for e in whole), SIDE, WINDOW))

    def augmented(number: int) -> Example:
        progress(0.15 + 0.2 * number / len(centres))
        scene, pixel = centres[number]
        view = random_view(scenes[scene], pixel, side, turning, streams[number])
        return Example.of(scene, view, feature_maps(view.planes, backbones), projections)

    examples = whole + spread(augmented, range(len(centres)))
    networks = _Networks(examples, classes, crops, SYMMETRIES if turning else HALF_TURNS, rng)
    networks.train(early, VALIDATION_POINT, portion(progress, 0.35, 1))
    logits = [ensemble_logits(networks.arrays(), e.columns, e.input, HALF_TURNS) for e in whole]
    validation = _validate(data.classes, logits, whole, labels, final, held)
    networks.train(final, 1, portion(progress, 0.35, 1))
    matrices = {str(number): matrix for number, matrix in enumerate(projections)}
    return networks.arrays() | nest("projections", matrices) | validation | {"turning": np.array(turning)}


def _whole_examples(
    scenes: Sequence[Scene], backbones: Backbones | None, progress: Progress
) -> tuple[list[Example], list[Floats]]:
    """The scenes as they are, and the projections that suit their features."""

    def features(number: int) -> list[Floats]:
        progress(number / len(scenes))
        return feature_maps(scenes[number].planes, backbones)

    maps = spread(features, range(len(scenes)))
    views = [View(scene.planes, np.arange(scene.labels.size).reshape(scene.labels.shape)) for scene in scenes]
    projections = fit_projections(maps)
    return spread(lambda n: Example.of(n, views[n], maps[n], projections), range(len(scenes))), projections


class _Networks:
    """The two networks, part way through their training."""

    def __init__(
        self, examples: list[Example], classes: int, crops: int, symmetries: list[Symmetry], rng: np.random.Generator
    ) -> None:
        self._examples, self._classes, self._crops = examples, classes, crops
        self._symmetries, self._rng = symmetries, rng
        self._unet = random_layers([example.input for example in examples[-8:]], classes, rng)
        self._unet_trainer = unet.trainer(self._unet, crops, BATCH, RATE_FACTOR)
        self._perceptron = perceptron.random_layers(examples[0].columns.width, HIDDEN, classes, rng)
        rates = dict.fromkeys(self._perceptron, PERCEPTRON_RATE)
        self._perceptron_trainer = Trainer(self._perceptron, rates, int(crops / CROPS_PER_PERCEPTRON_STEP))
        self._bias = np.zeros(classes, np.float32)

    def train(self, targets: Sequence[Targets], until: float, progress: Progress) -> None:
        labels = [example.labels(targets) for example in self._examples]
        self._unet_trainer.run(self._crop_loss(targets, labels), progress, until)
        columns = [example.columns for example in self._examples]
        rows, truth = perceptron.sample(columns, labels, ROWS_PER_CROP * self._crops, self._rng, BALANCE)
        loss = perceptron.noisy_loss(rows, truth, NOISE, self._rng)
        self._perceptron_trainer.run(loss, portion(progress, until, until), until)
        areas = class_areas(labels, self._classes).sum(axis=0)
        self._bias[:] = (BALANCE - targets[0].class_weight_power) * np.log(areas / areas.sum() + 1e-4)

    def arrays(self) -> Arrays:
        """The perceptron's bias undoes its balanced sampling, as far as the U-Net's loss is not balanced."""
        output = self._perceptron["output"].copy()
        output[-1] += self._bias
        return nest("layers", self._unet) | nest("perceptron", self._perceptron | {"output": output})

    def _crop_loss(self, targets: Sequence[Targets], labels: Sequence[Array]) -> Loss:
        """Weighted cross-entropy on a random crop of an example."""
        centres, seed = random_centres(labels, self._classes, self._crops, self._rng), int(self._rng.integers(1 << 32))

        def loss(tape: Tape, step: int, place: int) -> None:
            rng, (number, pixel) = np.random.default_rng([seed, step, place]), centres[step * BATCH + place]
            example, symmetry = self._examples[number], self._symmetries[rng.integers(len(self._symmetries))]
            cell = np.array(divmod(pixel, labels[number].shape[1])) // unet.GRID - rng.integers(
                SIDE // unet.GRID, size=2
            )
            top, left = np.minimum(cell * unet.GRID, np.array(example.pixels.shape) - SIDE).clip(0)
            crop = example.input.crop(top, left, SIDE).jittered(JITTER, FEATURE_DROPOUT, rng)
            pixels = transformed(example.pixels[top : top + SIDE, left : left + SIDE], symmetry)
            pixels = pixels.reshape(len(pixels) // 2, 2, -1, 2).transpose(1, 3, 0, 2).ravel()
            own, logits = targets[example.scene], crop.forward(tape.weights, symmetry)
            errors = operations.softmax(logits.values.T.reshape(-1, len(pixels)), axis=0)
            errors -= LABEL_SMOOTHING / len(errors)
            errors[own.labels[pixels].astype(int) - 1, np.arange(len(pixels))] -= 1 - LABEL_SMOOTHING
            errors *= own.weights[pixels] / np.float32(SIDE**2)
            logits.accumulate(errors.reshape(-1, len(pixels) // 4).T)

        return loss


def _validate(
    classes: Sequence[str],
    logits: Sequence[Floats],
    whole: Sequence[Example],
    labels: Sequence[Array],
    targets: Sequence[Targets],
    held: Sequence[Mask],
) -> Arrays:
    """IoU is on the user's labels. Smoothing and calibration use pseudo-labels too, as strokes avoid boundaries."""

    def held_out(planes: Sequence[Array]) -> Array:
        return np.concatenate([plane[mask] for plane, mask in zip(planes, held, strict=False)])

    def labelled(sigma: float) -> tuple[Array, Array]:
        found = [softmax_labels(own, e.columns.mask, sigma) for own, e in zip(logits, whole, strict=True)]
        return held_out([own.labels for own in found]), held_out([own.confidence for own in found])

    truth, trials = held_out([example.labels(targets) for example in whole]), spread(labelled, SIGMAS)
    scores = [np.nansum(class_ious(truth, found, len(classes))) / len(classes) for found, _ in trials]
    best = int(np.argmax(scores - MIN_SMOOTHING_GAIN * np.arange(len(SIGMAS))))
    (found, confidence), known = trials[best], truth > 0
    ious = class_ious(held_out(labels), found, len(classes))
    return validation_arrays(classes, ious, confidence[known], (found == truth)[known]) | {
        "sigma": np.array(SIGMAS[best])
    }
