"""Whole HTTP round trips of the query routes, beside what a peer would spend."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import Row, best_times, compare
from benchmarks.peers import PEERS
from benchmarks.serving import embedded_service, files_of
from benchmarks.sparse import spams_code
from tests.support.api import Api, ok, png
from texcore.arrays import Array, Mask
from texcore.methods.registry import METHODS
from texcore.model import Model
from texcore.region import Region
from texcore.sampling.random_regions import random_shape
from texcore.sparse.blocks import PixelBlocks

RADII = (16, 32, 64)


def decoded(file: bytes) -> Array:
    return np.asarray(Image.open(io.BytesIO(file)))


def vistex(data: Path, step: int = 3) -> list[Array]:
    return [np.asarray(Image.open(path).convert("RGB")) for path in sorted(data.glob("vistex/*.png"))[::step]]


def swatches(pictures: list[Array]) -> dict[str, bytes]:
    return {f"{n}/1.png": png(picture[:, :256]) for n, picture in enumerate(pictures)}


def region_files(pictures: list[Array], radius: int, rng: np.random.Generator) -> list[tuple[bytes, bytes]]:
    """An image and a mask from each picture, away from its swatch."""
    masks = [random_shape(radius, rng) for _ in pictures]
    return [(png(p[-len(m) :, -m.shape[1] :]), png(m)) for p, m in zip(pictures, masks, strict=True)]


def round_trips(api: Api, method: str, model: str, pictures: list[Array]) -> Iterator[Row]:
    """A peer's time is one empty request, decoding the image and mask, and its features."""
    rng, rows = np.random.default_rng(0), []
    peer, features = PEERS.get(method, ("", None))
    for radius in RADII:
        files = region_files(pictures, radius, rng)

        def ours(files: list[tuple[bytes, bytes]] = files) -> None:
            for image, mask in files:
                api.classify(model, image, mask=mask)

        def theirs(features: Callable[[Array, Mask], Array], files: list[tuple[bytes, bytes]] = files) -> None:
            for image, mask in files:
                ok(api.get("/health/live"))
                features(decoded(image), decoded(mask))

        works = [ours, lambda: theirs(features)] if features else [ours]
        rows.append([seconds / len(files) for seconds in best_times(*works, rounds=9)])
    each = ", ".join(" against ".join(f"{seconds * 1e3:.1f}" for seconds in row) for row in rows)
    mean = np.mean(rows, axis=0).tolist()
    yield Row(f"/classify-region, {method}", mean[0], peer, *mean[1:], note=f"at radii 16, 32, 64: {each} ms")


def large_photo(api: Api, models: dict[str, str], pictures: list[Array]) -> Iterator[Row]:
    photo = np.vstack([np.hstack([pictures[(8 * y + x) % len(pictures)] for x in range(8)]) for y in range(6)])
    file = io.BytesIO()
    Image.fromarray(photo[:3000, :4000]).save(file, "JPEG", quality=90)
    jpeg = file.getvalue()
    Image.core.set_blocks_max(4)  # Pillow at its quickest: fresh memory would add half to its time
    for method in PEERS:
        for place, top in (("middle", 1470), ("bottom", 2930)):
            yield compare(
                f"/classify-region, {method}, 64×64 at the {place} of a 12 MP JPEG of {len(jpeg) / 1e6:.1f} MB",
                lambda m=method, y=top: api.classify(models[m], jpeg, region={"bbox": [2000, y, 64, 64]}),
                "Pillow, decoding alone",
                lambda: Image.open(io.BytesIO(jpeg)).load(),
                rounds=9,
            )
        (whole,) = best_times(lambda m=method: api.classify(models[m], jpeg), rounds=2)
        yield Row(f"/classify-region, {method}, all of that JPEG", whole)
    boxes = [{"bbox": [100 + 370 * x, 100 + 280 * y, 64, 64]} for x in range(10) for y in range(10)]
    (many,) = best_times(
        lambda: ok(api.form("/classify-regions", model=models["default"], image=jpeg, regions=boxes)), rounds=2
    )
    yield Row("/classify-regions, default, 100 regions of that JPEG", many)


def mosaic(api: Api, folder: Path) -> Iterator[Row]:
    database = api.database({f"{Path(name).stem}/1.png": data for name, data in files_of(folder, "train/*").items()})
    name, image = api.train(database, method="ftcm")["name"], (folder / "mosaic.png").read_bytes()
    frames = Model.from_bytes(api.get(f"/models/{name}/export").content).arrays["frames"]
    blocks = PixelBlocks(Region.of(decoded(image)), 5)[:]
    yield compare(
        f"/segment, ftcm, 512×512, {len(frames)} classes",
        lambda: ok(api.form("/segment", model=name, image=image)),
        "SPAMS omp alone",
        lambda: [spams_code(blocks, atoms, 3).shape for atoms in frames],
        rounds=2,
    )


def run(data: Path) -> Iterator[Row]:
    pictures = vistex(data)
    with embedded_service() as service:
        api = service.api
        database = api.database(swatches(pictures))
        models = {method: api.train(database, method=method)["name"] for method in METHODS}
        for method, model in models.items():
            yield from round_trips(api, method, model, pictures)
        yield from large_photo(api, models, pictures)
        yield from mosaic(api, data / "randen/f")
        fields = {"model": models["default"], "image": png(np.hstack([picture[:, 256:] for picture in pictures[:2]]))}
        for format in ("json", "overlay", "geojson"):
            (seconds,) = best_times(lambda f=format: api.form("/segment", **fields, format=f).raise_for_status())
            yield Row(f"/segment, default, 512×512, {len(pictures)} classes, {format}", seconds)
