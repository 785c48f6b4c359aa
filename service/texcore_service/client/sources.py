"""The images of a folder or a database, as a run asks about them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from texcore.archives.bundles import Bundle
from texcore.archives.layout import Layout
from texcore_service.replies import StoredImage


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    label: str | None
    read: Callable[..., dict[str, Any]]
    """The fields by which a request names the image, and `with_mask`, its mask. May raise `InputError`."""
    size: int
    """The file's bytes, or the stored image's pixels."""
    version: object = None
    """Changes when the image does, if the fields do not."""
    has_annotations: bool = False


def in_folder(layout: Layout, path: Path) -> list[Source]:
    """Named from inside the folder. A lone folder of images is no class."""
    in_classes, is_folder = layout.in_classes, path.is_dir()
    return [
        Source(
            bundle.image.name.partition("/")[2] if is_folder else bundle.image.name,
            bundle.label if in_classes else None,
            partial(_file_fields, bundle),
            bundle.image.size,
            has_annotations=bundle.annotations is not None or bundle.mask_use == "labels",
        )
        for bundle in layout.bundles
    ]


def in_database(images: Iterable[StoredImage]) -> list[Source]:
    return [
        Source(
            image.id, image.label, partial(_stored_fields, image.id), image.region.pixels, image.created_at.isoformat()
        )
        for image in images
    ]


def _file_fields(bundle: Bundle, *, with_mask: bool) -> dict[str, Any]:
    mask = {"mask": bundle.mask.content()} if with_mask and bundle.mask and bundle.mask_use != "labels" else {}
    return {"image": (bundle.image.name, bundle.image.content()), **mask}


def _stored_fields(id: str, *, with_mask: bool) -> dict[str, Any]:
    """A stored image brings its own region."""
    return {"image_id": id}
