"""Which files of an archive belong together, and the id and label of each image."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from texcore.archives import names
from texcore.archives.members import Member, Spool
from texcore.archives.names import Role, Skipped
from texcore.errors import InputError, LimitError
from texcore.limits import Limits
from texcore.stages import Progress

Slot = Literal["mask", "annotations", "class_names"]
REASONS = {
    Role.LITTER: "It is a hidden or system file.",
    Role.OTHER: "Its name is not that of an image, a mask or an annotation file.",
}


@dataclass(slots=True)
class Bundle:
    """An image, and what goes with it."""

    image: Member
    id: str
    label: str | None
    mask: Member | None = None
    annotations: Member | None = None
    class_names: Member | None = None
    fault: str | None = None

    @property
    def companions(self) -> dict[Slot, Member]:
        return {slot: member for slot in get_args(Slot) if (member := getattr(self, slot))}

    def content(self) -> bytes:
        """The image's bytes, unless something is wrong with it or with a companion."""
        faults = [
            f"{file.name} cannot be used with it. {file.fault}" for file in self.companions.values() if file.fault
        ]
        return replace(self.image, fault=self.fault or self.image.fault or next(iter(faults), None)).content()


class Layout:
    """`bundles` in the archive's order, and the files that are `skipped`. All but the images is put in the spool."""

    def __init__(self, members: Iterable[Member], spool: Spool, limits: Limits, progress: Progress) -> None:
        self.skipped: list[Skipped] = []
        self._spool, self._limits, self._progress = spool, limits, progress
        self._shapes_are_labelled = False
        self._files: dict[Role, dict[str, Member]] = defaultdict(dict)
        for member in members:
            self._sort(member)
        in_folders = self._take_mask_folders()
        wrapper = names.wrapper_of(self._files[Role.IMAGE])
        self.bundles = [
            Bundle(image, id := path.removeprefix(wrapper), names.label_of(id))
            for path, image in self._files[Role.IMAGE].items()
        ]
        self._by_stem: dict[str, list[Bundle]] = defaultdict(list)
        self._by_ending: dict[str, list[Bundle]] = defaultdict(list)
        for bundle in self.bundles:
            self._by_stem[names.stem_of(bundle.image.name)].append(bundle)
        for mask in self._files[Role.MASK].values():
            self._attach(mask, self._beside(mask.name), "mask")
        for stem, mask in in_folders:
            self._attach(mask, self._by_stem.get(stem, []), "mask")
        for done, file in enumerate(self._files[Role.ANNOTATION].values()):
            progress(done / len(self._files[Role.ANNOTATION]))
            self._add_annotations(file)
        self._add_class_names()
        self._drop_container_labels()

    @property
    def in_classes(self) -> bool:
        """Whether there are several class folders, so that a mask beside an image says where, and not what."""
        return len({bundle.label for bundle in self.bundles}) > 1

    def _sort(self, member: Member) -> None:
        path = names.tidy(member.name)
        role = names.role_of(path)
        if reason := REASONS.get(role) or names.fault_of(path):
            self._skip(path, reason)
            return
        member = replace(member, name=path)
        if member.size > self._limits.max_file_bytes:
            most = self._limits.max_file_bytes
            member = replace(member, fault=f"It has {member.size:,} bytes, past the limit of {most:,} for one file.")
        folder = names.data_set_folder(path)
        if role is not Role.IMAGE or (folder and folder[1] in names.MASK_FOLDERS):
            member = self._spool.keep(member)
        if self._files[role].pop(path, None):
            self._skip(path, "A later file of the same name replaces it.")
        self._files[role][path] = member

    def _skip(self, path: str, reason: str) -> None:
        shown = "".join(letter if letter.isprintable() else "\ufffd" for letter in path[: names.LONGEST_NAME])
        self.skipped.append(Skipped(shown, reason))

    def _take_mask_folders(self) -> list[tuple[str, Member]]:
        """`masks/a.png` is a mask only beside `images/`: elsewhere it may be a class. Returns each image's stem."""
        images = self._files[Role.IMAGE]
        placed = {path: folder for path in images if (folder := names.data_set_folder(path))}
        homes = {before: name for before, name, _ in placed.values() if name in names.IMAGE_FOLDERS}
        stems = {
            path: names.stem_of(f"{before}/{homes[before]}/{after}".lstrip("/"))
            for path, (before, name, after) in placed.items()
            if before in homes and name not in names.IMAGE_FOLDERS
        }
        known = set(map(names.stem_of, placed))
        paired = {placed[path][:2] for path, stem in stems.items() if stem in known}
        masks = []
        for path, stem in stems.items():
            if placed[path][1] not in names.MASK_FOLDERS:
                self._skip(images.pop(path).name, "It is a rendering of a data set's annotations.")
            elif placed[path][:2] in paired:
                masks.append((stem, images.pop(path)))
        return masks

    def _beside(self, path: str) -> list[Bundle]:
        """The images that `photo.json` or `photo.png.json` is for."""
        stem = names.stem_of(path)
        named = [
            bundle for bundle in self._by_stem.get(names.stem_of(stem), []) if bundle.image.name.casefold() == stem
        ]
        return named or self._by_stem.get(stem, [])

    def _elsewhere(self, name: str, folder: str) -> list[Bundle]:
        """The one image that a file in `folder` means by `name`: the longest match, and then the nearest."""
        if found := self._beside(names.tidy(f"{folder}/{name}")):
            return [bundle for bundle in found if bundle.image.name.endswith(name)] or found
        if not self._by_ending:
            for stem, bundles in self._by_stem.items():
                parts = stem.split("/")
                for top in range(min(len(parts), 8)):  # by each enclosing folder, with each ending of the path
                    for start in range(max(top, len(parts) - 4), len(parts)):
                        self._by_ending["/".join([*parts[:top], "", *parts[start:]])] += bundles
        above, parts = folder.casefold().split("/") if folder else [], names.stem_of(names.tidy(name)).split("/")
        for start in range(max(0, len(parts) - 4), len(parts)):
            for top in reversed(range(len(above) + 1)):
                if found := self._by_ending.get("/".join([*above[:top], "", *parts[start:]]), []):
                    return found if len(found) == 1 else []
        return []

    def _attach(self, file: Member, bundles: list[Bundle], slot: Slot) -> None:
        if not bundles:
            self._skip(file.name, "No one image in the archive goes with it.")
        for bundle in bundles:
            if other := getattr(bundle, slot):
                bundle.fault = f"Both {other.name} and {file.name} describe it. Keep one."
            setattr(bundle, slot, file)

    def _add_annotations(self, file: Member) -> None:
        # Imported here, so that the command line can lay out a folder of plain images without loading Numba.
        from texcore.regions import coco, parse_json
        from texcore.regions.documents import is_annotation_file

        beside = self._beside(file.name)
        try:
            document = parse_json(file.content(), f"file {file.name}", self._limits)
            if coco.is_dataset(document) and (len(parts := list(coco.split_dataset(document))) > 1 or not beside):
                self._add_data_set(file, parts)
                return
        except InputError as error:
            if isinstance(error, LimitError) and not beside:  # it may hold the labels of every image
                raise
            self._skip(file.name, error.detail)
            for bundle in beside:
                bundle.fault = f"Its annotation file cannot be used. {error.detail}"
            return
        if not is_annotation_file(document):
            self._skip(file.name, "It is JSON, but not a region or an annotation file.")
            return
        self._shapes_are_labelled |= isinstance(document, dict) and bool(document.get("shapes"))
        folder, _, name = file.name.rpartition("/")
        self._attach(file, beside or self._elsewhere(name, folder) or self._elsewhere(name[:-5], folder), "annotations")

    def _add_data_set(self, file: Member, parts: list[tuple[str, dict[str, Any]]]) -> None:
        absent, self._shapes_are_labelled = 0, True
        for name, document in parts:
            self._progress(0.0)
            if bundles := self._elsewhere(name, names.folder_of(file.name)):
                self._attach(replace(file, read=self._spool.put(json.dumps(document).encode())), bundles, "annotations")
            absent += not bundles
        if absent:
            self._skip(file.name, f"{absent:,} of the {len(parts):,} images that it describes match no one file.")

    def _add_class_names(self) -> None:
        """Each mask takes the list in its own folder, or the nearest above."""
        lists = {names.folder_of(path): file for path, file in sorted(self._files[Role.CLASS_NAMES].items())[::-1]}
        unused = dict(self._files[Role.CLASS_NAMES])
        for bundle in self.bundles:
            folder = bundle.mask.name if bundle.mask else ""
            while folder and not bundle.class_names:
                bundle.class_names = lists.get(folder := names.folder_of(folder))
            if bundle.class_names:
                unused.pop(bundle.class_names.name, None)
        for path in unused:
            self._skip(path, "It lists class names, but no mask uses them.")

    def _drop_container_labels(self) -> None:
        """A folder that only holds a data set's pictures is not a class, not even for those that lack annotations."""
        annotated = {bundle.label for bundle in self.bundles if bundle.annotations or bundle.mask}
        containers = {label for label in annotated if label and label.casefold() in names.IMAGE_FOLDERS | names.SPLITS}
        lone = self._shapes_are_labelled and not self.in_classes
        for bundle in self.bundles:
            bundle.label = None if lone or bundle.label in containers else bundle.label
