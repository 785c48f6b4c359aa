"""Every method, by name. A new method is one module with a `METHOD`, and one line here."""

from typing import Any

from texcore.errors import InputError
from texcore.methods import boolean, cooccurrence, default, ftcm, patchnet, sumdiff, sumdiff_features, wavelet
from texcore.methods.protocol import Method

METHODS: dict[str, Method[Any]] = {
    module.METHOD.name: module.METHOD
    for module in (default, patchnet, ftcm, wavelet, cooccurrence, sumdiff, sumdiff_features, boolean)
}
DEFAULT_METHOD = "default"


def method_named(name: str | None) -> Method[Any]:
    try:
        return METHODS[DEFAULT_METHOD if name is None else name]
    except KeyError:
        raise InputError("unknown_method", f"There is no method {name!r}. Use one of: {', '.join(METHODS)}.") from None
