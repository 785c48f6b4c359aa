"""Pretrained weights, from a folder or the model hub, checked against their pinned hashes.

A folder holds each file under its name on the hub: `FOLDER/facebook/dinov2-small/model.safetensors`.
"""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from texcore.arrays import Arrays, unpack
from texcore.errors import InputError


@dataclass(frozen=True)
class Pretrained:
    """A safetensors file on the model hub."""

    repository: str
    revision: str
    filename: str
    sha256: str

    def path_in(self, folder: Path) -> Path:
        return folder / self.repository / self.filename


type Weights = Callable[[Pretrained], Arrays]


def default_weights(pretrained: Pretrained) -> Arrays:
    """From the folder `TEXCORE_WEIGHTS_DIR` if that is set, and otherwise from the hub."""
    folder = os.environ.get("TEXCORE_WEIGHTS_DIR")
    return fetch(pretrained, Path(folder) if folder else None)


def fetch(pretrained: Pretrained, folder: Path | None) -> Arrays:
    """From `folder` if there is one, and then never from the hub."""
    return unpack(read(pretrained, folder))


def read(pretrained: Pretrained, folder: Path | None) -> bytes:
    origin = "the model hub" if folder is None else str(pretrained.path_in(folder))
    try:
        data = (_download(pretrained) if folder is None else pretrained.path_in(folder)).read_bytes()
    except Exception as error:  # The hub's client lets its HTTP library's errors through, with no common base.
        raise _unavailable(pretrained, f"could not be read from {origin} ({type(error).__name__})") from error
    if hashlib.sha256(data).hexdigest() != pretrained.sha256:
        raise _unavailable(pretrained, f"from {origin} do not have the expected SHA-256")
    return data


def _download(pretrained: Pretrained) -> Path:
    """The pinned revision or, from a mirror that lacks it, the main branch. The hash vouches for either."""
    import huggingface_hub as hub  # slow to import

    name = pretrained.repository, pretrained.filename
    if isinstance(cached := hub.try_to_load_from_cache(*name, revision=pretrained.revision), str):
        return Path(cached)
    try:
        return Path(hub.hf_hub_download(*name, revision=pretrained.revision))
    except hub.errors.HfHubHTTPError, hub.errors.EntryNotFoundError:
        return Path(hub.hf_hub_download(*name))


def _unavailable(pretrained: Pretrained, cause: str) -> InputError:
    return InputError(
        "weights_unavailable",
        f"The weights of {pretrained.repository} {cause}. Run `python -m texcore_worker.weights FOLDER` on a machine "
        "that is online and set TEXCORE_WEIGHTS_DIR to that folder, or train the method `patchnet`, which needs none.",
    )
