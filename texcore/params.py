"""Options that users choose. They are checked once, here, and their schemas document the API."""

from collections.abc import Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from texcore.errors import InputError


class Params(BaseModel):
    """A frozen set of options. Unknown names are refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def parse(cls, values: Mapping[str, object] | None) -> Self:
        try:
            return cls.model_validate(values or {})
        except ValidationError as error:
            faults = "; ".join(": ".join([*map(str, fault["loc"]), fault["msg"]]) for fault in error.errors()[:5])
            known = ", ".join(cls.model_fields) or "none"
            raise InputError("invalid_params", f"Bad params ({faults}). The known names are: {known}.") from None
