"""An image with what goes with it, and finding the image that another file means."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from texcore.archives import names
from texcore.archives.members import Member
from texcore.errors import InputError

Slot = Literal["mask", "annotations", "class_names"]
SLOTS: tuple[Slot, ...] = get_args(Slot)
MaskUse = Literal["region", "labels", "instances"]
"""A mask says where the image's class is, or each of its values is a class, or each is an object of the image's."""


@dataclass(slots=True)
class Bundle:
    image: Member
    id: str
    label: str | None
    mask: Member | None = None
    annotations: Member | None = None
    class_names: Member | None = None
    """As JSON: a list from value 0, or names by value or colour."""
    fault: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    mask_use: MaskUse = "region"
    void: bool | None = None
    """Whether the mask's 255 is to be ignored, if its set of masks shows that."""
    rename: dict[str, str] = field(default_factory=dict)
    """For the labels of its shapes."""

    @property
    def companions(self) -> dict[Slot, Member]:
        return {slot: member for slot in SLOTS if (member := getattr(self, slot))}

    def content(self) -> bytes:
        """The image's bytes, unless something is wrong with it or with a companion."""
        faults = [
            f"{file.name} cannot be used with it. {file.fault}" for file in self.companions.values() if file.fault
        ]
        if fault := self.fault or self.image.fault or next(iter(faults), None):
            raise InputError("invalid_archive", fault)
        return self.image.read()

    def attach(self, file: Member, slot: Slot) -> None:
        if other := getattr(self, slot):
            self.fault = f"Both {other.name} and {file.name} describe it. Keep one."
        setattr(self, slot, file)


class Finder:
    """Each index is made when first needed, so plain class folders pay for none."""

    def __init__(self, bundles: Sequence[Bundle]) -> None:
        self._bundles = bundles

    def beside(self, path: str) -> list[Bundle]:
        """The images that `photo.json` or `photo.png.json` is for."""
        stem = names.stem_of(path)
        named = [one for one in self._by_stem.get(names.stem_of(stem), []) if one.image.name.casefold() == stem]
        return named or self._by_stem.get(stem, [])

    def in_parallel(self, path: str) -> list[Bundle]:
        """The images that `photo_mask.png` or `labels/photo.txt` is for. MVTec's masks name no split."""
        folders, stem = names.pairing_key(path)
        if found := self._by_key.get((folders, stem)):
            return found if len({names.stem_of(one.image.name) for one in found}) == 1 else []
        found = self._by_key_in_splits.get((folders, stem), [])
        tested = [one for one in found if str(one.metadata.get("split")).startswith("test")]
        return next((some for some in (found, tested) if len(some) == 1), [])

    def has_parallel(self, path: str) -> bool:
        key = names.pairing_key(path)
        return key in self._by_key or key in self._by_key_in_splits

    def named(self, name: str, folder: str) -> list[Bundle]:
        """The one image that a file in `folder` means by `name`: the longest match, and then the nearest."""
        path = names.tidy(name)
        if names.role_of(path) is not names.Role.IMAGE:
            path += "."  # it has no ending, though it may hold dots
        if found := self._by_stem.get(names.stem_of(names.tidy(f"{folder}/{path}"))):
            return [bundle for bundle in found if bundle.image.name.endswith(path)] or found
        above, parts = folder.casefold().split("/") if folder else [], names.stem_of(path).split("/")
        for start in range(max(0, len(parts) - 4), len(parts)):
            for top in reversed(range(len(above) + 1)):
                if found := self._by_ending.get("/".join([*above[:top], "", *parts[start:]]), []):
                    return found if len(found) == 1 else []
        return []

    @cached_property
    def _by_stem(self) -> dict[str, list[Bundle]]:
        index = defaultdict(list)
        for bundle in self._bundles:
            index[names.stem_of(bundle.image.name)].append(bundle)
        return index

    @cached_property
    def _by_key(self) -> dict[names.PairingKey, list[Bundle]]:
        index = defaultdict(list)
        for bundle in self._bundles:
            index[names.pairing_key(bundle.image.name)].append(bundle)
        return index

    @cached_property
    def _by_key_in_splits(self) -> dict[names.PairingKey, list[Bundle]]:
        index: dict[names.PairingKey, list[Bundle]] = defaultdict(list)
        for (folders, stem), bundles in self._by_key.items():
            index[tuple(folder for folder in folders if not names.SPLIT.fullmatch(folder)), stem] += bundles
        return index

    @cached_property
    def _by_ending(self) -> dict[str, list[Bundle]]:
        index: dict[str, list[Bundle]] = defaultdict(list)
        for stem, bundles in self._by_stem.items():
            parts = stem.split("/")
            for top in range(min(len(parts), 8)):  # by each enclosing folder, with each ending of the path
                for start in range(max(top, len(parts) - 4), len(parts)):
                    index["/".join([*parts[:top], "", *parts[start:]])] += bundles
        return index
