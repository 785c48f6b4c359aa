"""Array types, and named arrays as bytes: safetensors plus JSON, never pickle."""

import json
from collections.abc import Iterable
from itertools import count, takewhile
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
Arrays = dict[str, Array]


def pack(arrays: Arrays) -> bytes:
    """The same arrays always give the same bytes."""
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def unpack(data: bytes) -> Arrays:
    return safetensors.numpy.load(data)


def json_array(value: object) -> Array:
    """A JSON value as an array, to travel beside others."""
    return np.frombuffer(json.dumps(value, sort_keys=True).encode(), np.uint8)


def json_value(array: Array) -> Any:
    return json.loads(array.tobytes())


def nest(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """Undo `nest`."""
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def numbered(prefix: str, arrays: Arrays) -> list[Arrays]:
    """What is nested under `prefix/0`, `prefix/1` and so on."""
    return list(takewhile(bool, (under(f"{prefix}/{number}", arrays) for number in count())))


def nest_numbered(prefix: str, parts: Iterable[Arrays]) -> Arrays:
    return {f"{prefix}/{number}/{name}": array for number, part in enumerate(parts) for name, array in part.items()}
