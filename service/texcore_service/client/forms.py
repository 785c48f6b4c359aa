"""Paths, bytes, arrays and plain values as the parts of a multipart form."""

import base64
import io
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from texcore_service.client.connection import ServiceError

if TYPE_CHECKING:
    from numpy.typing import NDArray

type File = "str | os.PathLike[str] | bytes | IO[bytes] | tuple[str, bytes]"
type ImageSource = "File | NDArray[Any]"
Part = tuple[str | None, bytes | IO[bytes]]

FILE_FIELDS = frozenset({"image", "images", "mask", "annotations", "archive", "file"})
SHAPE_FIELDS = frozenset({"region", "regions"})
"""JSON as a value, as text, or in a file."""


@contextmanager
def form(fields: Mapping[str, Any]) -> Iterator[list[tuple[str, Part]]]:
    """Without the fields that are None. Files stay open meanwhile, and are read from their start at each attempt."""
    with ExitStack() as files:
        yield [
            (name, _part(name, value, files))
            for name, given in fields.items()
            if given is not None
            for value in (given if name == "images" else [given])
        ]


def as_json_fields(fields: Mapping[str, object]) -> dict[str, object]:
    """The same fields for a JSON body: files in base64, and regions as values."""
    values = dict(fields)
    for name, (_, content) in contents_of(
        {name: fields[name] for name in fields.keys() & (FILE_FIELDS | SHAPE_FIELDS)}
    ).items():
        try:
            values[name] = json.loads(content) if name in SHAPE_FIELDS else base64.b64encode(content).decode()
        except ValueError as error:
            raise ServiceError("invalid_json", f"The {name} is not JSON ({error}).") from error
    return values


def contents_of(fields: Mapping[str, object]) -> dict[str, tuple[str | None, bytes]]:
    """Each field as a form would send it: its file name, if it is a file, and its bytes."""
    with form(fields) as parts:
        return {name: (file, _whole(data)) for name, (file, data) in parts}


def _whole(data: bytes | IO[bytes]) -> bytes:
    if isinstance(data, bytes):
        return data
    data.seek(0)
    return data.read()


def to_json(value: object) -> bytes:
    return json.dumps(value, default=_plain, separators=(",", ":")).encode()


def _plain(value: Any) -> object:
    """NumPy values, Shapely geometries, and the run lengths of pycocotools."""
    if isinstance(value, bytes):
        return value.decode()
    if hasattr(value, "__geo_interface__"):
        return value.__geo_interface__
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be sent as JSON")


def _part(name: str, value: Any, files: ExitStack) -> Part:
    if isinstance(value, str) and name in SHAPE_FIELDS and not value.lstrip().startswith(("[", "{")):
        value = Path(value)
    if name == "region" and getattr(value, "ndim", 0) == 2 and value.shape[1] != 2:
        raise ValueError(f"A region's points are (count, 2), not {value.shape}. Give a mask as `mask=`.")
    if name in FILE_FIELDS or (name in SHAPE_FIELDS and isinstance(value, os.PathLike | bytes)):
        return _file(name, value, files)
    return None, value.encode(errors="surrogateescape") if isinstance(value, str) else to_json(value)


def _file(name: str, value: Any, files: ExitStack) -> Part:
    if isinstance(value, str | os.PathLike):
        # The service finds an image in a COCO file by its name.
        name = Path(value).name.encode(errors="replace").decode()
        value = files.enter_context(Path(value).open("rb"))  # noqa: SIM115
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str):
        name, value = value
    if isinstance(value, bytes | bytearray | memoryview):
        return name, bytes(value)
    if hasattr(value, "read"):
        return name, value if value.seekable() else value.read()
    if hasattr(value, "dtype"):
        return name, _tiff(value)
    raise TypeError(f"{name} takes a path, bytes, a binary file or a NumPy array, not {type(value).__name__}")


def _tiff(array: NDArray[Any]) -> bytes:
    """TIFF holds every depth exactly. The last of two or four bands is alpha if its values look like it."""
    import numpy as np
    import tifffile

    pixels = np.asarray(array)
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.dtype.kind not in "buif":
        raise ValueError(
            f"An image is (height, width) or (height, width, bands) of numbers, not {pixels.shape} of {pixels.dtype}."
        )
    if pixels.dtype == bool:
        pixels = pixels * np.uint8(255)
    bands = pixels.shape[2] if pixels.ndim == 3 else 1
    file = io.BytesIO()
    tifffile.imwrite(
        file,
        pixels.reshape(pixels.shape[:2]) if bands == 1 else pixels,
        photometric="rgb" if bands in (3, 4) else "minisblack",
        planarconfig="contig" if bands > 1 else None,
        extrasamples=["unassalpha"] if bands in (2, 4) else None,
        metadata=None,
    )
    return file.getvalue()
