"""A data set's plan: which files are images, masks, annotations and tables, and each image's id, label and metadata."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from texcore.archives import names, tables
from texcore.archives.bundles import Bundle, Finder, Slot
from texcore.archives.class_lists import ClassList, read_class_list
from texcore.archives.corrections import NO_CORRECTIONS, Corrections
from texcore.archives.folders import places_of
from texcore.archives.members import Member, Spool
from texcore.archives.names import Role, Skipped
from texcore.archives.records import Records
from texcore.archives.tables import Table
from texcore.errors import InputError, LimitError
from texcore.limits import Limits
from texcore.stages import Progress

__all__ = ["Bundle", "Layout"]

GEOMETRY = re.compile(
    r"\b(?:regions|region_shape_attributes|objects|points|polygons?|bndbox|bbox|xtl|geometry|coordinates)\b",
    re.IGNORECASE,
)
IN_NAME = r"""[^"'<>=,;\t\n]"""
IMAGE_NAME = re.compile(rf"(?<!{IN_NAME}){IN_NAME}{{1,200}}?\.(?:{'|'.join(names.IMAGE_ENDINGS)})\b", re.IGNORECASE)
MAX_TEXT_BYTES = 64 << 20
YOLO_LINE = re.compile(r"\s*(?:\d+(?:\.0+)?(?:[ \t]+[-+.\deE]+){4}|$)")
UNREAD = (
    "Its annotations are in a form that is not read. Export them as COCO, LabelMe, GeoJSON, VOC, YOLO or a CSV table."
)
NO_IMAGE = "No one image in the archive goes with it."


class Layout:
    """`bundles` in the archive's order, and the files that are `skipped`. All but the images is put in the spool.

    Modules that load NumPy are imported where they are needed, so that plain class folders are laid out quickly.
    """

    def __init__(
        self,
        members: Iterable[Member],
        spool: Spool,
        limits: Limits,
        progress: Progress,
        corrections: Corrections = NO_CORRECTIONS,
    ) -> None:
        self.skipped: list[Skipped] = []
        self.warnings: list[str] = []
        self.ignored_count = 0
        """Hidden and system files, and those that the corrections say to ignore."""
        self._spool, self.limits, self._progress, self._corrections = spool, limits, progress, corrections
        self._files: dict[Role, dict[str, Member]] = defaultdict(dict)
        self._class_lists: dict[str, Member] = {}
        self._described_elsewhere = False
        """Labels come from files, so a lone folder is only where the images are kept."""
        for member in members:
            self._sort(member)
        self._warn_of_names()
        masks = self._take_masks()
        self.bundles = self._bundles()
        self._finder = Finder(self.bundles)
        self._records = Records(corrections, spool.put, in_classes=self.in_classes)
        for mask in self._files[Role.MASK].values():
            self._attach(mask, self._finder.beside(mask.name) or self._finder.in_parallel(mask.name), "mask")
        for mask in masks:
            self._attach(mask, self._finder.in_parallel(mask.name), "mask")
        files = [
            file for role in (Role.CLASS_NAMES, Role.TABLE, Role.ANNOTATION) for file in self._files[role].values()
        ]
        for done, file in enumerate(files):
            progress(done / len(files))
            self._add_file(file)
        self._settle_labels()
        self._add_class_names()
        self._interpret_masks()
        self._correct_labels()

    @property
    def in_classes(self) -> bool:
        """Whether the images are of several classes, or some are of none."""
        return len({bundle.label for bundle in self.bundles}) > 1

    def _sort(self, member: Member) -> None:
        path = names.tidy(member.name)
        role = names.role_of(path)
        if role is Role.LITTER or any(fnmatchcase(f"/{path}", f"*/{glob}") for glob in self._corrections.ignore):
            self.ignored_count += 1
            return
        if reason := names.fault_of(path) or names.unread_reason(path, role):
            self._skip(path, reason)
            self._described_elsewhere |= path.lower().endswith(names.WORKBOOK_ENDINGS) and "label" in path.lower()
            return
        member = member if member.name == path else replace(member, name=path)
        if member.size > self.limits.max_file_bytes:
            most = self.limits.max_file_bytes
            member = replace(member, fault=f"It has {member.size:,} bytes, past the limit of {most:,} for one file.")
        if role is not Role.IMAGE or names.mask_mark(path):
            member = self._spool.keep(member)
        if self._files[role].pop(path, None):
            self._skip(path, "A later file of the same name replaces it.")
        self._files[role][path] = member

    def _skip(self, path: str, reason: str) -> None:
        shown = "".join(letter if letter.isprintable() else "\ufffd" for letter in path[: names.MAX_NAME_BYTES])
        self.skipped.append(Skipped(shown, reason))

    def _warn_of_names(self) -> None:
        if guessed := [image.name for image in self._files[Role.IMAGE].values() if image.name_is_guessed]:
            self.warnings.append(
                f"{len(guessed):,} file name(s), such as {guessed[0]!r}, are not Unicode, so code page 437 was used. "
                "If they are garbled, name their `encoding`, such as cp932 for Japanese or gbk for Chinese."
            )

    def _take_masks(self) -> list[Member]:
        """A name such as `masks/a.png` or `face_mask.png` marks a mask only if files so named pair with images."""
        images = self._files[Role.IMAGE]
        marks = {path: mark for path in images if self._corrections.pair_masks and (mark := names.mask_mark(path))}
        if not marks:
            return []
        finder = Finder([Bundle(image, path, None) for path, image in images.items() if path not in marks])
        paired = {mark for path, mark in marks.items() if finder.has_parallel(path)}
        masks = [images.pop(path) for path, mark in marks.items() if mark in paired]
        for mask in masks:
            if names.is_rendering(mask.name):
                self._skip(mask.name, "It is a rendering of a data set's annotations.")
        return [mask for mask in masks if not names.is_rendering(mask.name)]

    def _bundles(self) -> list[Bundle]:
        images, level = self._files[Role.IMAGE], self._corrections.class_level
        wrapper = names.wrapper_of(images)
        places, bundles = places_of(images, wrapper), []
        for path, image in images.items():
            id, (label, metadata) = path.removeprefix(wrapper), places[names.folder_of(path)]
            if level is not None:
                folders = id.split("/")[:-1]
                label = folders[level - (level > 0)].strip() or None if 0 < abs(level) <= len(folders) else None
            bundles.append(Bundle(image, id, label, metadata=dict(metadata)))
        return bundles

    def _attach(self, file: Member, bundles: list[Bundle], slot: Slot) -> None:
        if not bundles:
            self._skip(file.name, NO_IMAGE)
        for bundle in bundles:
            bundle.attach(file, slot)

    def _images_for(self, file: Member) -> list[Bundle]:
        """Those that a file is for by its own name."""
        folder, _, name = file.name.rpartition("/")
        finder = self._finder
        return (
            finder.beside(file.name) or finder.in_parallel(file.name) or finder.named(name.rpartition(".")[0], folder)
        )

    def _add_file(self, file: Member) -> None:
        role, ending = names.role_of(file.name), file.name.rpartition(".")[2].lower()
        try:
            if file.size > MAX_TEXT_BYTES and not ending.endswith("json"):
                raise InputError("invalid_archive", f"It has over {MAX_TEXT_BYTES:,} bytes. Split it.")
            if role is Role.CLASS_NAMES or ending in ("csv", "tsv"):
                self._add_text(file, role)
            elif ending in ("txt", "xml"):
                self._add_yolo_or_voc(file, ending)
            else:
                self._add_json(file, lines=role is Role.TABLE)
        except InputError as error:
            beside = self._finder.beside(file.name) if role is Role.ANNOTATION else []
            if error.code == "invalid_table" or (isinstance(error, LimitError) and not beside):
                raise  # it may hold the labels of every image
            self._skip(file.name, error.detail)
            self._described_elsewhere |= role is Role.TABLE
            for bundle in beside:
                bundle.fault = f"Its annotation file cannot be used. {error.detail}"

    def _add_text(self, file: Member, role: Role) -> None:
        text = self._corrections.text_of(file.content())
        garbled = f"{file.name} is not Unicode text. Save it in UTF-8, or name its `encoding`, such as cp1252."
        table = tables.from_csv(file.name, text, self._find_from(file)) if role is Role.TABLE else None
        if table and "\ufffd" in text:
            raise InputError("invalid_table", garbled)
        if table and table.columns:
            self._add_table(file, table, text)
        elif (listed := read_class_list(file.name, text)) and not IMAGE_NAME.search(json.dumps(listed)):
            self._add_class_list(replace(file, fault=garbled if "\ufffd" in text else None), listed)
        elif role is Role.CLASS_NAMES and re.search(r"^names\s*:", text, re.MULTILINE):
            self._add_class_list(replace(file, fault="Its `names` are not a list or mapping in valid YAML."), [])
        else:
            self._leave_unread(file, text, "It is not a table of the archive's images, or a list of classes.")

    def _find_from(self, file: Member) -> tables.Find:
        return partial(self._finder.named, folder=names.folder_of(file.name))

    def _add_class_list(self, file: Member, listed: ClassList) -> None:
        data = json.dumps(listed).encode()
        self._class_lists[file.name] = replace(file, size=len(data), read=self._spool.put(data))

    def _add_table(self, file: Member, table: Table, text: str) -> None:
        if {"given_label", "fingerprint"} <= set(table.columns):
            self._skip(file.name, "It is a table of results from texcore, whose labels are predictions.")
            return
        if GEOMETRY.search(" ".join(table.columns)):
            self._leave_unread(file, text, UNREAD)
            return
        self._records.add(file, table)
        self._described_elsewhere |= len(table.rows) > 1
        if absent := sum(not bundles for bundles, _ in table.rows):
            self._skip(file.name, f"{absent:,} of the {len(table.rows):,} images that it describes match no one file.")

    def _add_yolo_or_voc(self, file: Member, ending: str) -> None:
        text, bundles = self._corrections.text_of(file.content()), self._images_for(file)
        if ending == "xml" and re.search(r"<annotation[\s>]", text[:4096]) and "<annotations" not in text[:4096]:
            has_shapes = "<object" in text
        elif ending == "txt" and YOLO_LINE.match(text) and (bundles or text.strip()):
            has_shapes = bool(text.strip())
        elif ending == "xml":
            self._leave_unread(file, text, "It is XML, but not a PASCAL VOC file.")
            return
        else:
            self._skip(file.name, "It is text, but not a YOLO file or a list of classes.")
            return
        self._described_elsewhere |= has_shapes and bool(bundles)
        if has_shapes:
            self._attach(file, bundles, "annotations")

    def _add_json(self, file: Member, *, lines: bool) -> None:
        from texcore.regions import coco, parse_json
        from texcore.regions.documents import is_annotation_file

        data = file.content()
        text = self._corrections.text_of(data)
        joined = f"[{','.join(line for line in text.split('\n') if line.strip())}]" if lines else data
        document = parse_json(joined, f"file {file.name}", self.limits)
        beside = self._finder.beside(file.name)
        if coco.is_dataset(document) and not coco.is_foreign(document):
            if len(parts := list(coco.split_dataset(document))) > 1 or not beside:
                self._add_data_set(file, parts)
                return
        elif coco.is_dataset(document):
            self._leave_unread(file, text, UNREAD)
            return
        if is_annotation_file(document) and not lines:
            self._described_elsewhere |= isinstance(document, dict) and bool(document.get("shapes"))
            self._attach(file, self._images_for(file), "annotations")
        elif isinstance(document, list) and (table := tables.from_records(document, self._find_from(file))):
            self._add_table(file, table, text)
        elif isinstance(document, dict) and not _holds_shapes(document) and (bundles := self._images_for(file)):
            self._records.add(file, Table([(bundles, document)], list(document)))
        else:
            self._leave_unread(file, text, "It is JSON, but not annotations, a table, or the metadata of an image.")

    def _add_data_set(self, file: Member, parts: list[tuple[str, dict[str, Any]]]) -> None:
        absent, self._described_elsewhere = 0, True
        for name, document in parts:
            self._progress(0.0)
            if bundles := self._finder.named(name, names.folder_of(file.name)):
                data = json.dumps(document).encode()
                self._attach(replace(file, size=len(data), read=self._spool.put(data)), bundles, "annotations")
            absent += not bundles
        if absent:
            self._skip(file.name, f"{absent:,} of the {len(parts):,} images that it describes match no one file.")

    def _leave_unread(self, file: Member, text: str, reason: str) -> None:
        """If it describes images, their folder may be no class, so they get none."""
        find = self._find_from(file)
        mentioned = (bundle for name in set(IMAGE_NAME.findall(text)) for bundle in find(name.strip()))
        bundles, has_shapes = [*self._images_for(file), *mentioned], bool(GEOMETRY.search(text))
        self._skip(file.name, UNREAD if bundles and has_shapes else reason)
        if bundles and (has_shapes or (len(bundles) > 1 and not self._records.in_classes)):
            self._described_elsewhere = True
            self._records.leave_unlabelled(file, bundles)

    def _settle_labels(self) -> None:
        records = self._records
        records.check_label_column()
        lone = (self._described_elsewhere or records.labels) and not records.in_classes
        for bundle in self.bundles if self._corrections.class_level is None else ():
            bundle.label = None if lone or bundle.id in records.unread else bundle.label
        for bundle in self.bundles:
            bundle.label = records.labels.get(bundle.id, bundle.label)
        self.warnings += records.warnings(any_label=any(one.label or one.annotations for one in self.bundles))

    def _add_class_names(self) -> None:
        """Each mask or YOLO file takes the list in its own folder, or the nearest above."""
        lists = {names.folder_of(path): file for path, file in sorted(self._class_lists.items(), reverse=True)}
        unused = dict(self._class_lists)
        for bundle in self.bundles:
            source = bundle.annotations or bundle.mask
            folder = source.name if source and (source is bundle.mask or source.name.lower().endswith(".txt")) else ""
            while folder and not bundle.class_names:
                bundle.class_names = lists.get(folder := names.folder_of(folder))
            if bundle.class_names:
                unused.pop(bundle.class_names.name, None)
        for path in unused:
            self._skip(path, "It is not a table of the archive's images, and no mask or YOLO file takes names from it.")

    def _interpret_masks(self) -> None:
        sets = defaultdict(list)
        for bundle in self.bundles:
            if bundle.mask and not bundle.annotations:
                sets[bundle.class_names and bundle.class_names.name].append(bundle)
        if not sets:
            return
        from texcore.archives.mask_sets import interpret

        in_classes = self.in_classes
        for bundles in sets.values():
            interpret(bundles, self.limits, self._progress, in_classes=in_classes)
        named = any(bundle.class_names or bundle.mask_use == "labels" for bundle in self.bundles)
        if named and not in_classes and self._corrections.class_level is None:
            for bundle in self.bundles:
                bundle.label = bundle.label if bundle.mask and bundle.mask_use == "region" else None

    def _correct_labels(self) -> None:
        """A given label leads the id, so that files of one name in two classes are kept apart."""
        corrections = self._corrections
        for bundle in self.bundles:
            if corrections.label is not None:
                bundle.label = names.composed(corrections.label.strip()) or None
                if bundle.label and names.label_of(bundle.id) != bundle.label:
                    bundle.id = f"{bundle.label}/{bundle.id}"
            bundle.label = corrections.renamed(bundle.label)
            if bundle.annotations or bundle.mask_use == "labels":
                bundle.rename = corrections.rename


def _holds_shapes(document: dict[str, Any]) -> bool:
    nested = {key: value for key, value in document.items() if value and isinstance(value, list | dict)}
    return bool(GEOMETRY.search(json.dumps(nested)))
