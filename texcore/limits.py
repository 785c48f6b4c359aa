"""Bounds on input, checked before memory is spent on it."""

from pydantic import PositiveInt

from texcore.params import Params


class Limits(Params):
    """The service reads each from `TEXCORE_<NAME>`."""

    max_pixels: PositiveInt = 150_000_000
    """Pixels in one image."""
    max_file_bytes: PositiveInt = 1 << 30
    """Bytes in one image or annotation file, alone or inside an archive."""
    max_archive_entries: PositiveInt = 2_000_000
    max_archive_bytes: PositiveInt = 100 << 30
    """Bytes in an archive once expanded."""
    max_vertices: PositiveInt = 2_000_000
    """Vertices or run lengths in one region."""
    max_json_depth: PositiveInt = 32
    max_classes: PositiveInt = 1000
    """Classes in one model."""


DEFAULT_LIMITS = Limits()
