"""Converting the arrays of a model of format 1 to today's layout."""

from texcore.arrays import Arrays

PREFIXES = {"dinov2/": "backbones/dinov2/", "segmenter/": "pixels/"}


def convert(arrays: Arrays) -> Arrays:
    def renamed(name: str) -> str:
        return next((new + name.removeprefix(old) for old, new in PREFIXES.items() if name.startswith(old)), name)

    return {renamed(name): array for name, array in arrays.items()}
