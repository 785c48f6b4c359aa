"""The frame texture classification method of Skretting and Husøy (2006).

Each class has a frame of atoms. A block of pixels costs little under the class whose atoms approximate it well.
"""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from texcore.arrays import Arrays, Floats
from texcore.errors import InputError
from texcore.features.cache import NO_CACHE, FeatureCache
from texcore.kernels.threads import spread, thread_count
from texcore.labelling.potts import POTTS_MARGIN, potts_labels
from texcore.labelling.smoothing import gaussian_labels, gaussian_reach
from texcore.params import Params
from texcore.protocol import Evidence, Method, PixelLabels, TrainingSet, too_small
from texcore.references import Reference
from texcore.region import Region
from texcore.sparse.blocks import PixelBlocks, sample_blocks
from texcore.sparse.design import design_frame
from texcore.sparse.ormp import Frame
from texcore.stages import Progress, portion

Nonlinearity = Literal["log", "sqrt", "arcsine", "none"]

ERROR_FLOOR = np.float32(1e-5)
BLOCKS_PER_REGION = 1024
MAX_REFERENCES_PER_CLASS = 256
MAX_PIXELS_PER_TASK = 4096
PRODUCTS_PER_TASK = 2_000_000_000
"""A task codes fewer pixels under a big model, so that progress is reported often."""
PRODUCTS_PER_THREAD = 50_000_000
"""Less work than this does not repay waking a thread."""
POTTS_CLIP = 3.0
"""The most by which one pixel can favour a class."""


class FtcmParams(Params):
    block: int = Field(5, ge=2, le=16)
    """The side of a block, in pixels."""
    atoms: int = Field(200, ge=1, le=1024)
    """Atoms in each class's frame."""
    sparsity: int = Field(3, ge=1, le=16)
    """Atoms that approximate one block."""
    samples: int = Field(10_000, ge=100, le=100_000)
    """Training blocks for each class."""
    rounds: int = Field(40, ge=1, le=500)
    """Updates of each frame."""
    accelerated: bool = False
    """Design frames sooner and to a lower residual than the paper does, at a slight cost in telling classes apart."""

    @model_validator(mode="after")
    def _sparse(self) -> Self:
        if self.sparsity > self.atoms or self.sparsity >= self.block**2:
            raise ValueError("sparsity must be at most atoms, and less than the pixels of a block")
        return self


class FtcmSegmentParams(Params):
    labelling: Literal["gaussian", "potts"] = "gaussian"
    """The least smoothed cost, as in the paper, or the least total of costs and boundary length."""
    sigma: float = Field(10.0, ge=0, le=64)
    """For `gaussian`: the standard deviation of the smoothing, in pixels."""
    smoothness: float = Field(1.5, ge=0, le=1000)
    """For `potts`: the price of a pixel of boundary."""
    nonlinearity: Nonlinearity = "log"
    """What turns a block's squared residual into its cost."""


def block_costs(errors: Floats, blocks: Floats, nonlinearity: Nonlinearity) -> Floats:
    """Costs from squared residuals, (classes, blocks)."""
    costs = errors
    if nonlinearity == "log":
        costs = np.log(errors + ERROR_FLOOR)
    elif nonlinearity == "sqrt":
        costs = np.sqrt(errors)
    elif nonlinearity == "arcsine":
        costs = np.arcsin((np.sqrt(errors) / np.linalg.norm(blocks, axis=1).clip(min=1e-10)).clip(max=1))
    return costs


