"""Zip and tar archives to labelled pictures.

The reader is imported when first used, so that `texcore.archives.names` loads without NumPy or any decoder.
"""

import importlib
from typing import TYPE_CHECKING

from texcore.archives.names import Role, Skipped, role_of

if TYPE_CHECKING:
    from texcore.archives.reading import Entry, Picture, check_archive, read_archive

__all__ = ["Entry", "Picture", "Role", "Skipped", "check_archive", "read_archive", "role_of"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(name)
    return getattr(importlib.import_module("texcore.archives.reading"), name)
