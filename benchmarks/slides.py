"""Storing, querying and segmenting a tiled TIFF of 2 gigapixels, beside a small file of the same tiles."""

import itertools
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from benchmarks.harness import Row, compare
from benchmarks.serving import embedded_service, watched
from tests.support.api import Api, ok, texture_files, textures
from tests.support.files import sparse_tiff

TILE = 256
SIZES = {"slide": (40_192, 50_176), "small": (2 * TILE, 2 * TILE)}
TISSUE = 16 * TILE
CORNER = {"slide": (120 * TILE, 80 * TILE), "small": (0, 0)}


def run(data: Path) -> Iterator[Row]:
    with embedded_service() as service, tempfile.TemporaryDirectory() as folder:
        api = service.api
        database = api.database(texture_files())
        model = api.train(database, method="default")["name"]
        for name in SIZES:
            path = _write(Path(folder, name), *SIZES[name])
            case = f"Store and index {np.prod(SIZES[name]) / 1e6:,.1f} megapixels, {path.stat().st_size / 1e6:,.1f} MB"
            yield watched(service, case, partial(_store, api, database, path))
        ask = partial(_ask, api, model)
        ask("/segment", "small", 64)  # which fits the segmenter
        regions = (partial(ask, "/classify-region", name, 200) for name in SIZES)
        yield compare("Classify 200 × 200 of the slide", next(regions), "the small file", next(regions))
        yield watched(service, "Classify 4,000 × 4,000 of the slide", partial(ask, "/classify-region", "slide", 4000))
        yield watched(service, "Segment 1,000 × 1,000 of the slide", partial(ask, "/segment", "slide", 1000))
        case = f"Segment all of such a slide, of which {TISSUE**2 / 1e6:.0f} megapixels have data, and fetch the TIFF"
        yield watched(service, case, partial(_segment_whole, api, model))


def _write(path: Path, height: int, width: int) -> Path:
    """Every tile is the same JPEG, so that writing takes no encoding."""
    tile = imagecodecs.jpeg8_encode(textures(TILE, 1)["brick"], level=80)
    tiles = itertools.repeat(tile, height * width // TILE**2)
    layout = {"shape": (height, width, 3), "dtype": np.uint8, "tile": (TILE, TILE), "photometric": "ycbcr"}
    tifffile.imwrite(path, tiles, compression="jpeg", bigtiff=True, metadata=None, **layout)
    return path


def _store(api: Api, database: str, path: Path) -> None:
    with path.open("rb") as file:
        ok(api.post(f"/databases/{database}/images", data={"id": path.name}, files={"image": file}, timeout=3600))


def _segment_whole(api: Api, model: str) -> None:
    tile, places = textures(TILE, 1)["brick"][..., 1].clip(1), range(80 * TILE, 80 * TILE + TISSUE, TILE)
    tiles, no_data = dict.fromkeys(itertools.product(places, places), tile), [(42113, "s", 0, "0", True)]
    slide = sparse_tiff(*SIZES["slide"][::-1], tiles, TILE, extratags=no_data)
    job = api.ended(ok(api.form("/segment", model=model, image=slide)))
    api.get(f"/jobs/{job['id']}/segmentation", params={"format": "tiff"}).raise_for_status()


def _ask(api: Api, model: str, route: str, name: str, side: int) -> None:
    x, y = CORNER[name]
    ok(api.form(route, model=model, image_id=name, region={"bbox": [x + 100, y + 100, side, side]}))
