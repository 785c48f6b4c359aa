"""Pretrained weights, from a folder or the model hub, checked against their pinned hashes.

A folder holds each file under its name on the hub: `FOLDER/facebook/dinov2-small/model.safetensors`.
`python -m texcore_worker.weights FOLDER` fills one.
"""

import argparse
import hashlib
from pathlib import Path

import huggingface_hub

from texcore.arrays import Arrays, unpack
from texcore.errors import InputError
from texcore.methods.registry import METHODS
from texcore.protocol import Pretrained


def fetch(pretrained: Pretrained, folder: Path | None) -> Arrays:
    """From `folder` if there is one, and then never from the hub."""
    return unpack(_read(pretrained, folder))


def fill(folder: Path) -> None:
    """Download everything that any method needs."""
    for pretrained in {wanted for method in METHODS.values() for wanted in method.pretrained.values()}:
        data, path = _read(pretrained, None), _place(pretrained, folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def _place(pretrained: Pretrained, folder: Path) -> Path:
    return folder / pretrained.repository / pretrained.filename


def _read(pretrained: Pretrained, folder: Path | None) -> bytes:
    origin = "the model hub" if folder is None else str(_place(pretrained, folder))
    try:
        data = (_download(pretrained) if folder is None else _place(pretrained, folder)).read_bytes()
    except Exception as error:  # The hub's client lets its HTTP library's errors through, with no common base.
        raise _unavailable(pretrained, f"could not be read from {origin} ({type(error).__name__})") from error
    if hashlib.sha256(data).hexdigest() != pretrained.sha256:
        raise _unavailable(pretrained, f"from {origin} do not have the expected SHA-256")
    return data


def _download(pretrained: Pretrained) -> Path:
    cached = huggingface_hub.try_to_load_from_cache(pretrained.repository, pretrained.filename)
    return Path(
        cached
        if isinstance(cached, str)
        else huggingface_hub.hf_hub_download(pretrained.repository, pretrained.filename)
    )


def _unavailable(pretrained: Pretrained, cause: str) -> InputError:
    return InputError(
        "weights_unavailable",
        f"The weights of {pretrained.repository} {cause}. Run `python -m texcore_worker.weights FOLDER` on a machine "
        "that is online and set TEXCORE_WEIGHTS_DIR to that folder, or train the method `patchnet`, which needs none.",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Download the pretrained weights, for TEXCORE_WEIGHTS_DIR.")
    parser.add_argument("folder", type=Path)
    try:
        fill(parser.parse_args().folder)
    except InputError as failure:
        parser.exit(1, f"{failure}\n")
