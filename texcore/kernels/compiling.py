"""Numba kernels: serial, free of the GIL, with one signature each so that all can be compiled before serving."""

import functools
from collections.abc import Callable
from typing import Any, cast

import numba

_compilers: list[Callable[[], object]] = []


def kernel[**P, R](signature: str, **options: Any) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Compile a function at its first call, or load it from Numba's cache. Call it from Python only."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.cache
        def compiled() -> Any:
            return numba.njit(signature, nogil=True, cache=True, error_model="numpy", **options)(function)

        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            return cast(R, compiled()(*args, **kwargs))

        _compilers.append(compiled)
        return call

    return decorate


def inlined[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A helper for kernels. Keep it in their file: Numba's cache does not see changes in other files."""
    return cast(Callable[P, R], numba.njit(inline="always", error_model="numpy")(function))


def warm_up() -> None:
    """Compile every kernel that has been imported."""
    for compiled in _compilers:
        compiled()
