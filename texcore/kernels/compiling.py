"""Numba kernels: serial, free of the GIL, with one signature each so that all can be compiled ahead of use."""

import functools
import hashlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba

IMPORT = re.compile(r"^from ([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)

_compilers: list[tuple[str, Callable[[], object]]] = []


def kernel[**P, R](signature: str, **options: Any) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Compile a function at its first call, or load it from Numba's cache. Call it from Python only."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.cache
        def compiled() -> Any:
            # Numba names its cache after the function, and by itself notices changes only in the function's own file.
            function.__qualname__ = f"{call.__qualname__}_{_sources_digest(function.__module__)}"
            return numba.njit(signature, nogil=True, cache=True, error_model="numpy", **options)(function)

        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            return cast(R, compiled()(*args, **kwargs))

        _compilers.append((function.__module__, compiled))
        return call

    return decorate


def inlined[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A helper for kernels."""
    return cast(Callable[P, R], numba.njit(inline="always", error_model="numpy")(function))


@functools.cache
def _sources_digest(module: str) -> str:
    """Of a module and all that it imports from its own package, directly or not."""
    package, sources, unread = module.partition(".")[0], {}, [module]
    while unread:
        name = unread.pop()
        if name not in sources and name.partition(".")[0] == package and name in sys.modules:
            file = sys.modules[name].__file__
            sources[name] = Path(file).read_text("utf-8") if file else ""
            for parent, members in IMPORT.findall(sources[name]):
                unread += [parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))]
    return hashlib.sha256(repr(sorted(sources.items())).encode()).hexdigest()[:12]


def warm_up(first: tuple[str, ...] = ()) -> None:
    """Compile every kernel that has been imported, starting with those of the packages `first`."""
    for _, compiled in sorted(_compilers, key=lambda entry: not entry[0].startswith(first)):
        compiled()
