"""What a comparison compares: methods with parameter grids, expanded into settings."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from texcore.errors import InputError, LimitError
from texcore.methods.registry import method_named, names_where
from texcore.params import Params
from texcore.protocol import Method

MAX_SETTINGS = 200

Values = Annotated[list[Any], Field(min_length=1, max_length=MAX_SETTINGS)]


class Candidate(Params):
    """A method, at one setting or at every combination of a grid."""

    method: str = Field(max_length=100)
    params: dict[str, Any] = Field(default_factory=dict, max_length=32)
    """Fixed values. The `mosaics` protocol takes segmentation params too, here and in `grid`."""
    grid: dict[str, Values] = Field(default_factory=dict, max_length=32)
    """Values to try, by name. A comparison holds at most 200 settings in all."""


@dataclass(frozen=True, eq=False)
class Setting:
    method: Method[Any]
    chosen: dict[str, Any]
    """The values that the user named, as checked."""
    training: Params
    segmenting: dict[str, Any]

    @property
    def row(self) -> dict[str, Any]:
        return {"method": self.method.name, "params": self.chosen}


def setting_name(row: Mapping[str, Any]) -> str:
    return f"{row['method']} ({params_text(row['params'])})" if row["params"] else str(row["method"])


def params_text(params: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={_value_text(value)}" for name, value in params.items())


def _value_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def expand(methods: Sequence[str | Candidate], *, segmenting: bool) -> list[Setting]:
    """Every distinct setting, in the order asked for."""
    candidates = [Candidate.parse({"method": m}) if isinstance(m, str) else m for m in methods]
    count = sum(math.prod(map(len, candidate.grid.values())) for candidate in candidates)
    if not count:
        raise InputError("no_methods", "There are no methods to compare. Name some, or leave `methods` out.")
    if count > MAX_SETTINGS:
        raise LimitError("too_many_settings", f"The grids hold {count} settings; the limit is {MAX_SETTINGS}.")
    settings = {}
    for candidate in candidates:
        if both := sorted(candidate.params.keys() & candidate.grid.keys()):
            raise InputError("invalid_params", f"{both[0]!r} is in both `params` and `grid`. Keep it in one.")
        for values in itertools.product(*candidate.grid.values()):
            chosen = candidate.params | dict(zip(candidate.grid, values, strict=True))
            setting = _checked(method_named(candidate.method), chosen, segmenting)
            settings[json.dumps(setting.row, sort_keys=True)] = setting
    return list(settings.values())


def _checked(method: Method[Any], chosen: dict[str, Any], segmenting: bool) -> Setting:
    if segmenting and not method.load_segmenter:
        able = names_where(lambda other: other.load_segmenter)
        raise InputError("cannot_segment", f"The method {method.name} cannot segment mosaics. These can: {able}.")
    late_params = (segmenting and method.segment_params) or Params
    late = {name: value for name, value in chosen.items() if name in late_params.model_fields}
    try:
        training = method.params.parse({name: value for name, value in chosen.items() if name not in late})
        checked = training.model_dump(mode="json") | late_params.parse(late).model_dump(mode="json")
    except InputError as error:
        raise InputError(error.code, f"For the method {method.name}: {error.detail}") from None
    return Setting(method, {name: checked[name] for name in chosen}, training, late)
