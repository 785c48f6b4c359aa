"""What a file is, by its path alone. Paths are text with forward slashes, and are never opened."""

import enum
import functools
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

IMAGE_ENDINGS = frozenset(
    {"png", "apng", "jpg", "jpeg", "jpe", "jfif", "mpo", "tif", "tiff", "btf", "svs", "webp", "avif", "heic", "heif"}
    | {"hif", "bmp", "gif", "pbm", "pgm", "ppm", "pnm", "pfm", "jp2", "j2k", "j2c", "jpx", "jxl", "qptiff", "ptif"}
)
WORKBOOK_ENDINGS = (".xlsx", ".xls", ".ods", ".parquet")
CLASS_NAME_FILES = re.compile(r"_?(?:class_?names|classes|labels|label_?map)\.txt|.+\.(?:names|labels|ya?ml)")
LITTER = frozenset({"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "icon\r"})
IMAGE_FOLDERS = frozenset({"jpegimages", "images", "image", "imgs", "img", "img_dir", "pngimages", "leftimg8bit"})
MASK_FOLDERS = re.compile(
    r"segmentationclass(?:png)?|masks?|labels?|annot(?:ations?)?|ann(?:_dir)?|ground_?truth|gt(?:fine)?"
)
RENDERING_FOLDERS = re.compile(r"segmentationobject.*|.*visualization")
SPLIT_WORDS = "train|training|val|valid|validation|test|testing"
SPLIT = re.compile(rf"(?:{SPLIT_WORDS})(?:[-_ ]?(?:set|data|images?|imgs?|\d{{4}}))?")
SPLIT_AND_ROLE = re.compile(rf"({SPLIT_WORDS})[-_ ]?(.+)")
"""As in `train_images` beside `train_masks`."""
MASK_SUFFIX = re.compile(r"(?:\.mask|_cp_masks|_gtfine_labelids|[-_ ](?:masks?|labels?|seg|segmentation|gt))$")
IMAGE_SUFFIX = re.compile(r"[-_ ](?:img|image|sat|leftimg8bit)$")
DRIVE = re.compile(r"^[A-Za-z]:/")
MAX_NAME_BYTES = 1000

PairingKey = tuple[tuple[str, ...], str]


class Role(enum.Enum):
    IMAGE = enum.auto()
    MASK = enum.auto()
    ANNOTATION = enum.auto()
    TABLE = enum.auto()
    CLASS_NAMES = enum.auto()
    LITTER = enum.auto()
    OTHER = enum.auto()


@dataclass(frozen=True, slots=True)
class Skipped:
    name: str
    reason: str


def decoded(name: bytes, encoding: str | None) -> tuple[str, bool]:
    """A name that does not state its encoding, and whether code page 437 had to be assumed for it."""
    with suppress(UnicodeError):
        return name.decode(encoding or "utf-8"), False
    if b"/" in name:  # then a backslash is no separator, but may be the second byte of a Shift-JIS or GBK character
        name = name.replace(b"\\", b"%5C")
    return name.decode("cp437"), True


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def tidy(name: str) -> str:
    """The same path from any system: forward slashes, no root or drive, and composed letters."""
    name = DRIVE.sub("", composed(name).replace("\\", "/"))
    return "/".join(part for part in name.split("/") if part not in ("", "."))


def fault_of(path: str) -> str | None:
    """Why a tidy path cannot be an id, if it cannot."""
    if ".." in path.split("/"):
        return "Its name leads out of the archive."
    if len(path.encode()) > MAX_NAME_BYTES:
        return f"Its name is longer than {MAX_NAME_BYTES} bytes."
    return "Its name holds control characters." if re.search(r"[\0-\x1f\x7f]", path) else None


def role_of(path: str) -> Role:
    parts = tidy(path).lower().split("/")
    if any(part in LITTER or (part.startswith(".") and part != "..") for part in parts):
        return Role.LITTER
    stem, _, ending = parts[-1].rpartition(".")
    if stem and ending in IMAGE_ENDINGS:
        return Role.MASK if stem.endswith(".mask") else Role.IMAGE
    if CLASS_NAME_FILES.fullmatch(parts[-1]):
        return Role.CLASS_NAMES
    if stem and ending in ("json", "geojson", "xml", "txt"):
        return Role.ANNOTATION
    return Role.TABLE if stem and ending in ("csv", "tsv", "jsonl") else Role.OTHER


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def stem_of(path: str) -> str:
    """What an image shares with its mask or annotation file: the path without its ending or `.mask`, in lower case."""
    return path.rpartition(".")[0].casefold().removesuffix(".mask")


def unread_reason(path: str, role: Role) -> str | None:
    if role is not Role.OTHER:
        return None
    if path.lower().endswith(WORKBOOK_ENDINGS):
        return "Tables are read as CSV. Save it as that."
    if path.lower().endswith((".dcm", ".dicom")):
        return "It is DICOM, which is not read. Export it as TIFF or PNG."
    return "Its name is not that of an image, a mask, an annotation file or a table."


def mask_suffix(path: str) -> str | None:
    found = MASK_SUFFIX.search(path.rpartition(".")[0].casefold())
    return found[0] if found else None


def mask_mark(path: str) -> str | None:
    """What in a path suggests a mask, or a rendering of one: the folder that is so named, or else the name's suffix."""
    return _folders(folder_of(path))[1] or mask_suffix(path)


def is_rendering(path: str) -> bool:
    return bool(RENDERING_FOLDERS.fullmatch((mask_mark(path) or "").rpartition("/")[2]))


def pairing_key(path: str) -> PairingKey:
    """What an image shares with its mask or annotations: its path without the words that tell them apart."""
    stem = stem_of(path).rpartition("/")[2]
    return _folders(folder_of(path))[0], IMAGE_SUFFIX.sub("", MASK_SUFFIX.sub("", stem))


@functools.lru_cache(1024)
def _folders(folder: str) -> tuple[tuple[str, ...], str | None]:
    """Without those named for images or masks, and the path of the last that is named for masks."""
    parts, kept, mark = folder.casefold().split("/") if folder else [], [], None
    for at, name in enumerate(parts):
        compound = SPLIT_AND_ROLE.fullmatch(name)
        split, role = compound.groups() if compound else (None, name)
        for_masks = MASK_FOLDERS.fullmatch(role) or RENDERING_FOLDERS.fullmatch(role)
        if for_masks or role in IMAGE_FOLDERS:
            kept += [split] if split else []
            mark = "/".join(parts[: at + 1]) if for_masks else None
        else:
            kept.append(name)
    return tuple(kept), mark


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
    if len(folders) > 1 and SPLIT.fullmatch(folders[0].lower()):
        del folders[0]
    return (folders[0].strip() or None) if folders else None
