"""Finding defects through the service, beside AnomalyDINO in this process."""

import base64
import io
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as nnf
from PIL import Image
from scipy import ndimage
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.harness import Row, once
from benchmarks.peers import dinov2_reference
from benchmarks.serving import embedded_service, files_of
from tests.support.api import Api, ok
from texcore.arrays import Array
from texcore.features.dinov2 import PATCH
from texcore.features.resampling import DEVIATION, MEAN

MATERIALS = ("leather", "magnetic-tile")
PEER_BANK_CELLS = 20_000

type Inspector = Callable[[bytes], tuple[float, Array]]
"""From an image file to its score and map."""


def run(data: Path) -> Iterator[Row]:
    with embedded_service() as service:
        for material in MATERIALS:
            folder = data / "defects" / material
            sound = files_of(folder, "train/*.jpg")
            yield _compare(material, folder, _texcore(service.api, sound), _anomaly_dino(sound))


def _compare(material: str, folder: Path, *inspectors: Inspector) -> Row:
    """The inspectors take turns at each picture."""
    seconds, results, masks = np.zeros(2), ([], []), []
    for path in sorted(folder.glob("test/*.jpg")):
        file, mask = path.read_bytes(), path.with_suffix(".mask.png")
        masks.append(np.asarray(Image.open(mask)) > 0 if mask.exists() else np.zeros(Image.open(path).size[::-1], bool))
        for index, inspect in enumerate(inspectors):
            seconds[index] += once(lambda: results[index].append(inspect(file)))  # noqa: B023

    def accuracy(found: list[tuple[float, Array]]) -> str:
        scores, maps = zip(*found, strict=True)
        truth, levels = (np.concatenate([array[::2, ::2].ravel() for array in part]) for part in (masks, maps))
        auroc = roc_auc_score([mask.any() for mask in masks], scores)
        return f"AUROC {auroc:.1%}, pixel AP {average_precision_score(truth, levels):.1%}"

    ours, theirs = seconds / len(masks)
    note = f"{accuracy(results[0])}; peer {accuracy(results[1])}"
    return Row(f"inspect a picture of {material}", ours, "AnomalyDINO", theirs, note)


def _texcore(api: Api, sound: dict[str, bytes]) -> Inspector:
    database = api.database({f"good/{Path(name).name}": file for name, file in sound.items()})
    model = api.train(database, method="default")["name"]

    def inspect(file: bytes) -> tuple[float, Array]:
        reply = ok(api.form("/anomalies", model=model, image=file))
        return reply["score"], np.asarray(Image.open(io.BytesIO(base64.b64decode(reply["map_png"]))))

    inspect(next(iter(sound.values())))
    return inspect


def _anomaly_dino(sound: dict[str, bytes]) -> Inspector:
    """Damm et al., 2025, at the picture's own size: each token's distance from the nearest sound one."""

    @torch.inference_mode()
    def tokens(image: Image.Image) -> torch.Tensor:
        columns, rows = (round(side / PATCH) for side in image.size)
        resized = image.convert("RGB").resize((columns * PATCH, rows * PATCH), Image.Resampling.BICUBIC)
        pixels = torch.from_numpy((np.asarray(resized, np.float32).transpose(2, 0, 1) / 255 - MEAN) / DEVIATION)
        return nnf.normalize(dinov2_reference()(pixels[None]).last_hidden_state[0, 1:]).reshape(rows, columns, -1)

    bank = torch.cat([tokens(Image.open(io.BytesIO(file))).flatten(0, 1) for file in sound.values()])
    bank = bank[np.random.default_rng(0).permutation(len(bank))[:PEER_BANK_CELLS]]

    def inspect(file: bytes) -> tuple[float, Array]:
        image = Image.open(io.BytesIO(file))
        found = tokens(image)
        distances = torch.cdist(found.flatten(0, 1), bank).amin(1).reshape(found.shape[:2]).numpy()
        levels = ndimage.gaussian_filter(Image.fromarray(distances).resize(image.size, Image.Resampling.BILINEAR), 4)
        return float(levels[levels >= np.quantile(levels, 0.99)].mean()), levels

    return inspect
