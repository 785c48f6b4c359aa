"""ORMP, frame design and FTCM segmentation, beside SPAMS in float32."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import skimage.data
import spams
from PIL import Image

from benchmarks.harness import Row, best_times, compare
from texcore.arrays import Array, Floats
from texcore.kernels.threads import thread_count
from texcore.references import Reference
from texcore.region import Region
from texcore.segmentation.tiling import segment
from texcore.sparse.blocks import PixelBlocks, sample_blocks
from texcore.sparse.design import design_frame
from texcore.sparse.ormp import Frame
from texcore.training import train

CODED_BLOCKS = 100_000
SETTINGS = [(5, 200, 3), (7, 100, 4), *((5, 200, sparsity) for sparsity in (1, 2, 4, 5, 6)), (3, 20, 2), (12, 500, 8)]


def spams_code(blocks: Floats, atoms: Floats, sparsity: int) -> Array:
    """Without `eps` and `lambda1`, SPAMS may stop before the first atom."""
    weights: Array = spams.omp(blocks.T, atoms.T, L=sparsity, eps=0, lambda1=0, numThreads=thread_count())
    return weights


def coding(side: int, size: int, sparsity: int) -> Row:
    region = Region.of(skimage.data.gravel())
    blocks = sample_blocks(region, side, min(CODED_BLOCKS, 500_000_000 // (side**2 * size)))
    atoms = design_frame(sample_blocks(region, side, 10_000), size, sparsity, 10, np.random.default_rng(0))
    theirs = ((blocks - spams_code(blocks, atoms, sparsity).T @ atoms) ** 2).sum(axis=1).mean()
    return compare(
        f"ORMP {side**2}×{size}, sparsity {sparsity}, {len(blocks):,} blocks",
        lambda: Frame(atoms).code(blocks, sparsity),
        "SPAMS omp",
        lambda: spams_code(blocks, atoms, sparsity),
        note=f"mean residual {Frame(atoms).code(blocks, sparsity).errors.mean() / theirs - 1:+.4%} beside SPAMS's",
    )


def design(name: str) -> Iterator[Row]:
    """Both learn from the same blocks of the top of a picture. The residual is that of its bottom quarter."""
    image = getattr(skimage.data, name)()
    blocks = np.random.default_rng(0).permutation(sample_blocks(Region.of(image[:384]), 5, 10_000))
    held_out = sample_blocks(Region.of(image[384:]), 5, 20_000)

    def theirs() -> Floats:
        options = {"mode": 3, "lambda1": 3, "iter": 200, "batchsize": 512, "verbose": False}
        atoms: Floats = spams.trainDL(blocks.T, K=200, numThreads=thread_count(), **options).T
        return atoms

    def accelerated() -> Floats:
        return design_frame(blocks, 200, 3, 40, np.random.default_rng(0), accelerated=True)

    def plain() -> Floats:
        return design_frame(blocks, 200, 3, 40, np.random.default_rng(0))

    works = (theirs, accelerated, plain)
    frames = [Frame(atoms / np.linalg.norm(atoms, axis=1, keepdims=True)) for atoms in (work() for work in works)]
    residuals, times = [frame.code(held_out, 3).errors.mean() for frame in frames], best_times(*works)
    for index, kind in ((1, "accelerated"), (2, "the paper's rounds")):
        note = f"held-out residual {residuals[index] / residuals[0]:.3f} of SPAMS's"
        yield Row(f"Frame design, {name}, {kind}", times[index], "SPAMS trainDL", times[0], note)


def randen(folder: Path) -> Row:
    def read(path: Path) -> Array:
        return np.asarray(Image.open(path))

    references = []
    for path in sorted(folder.glob("train/*.png")):
        mask = folder / "train_mask" / path.name
        references.append(Reference.of(path.name, path.stem, read(path), read(mask) if mask.exists() else None))
    model, region = train(references, "ftcm", calibrate=False), Region.of(read(folder / "mosaic.png"))
    blocks = PixelBlocks(region, 5)[:]
    return compare(
        f"FTCM segmentation, Randen {folder.name}, {len(references)} classes",
        lambda: segment(model, region),
        "SPAMS omp alone",
        lambda: [spams_code(blocks, atoms, 3).shape for atoms in model.arrays["frames"]],
        note=f"{np.mean(segment(model, region).labels != read(folder / 'gt.png')):.1%} of pixels wrong",
        rounds=2,
    )


def run(data: Path) -> Iterator[Row]:
    for setting in SETTINGS:
        yield coding(*setting)
    for name in ("gravel", "brick", "grass"):
        yield from design(name)
    for folder in sorted(data.glob("randen/?")):
        yield randen(folder)
