"""Every method, by name. A new method is one module with a `METHOD`, and one line here."""

from collections.abc import Callable
from typing import Any

from texcore.errors import InputError
from texcore.methods import boolean, cooccurrence, default, ftcm, patchnet, sumdiff, sumdiff_features, wavelet
from texcore.protocol import Method

METHODS: dict[str, Method[Any]] = {
    module.METHOD.name: module.METHOD
    for module in (default, patchnet, ftcm, wavelet, cooccurrence, sumdiff, sumdiff_features, boolean)
}
DEFAULT_METHOD = "default"


def names_where(able: Callable[[Method[Any]], object]) -> str:
    """For a message that says which methods to use instead."""
    return ", ".join(name for name, method in METHODS.items() if able(method))


def method_named(name: str | None) -> Method[Any]:
    try:
        return METHODS[DEFAULT_METHOD if name is None else name]
    except KeyError:
        raise InputError("unknown_method", f"There is no method {name!r}. Use one of: {', '.join(METHODS)}.") from None
