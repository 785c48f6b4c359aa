"""Augmented views of the scenes. Pretrained features are costly, so each view serves many training crops."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from texcore.arrays import Array, Floats
from texcore.heads.pixels.hypercolumns import oriented_energy
from texcore.heads.pixels.scenes import Scene
from texcore.heads.pixels.unet import standardised
from texcore.nn.augmentation import rephotograph, rotations
from texcore.sampling.warping import AS_LIT, warp

WARPED_SHARE = 0.7
ZOOM, STRETCH = 0.3, 0.06
RELIT_SHARE, CONTRAST = 0.8, 0.45
MAX_DIRECTION_GAP = 0.5
"""Between the mean orientations of two classes, which are vectors of length 0 (no grain) to 1 (stripes)."""


@dataclass(frozen=True, eq=False)
class View:
    planes: Floats
    """NaN outside the scene."""
    pixels: Array
    """Where each pixel came from, as an index into the flattened scene, or -1."""


def direction_matters(scenes: Sequence[Scene], classes: int) -> bool:
    """Whether some classes' grains run in clearly different directions, so that turning them would lose a cue."""
    sums = np.zeros((3, classes + 1))
    for scene in scenes:
        grey = scene.planes.mean(axis=0)
        energies = oriented_energy(standardised(np.nan_to_num(grey), ~np.isnan(grey)))
        for total, plane in zip(sums, [*energies, np.hypot(*energies)], strict=True):
            total += np.bincount(scene.labels.ravel(), plane.ravel(), classes + 1)
    directions = (sums[0, 1:] + 1j * sums[1, 1:]) / (sums[2, 1:] + 1e-9)
    return bool(np.abs(directions - directions[:, None]).max() > MAX_DIRECTION_GAP)


def random_view(scene: Scene, pixel: int, side: int, turning: bool, rng: np.random.Generator) -> View:
    """A square that holds the pixel, at another scale, angle and light."""
    shape, matrix = np.array(scene.labels.shape), np.eye(2)
    if rng.random() < WARPED_SHARE:
        angle = rng.uniform(0, 2 * np.pi, 1) if turning else rng.normal(0, 0.06, 1)
        matrix = rotations(angle)[0] * np.exp(rng.normal(0, ZOOM) + rng.normal(0, STRETCH, 2))
    offset = matrix @ rng.uniform(-side / 3, side / 3, 2)
    place, margin = np.array(np.unravel_index(pixel, scene.labels.shape)), np.minimum(side, shape) // 2
    centre = np.rint((place + offset).clip(margin, shape - margin))
    if np.abs(np.linalg.solve(matrix, place - centre)).max() > side / 2 - 2:
        centre = np.rint(place + offset)
    square, frame = np.ones((1, side, side), bool), np.array([[0, *shape]])
    planes = warp(scene.planes.ravel(), frame, len(scene.planes), square, centre[None], matrix[None], AS_LIT)[0]
    y, x = np.rint(np.tensordot(matrix, np.indices((side, side)) - side // 2, 1) + centre[:, None, None]).astype(int)
    pixels = np.ravel_multi_index((y, x), scene.labels.shape, mode="clip").astype(np.int32)
    return View(_relit(planes, rng), np.where(np.isnan(planes[0]), -1, pixels))


def _relit(planes: Floats, rng: np.random.Generator) -> Floats:
    """In place. Instruments differ in contrast far more than cameras do."""
    if rng.random() < RELIT_SHARE and not np.isnan(planes[0]).all():
        mean = np.nanmean(planes)
        planes[:] = ((planes - mean) * np.exp(rng.normal(0, CONTRAST)) + mean).clip(0, 1)
        rephotograph(planes[None], rng)
    return planes
