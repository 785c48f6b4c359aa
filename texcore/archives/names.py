"""What a file is, by its path alone. Paths are text with forward slashes, and are never opened."""

import enum
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

IMAGE_ENDINGS = frozenset(
    {"png", "apng", "jpg", "jpeg", "jpe", "jfif", "mpo", "tif", "tiff", "btf", "svs", "webp", "avif", "heic", "heif"}
    | {"hif", "bmp", "gif", "pbm", "pgm", "ppm", "pnm", "pfm"}
)
CLASS_NAME_FILES = frozenset({"class_names.txt", "classes.txt", "labels.txt"})
LITTER = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "icon\r"})
IMAGE_FOLDERS = frozenset({"jpegimages", "images", "image", "imgs", "img"})
MASK_FOLDERS = frozenset({"segmentationclass", "segmentationclasspng", "masks", "mask", "labels", "annotations"})
PREVIEW_FOLDERS = re.compile(r"segmentationobject.*|.*visualization")
SPLITS = frozenset({"train", "training", "val", "valid", "validation", "test", "testing"})
LONGEST_NAME = 1000


class Role(enum.Enum):
    IMAGE = enum.auto()
    MASK = enum.auto()
    ANNOTATION = enum.auto()
    CLASS_NAMES = enum.auto()
    LITTER = enum.auto()
    OTHER = enum.auto()


@dataclass(frozen=True, slots=True)
class Skipped:
    name: str
    reason: str


def tidy(name: str) -> str:
    """The same path from any system: forward slashes, no root or drive, and composed letters."""
    name = re.sub(r"^[A-Za-z]:/", "", unicodedata.normalize("NFC", name).replace("\\", "/"))
    return "/".join(part for part in name.split("/") if part not in ("", "."))


def fault_of(path: str) -> str | None:
    """Why a tidy path cannot be an id, if it cannot."""
    if ".." in path.split("/"):
        return "Its name leads out of the archive."
    if len(path.encode()) > LONGEST_NAME:
        return f"Its name is longer than {LONGEST_NAME} bytes."
    return "Its name holds control characters." if re.search(r"[\0-\x1f\x7f]", path) else None


def role_of(path: str) -> Role:
    parts = tidy(path).lower().split("/")
    if any(part in LITTER or (part.startswith(".") and part != "..") for part in parts):
        return Role.LITTER
    stem, _, ending = parts[-1].rpartition(".")
    if stem and ending in IMAGE_ENDINGS:
        return Role.MASK if stem.endswith(".mask") else Role.IMAGE
    if stem and ending in ("json", "geojson"):
        return Role.ANNOTATION
    return Role.CLASS_NAMES if parts[-1] in CLASS_NAME_FILES else Role.OTHER


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def stem_of(path: str) -> str:
    """What an image shares with its mask or annotation file: the path without its ending or `.mask`, in lower case."""
    return path.rpartition(".")[0].casefold().removesuffix(".mask")


def data_set_folder(path: str) -> tuple[str, str, str] | None:
    """A path that runs through a folder named as data sets name theirs, as (before, that name, after)."""
    parts = path.casefold().split("/")
    for at in reversed(range(len(parts) - 1)):
        if parts[at] in IMAGE_FOLDERS | MASK_FOLDERS or PREVIEW_FOLDERS.fullmatch(parts[at]):
            return "/".join(parts[:at]), parts[at], "/".join(parts[at + 1 :])
    return None


def wrapper_of(images: Collection[str]) -> str:
    """The folders that wrap all the class folders, with a final slash. A lone folder of images is a class."""
    if not images:
        return ""
    depths = {path.count("/") for path in images}
    shared = 0
    first, last = min(images).split("/"), max(images).split("/")
    while shared < min(depths) and first[shared] == last[shared]:
        shared += 1
    # Beyond the outermost folder, one that holds images of its own is a class.
    count = min(shared, max(min(depths) - 1, 1), max(depths) - 1)
    return "".join(f"{part}/" for part in first[: max(count, 0)])


def label_of(id: str) -> str | None:
    """The first folder, or the second in `train/oak/a.png` and its like."""
    folders = id.split("/")[:-1]
    if len(folders) > 1 and folders[0].lower() in SPLITS:
        del folders[0]
    return (folders[0].strip() or None) if folders else None
