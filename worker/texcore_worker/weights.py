"""`python -m texcore_worker.weights FOLDER` downloads the pretrained weights, for a machine with no internet."""

import argparse
from pathlib import Path

from texcore.errors import InputError
from texcore.features.backbones import BACKBONES
from texcore.features.weights import fetch, read

__all__ = ["fetch", "fill"]


def fill(folder: Path) -> None:
    """Download every backbone."""
    for backbone in BACKBONES.values():
        data, path = read(backbone.pretrained, None), backbone.pretrained.path_in(folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Download the pretrained weights, for TEXCORE_WEIGHTS_DIR.")
    parser.add_argument("folder", type=Path)
    try:
        fill(parser.parse_args().folder)
    except InputError as failure:
        parser.exit(1, f"{failure}\n")