class Ftcm:
    """Both the `Fitted` and the `Segmenter`."""

    def __init__(self, arrays: Arrays, params: FtcmParams) -> None:
        self._frames, self._params = [Frame(atoms) for atoms in arrays["frames"]], params
        self._typical = np.median(arrays["typical"], axis=0)
        self._products_a_block = arrays["frames"].size * params.sparsity

    def examine(self, region: Region) -> Evidence:
        costs = self.describe(region)
        return Evidence(-costs[None], costs)

    def describe(self, region: Region, cache: FeatureCache = NO_CACHE) -> Floats:
        """The mean cost of the region's blocks under each frame."""
        side = self._params.block
        blocks = sample_blocks(region, side, BLOCKS_PER_REGION)
        if not len(blocks):
            raise too_small(f"one whole block of {side}×{side} pixels")
        threads = min(
            thread_count(), len(self._frames), 1 + len(blocks) * self._products_a_block // PRODUCTS_PER_THREAD
        )
        groups = np.array_split(np.arange(len(self._frames)), threads)
        errors = np.concatenate(spread(lambda group: self._errors(blocks, group.tolist()), groups))
        costs: Floats = block_costs(errors, blocks, "log").mean(axis=1)
        return costs

    def similarity(self, query: Floats, references: Floats) -> Floats:
        scores: Floats = -np.linalg.norm(references - query, axis=1)
        return scores

    def margin(self, params: FtcmSegmentParams) -> int:
        return (
            gaussian_reach(params.sigma) if params.labelling == "gaussian" else POTTS_MARGIN
        ) + 2 * self._params.block

    def segment(self, region: Region, params: FtcmSegmentParams, progress: Progress) -> PixelLabels:
        costs = self._pixel_costs(region, params.nonlinearity, portion(progress, 0, 0.8))
        if params.nonlinearity != "log":
            costs /= self._cost_unit(params.nonlinearity)
        if params.labelling == "gaussian":
            return gaussian_labels(costs, region.mask, params.sigma)
        costs -= costs.min(axis=0)
        costs.clip(max=POTTS_CLIP, out=costs)
        return potts_labels(costs, region.mask, params.smoothness, portion(progress, 0.8, 1))

    def _cost_unit(self, nonlinearity: Nonlinearity) -> float:
        """The rise in a typical block's cost that 1 is for `log`. It gives confidence and smoothness one scale."""
        error, length = self._typical + ERROR_FLOOR
        low, high = block_costs(error * np.exp([[-0.5], [0.5]]), np.array([[length]]), nonlinearity)[:, 0]
        return max(float(high - low), 1e-6)

    def _errors(self, blocks: Floats, classes: Sequence[int]) -> Floats:
        return np.stack([self._frames[index].code(blocks, self._params.sparsity).errors for index in classes])

    def _pixel_costs(self, region: Region, nonlinearity: Nonlinearity, progress: Progress) -> Floats:
        """(classes, height, width), and 0 outside the mask."""
        source, classes = PixelBlocks(region, self._params.block), range(len(self._frames))
        costs = np.zeros((len(classes), region.mask.size), np.float32)
        inside = np.flatnonzero(region.mask) if region.area < region.mask.size else None
        step = min(MAX_PIXELS_PER_TASK, PRODUCTS_PER_TASK // self._products_a_block + 8)

        def measure(start: int) -> None:
            progress(start / region.area)
            some = slice(start, start + step)
            blocks = source[some]
            found = block_costs(self._errors(blocks, classes), blocks, nonlinearity)
            costs[:, some if inside is None else inside[some]] = found

        spread(measure, range(0, region.area, step))
        return costs.reshape(-1, *region.mask.shape)


def _training_blocks(
    references: Sequence[Reference], params: FtcmParams, rng: np.random.Generator, progress: Progress
) -> Floats:
    """About `params.samples` blocks. A bounded number of references contribute, each in proportion to its area."""
    references = [r for r in references if min(r.shape) >= params.block and r.area]
    references = [references[index] for index in rng.permutation(len(references))[:MAX_REFERENCES_PER_CLASS]]
    area = sum(reference.area for reference in references)

    def sample(index: int) -> Floats:
        progress(share := index / len(references))
        most = -(-params.samples * references[index].area // area)
        return sample_blocks(references[index].load(), params.block, most, phase=share)

    return np.concatenate([np.empty((0, params.block**2), np.float32), *spread(sample, range(len(references)))])


def _fit_frame(data: TrainingSet[FtcmParams], index: int, progress: Progress) -> Arrays:
    """A class's atoms, and the `typical` squared residual and length of its blocks."""
    params, rng = data.params, np.random.default_rng([data.seed, index])
    blocks = _training_blocks(data.by_class[index], params, rng, portion(progress, 0, 0.2))
    if not len(blocks):
        if not data.trial:
            raise InputError(
                "region_too_small",
                f"No reference of the class {data.classes[index]!r} holds a whole block of {params.block}×"
                f"{params.block} pixels. Add a larger one, or train with a smaller `block`.",
            )
        blocks = np.ones((1, params.block**2), np.float32)  # its only blocks were held out
    designing = portion(progress, 0.2, 1)
    atoms = design_frame(
        blocks, params.atoms, params.sparsity, params.rounds, rng, designing, accelerated=params.accelerated
    )
    errors = Frame(atoms).code(blocks, params.sparsity).errors
    return {"frames": atoms, "typical": np.array([errors.mean(), np.linalg.norm(blocks, axis=1).mean()])}


METHOD = Method(
    name="ftcm",
    summary="Sparse approximation of small grey blocks by a learned frame for each class (Skretting and Husøy, 2006).",
    params=FtcmParams,
    metric="euclidean",
    fit=lambda data, parts, progress: {name: np.stack([part[name] for part in parts]) for name in parts[0]},
    load=Ftcm,
    parts=lambda class_count, params: class_count,
    fit_part=_fit_frame,
    segment_params=FtcmSegmentParams,
    load_segmenter=Ftcm,
)
