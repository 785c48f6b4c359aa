"""Bounds on input, checked before memory is spent on it."""

from pydantic import PositiveInt

from texcore.errors import LimitError
from texcore.params import Params


class Limits(Params):
    """The service reads each from `TEXCORE_<NAME>`."""

    max_pixels: PositiveInt = 150_000_000
    """Pixels in one image."""
    max_tiled_pixels: PositiveInt = 100_000_000_000
    """Pixels in a tiled TIFF, which is read by window. `max_pixels` then bounds each window."""
    max_segmented_pixels: PositiveInt = 10_000_000_000
    """Pixels in a tiled TIFF that is segmented whole."""
    max_inspected_pixels: PositiveInt = 50_000_000
    """Pixels in one map of anomalies."""
    max_side: PositiveInt = 1_000_000
    """Pixels along one side of an image."""
    max_decoded_bytes: PositiveInt = 1_250_000_000
    """Bytes in one image once decoded, which bounds bands and depth."""
    max_file_bytes: PositiveInt = 1 << 30
    """Bytes in one image or annotation file, alone or inside an archive."""
    max_archive_entries: PositiveInt = 500_000
    """Files and folders in an archive."""
    max_archive_bytes: PositiveInt = 100 << 30
    """Bytes in an archive once expanded."""
    max_vertices: PositiveInt = 2_000_000
    """Vertices or run lengths in one region."""
    max_regions: PositiveInt = 100_000
    """Shapes or labels for one image."""
    max_json_depth: PositiveInt = 32
    """Lists and objects inside one another."""
    max_json_values: PositiveInt = 12_000_000
    """Numbers, strings, lists and objects in one JSON document."""
    max_classes: PositiveInt = 1000
    """Classes in one model."""

    def check(self, name: str, amount: int, found: str, remedy: str) -> None:
        """Refuse an `amount` past the limit `name`. `found` says what there is too much of."""
        if amount > (most := getattr(self, name)):
            detail = f"{found}, past the limit of {most:,}. {remedy}, or raise TEXCORE_{name.upper()}."
            raise LimitError(name, detail)


DEFAULT_LIMITS = Limits()
