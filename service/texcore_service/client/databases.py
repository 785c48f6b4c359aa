"""Databases and their images."""

import uuid
from collections.abc import Iterable, Iterator
from typing import TypedDict, Unpack

from texcore_service import replies
from texcore_service.client.calls import Values, path_id, path_name
from texcore_service.client.connection import ServiceError
from texcore_service.client.forms import File, ImageSource
from texcore_service.client.jobs import JobCalls
from texcore_service.replies import Job, StoredImage
from texcore_service.replies.edits import Deleted, Updated


class Patch(TypedDict, total=False):
    """What is left out stays as it is. None removes the label, a key of the metadata, or all the metadata."""

    label: str | None
    metadata: Values | None


class DatabaseCalls(JobCalls):
    def create_database(self, name: str, *, exist_ok: bool = False) -> replies.Database:
        try:
            return self._read(replies.Database, self._post_json("/databases", repeatable=exist_ok, name=name))
        except ServiceError as error:
            if exist_ok and error.code == "database_exists":
                return self.database(name)
            raise

    def database(self, name: str) -> replies.Database:
        return self._get(replies.Database, f"/databases/{path_name(name)}")

    def databases(self) -> Iterator[replies.DatabaseSummary]:
        return self._list(replies.Page[replies.DatabaseSummary], "/databases")

    def delete_database(self, name: str) -> None:
        self._delete(f"/databases/{path_name(name)}")

    def add_image(
        self,
        database: str,
        image: ImageSource,
        label: str | None = None,
        *,
        id: str | None = None,
        region: object = None,
        mask: ImageSource | None = None,
        metadata: Values | None = None,
        **fields: object,
    ) -> replies.Upload:
        """With no `id`, one is made here, so that a second attempt replaces the first."""
        fields |= {"id": id or uuid.uuid4().hex, "label": label, "region": region, "mask": mask, "metadata": metadata}
        return self._read(replies.Upload, self._post(f"/databases/{path_name(database)}/images", image=image, **fields))

    def add_annotated_image(
        self, database: str, image: ImageSource, annotations: ImageSource, *, id: str | None = None, **fields: object
    ) -> replies.AnnotatedUpload:
        fields |= {"id": id or uuid.uuid4().hex, "image": image, "annotations": annotations}
        path = f"/databases/{path_name(database)}/annotated-images"
        return self._read(replies.AnnotatedUpload, self._post(path, **fields))

    def start_archive(self, database: str, archive: File | None = None, **fields: object) -> Job:
        return self._read(Job, self._post(f"/databases/{path_name(database)}/archives", archive=archive, **fields))

    def images(self, database: str, label: str | None = None) -> Iterator[StoredImage]:
        return self._list(replies.Page[StoredImage], f"/databases/{path_name(database)}/images", label=label)

    def image(self, database: str, id: str) -> StoredImage:
        return self._get(StoredImage, f"/databases/{path_name(database)}/images/{path_id(id)}")

    def image_file(self, database: str, id: str) -> bytes:
        return self._download(f"/databases/{path_name(database)}/files/{path_id(id)}")

    def update_image(self, database: str, id: str, **patch: Unpack[Patch]) -> StoredImage:
        """`metadata` is merged into what is stored."""
        path = f"/databases/{path_name(database)}/images/{path_id(id)}"
        return self._read(StoredImage, self._send_json("PATCH", path, patch))

    def update_images(self, database: str, items: Iterable[Values]) -> Updated:
        """Up to 10,000 patches, each with its `id`. All are applied, or none."""
        path = f"/databases/{path_name(database)}/images"
        return self._read(Updated, self._send_json("PATCH", path, {"items": list(items)}))

    def rename_class(self, database: str, label: str, new_label: str, *, merge: bool = False) -> Updated:
        """With `merge`, the class may join one that has the new label."""
        path, body = f"/databases/{path_name(database)}/classes/{path_id(label)}", {"label": new_label, "merge": merge}
        return self._read(Updated, self._send_json("PATCH", path, body, repeatable=False))

    def delete_images(self, database: str, ids: Iterable[str]) -> Deleted:
        """Up to 10,000. Those that are absent are ignored."""
        path, listed = f"/databases/{path_name(database)}/deletions", [ids] if isinstance(ids, str) else list(ids)
        return self._read(Deleted, self._post_json(path, repeatable=False, ids=listed))

    def delete_image(self, database: str, id: str) -> None:
        self._delete(f"/databases/{path_name(database)}/images/{path_id(id)}")
