"""Which of the folders above an image is its class, and which only arrange a data set."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from texcore.archives import names

Folders = tuple[str, ...]
NAMED_SPLIT = re.compile(rf".+[-_ ](?:{names.SPLIT.pattern}|pred)")
DATE = re.compile(r"(?:19|20)\d\d(?:[-_.]?[01]\d(?:[-_.]?[0-3]\d)?)?")
SHARD = re.compile(r"(?:shard|chunk|fold)[-_ ]?\d+")
NUMBERED = re.compile(r"(?:part|batch)[-_ ]?\d+|\d{5}")
"""A shard if it holds class folders, or files that continue its number as img2dataset's do. Otherwise a class."""


class Place(NamedTuple):
    label: str | None
    metadata: dict[str, str]


def places_of(images: Collection[str], wrapper: str) -> dict[str, Place]:
    """For each folder that holds images. Those of the `wrapper` are no class."""
    tree, wrapped = _Tree(images), wrapper.count("/")
    candidates: dict[str, list[str]] = {}
    metadata: dict[str, dict[str, str]] = {}
    for folders in tree.with_images:
        kinds = [tree.kind_of(folders[: at + 1]) for at in range(len(folders))]
        plain = [at for at, kind in enumerate(kinds) if kind is None]
        split = max((at for at, kind in enumerate(kinds) if kind == "split"), default=-1)
        before, after = [at for at in plain if wrapped <= at < split], [at for at in plain if at >= max(wrapped, split)]
        dates = [at for at, kind in enumerate(kinds) if kind == "date" and at >= wrapped]
        chosen = after or before or (dates and (plain[-1:] or dates))
        candidates[path := "/".join(folders)] = [folders[at] for at in chosen]
        metadata[path] = {"split": folders[split].casefold()} if split >= 0 else {}
        if before and after:
            metadata[path]["category"] = "/".join(folders[at] for at in before)
    lists = [found for found in candidates.values() if found]
    shared = len(os.path.commonprefix(lists))  # noqa: RUF071  (of lists, so by whole folders)
    first = shared if all(len(found) > shared for found in lists) else 0
    return {
        path: Place(found[first].strip() or None if found else None, metadata[path])
        for path, found in candidates.items()
    }


class _Tree:
    def __init__(self, images: Collection[str]) -> None:
        files = {names.folder_of(path): path for path in images}
        self.with_images = {tuple(folder.split("/")) if folder else (): path for folder, path in files.items()}
        self._children: dict[Folders, set[str]] = defaultdict(set)
        for folders in self.with_images:
            for at, name in enumerate(folders):
                self._children[folders[:at]].add(name)
        self._plain = {
            parent: [name for name in children if self._suggested((*parent, name)) is None]
            for parent, children in self._children.items()
        }

    def kind_of(self, folders: Folders) -> str | None:
        """What its name suggests, unless it stands among class folders as one of them."""
        kind, parent = self._suggested(folders), folders[:-1]
        if kind is None or not self._plain[parent]:
            return kind
        well_known = kind == "images" or names.SPLIT.fullmatch(folders[-1].casefold())
        among_classes = folders in self.with_images and any(
            (*parent, name) in self.with_images for name in self._plain[parent]
        )
        return kind if well_known and not among_classes else None

    def _suggested(self, folders: Folders) -> str | None:
        name = folders[-1].casefold()
        has_company = len(self._children[folders[:-1]]) > 1 or folders[-2:-1] == folders[-1:]
        if names.SPLIT.fullmatch(name) or (has_company and NAMED_SPLIT.fullmatch(name)):
            return "split"
        if name in names.IMAGE_FOLDERS:
            return "images"
        if DATE.fullmatch(name):
            return "date"
        if NUMBERED.fullmatch(name):
            file = self.with_images.get(folders, "").rpartition("/")[2]
            is_shard = re.match(rf"{name}\d+\.", file) if file else not name.isdigit() or name.startswith("00")
            return "shard" if is_shard else None
        return "shard" if SHARD.fullmatch(name) else None
