"""Databases and their images."""

import uuid
from collections.abc import Iterator

from texcore_service import replies
from texcore_service.client.calls import Values, path_id, path_name
from texcore_service.client.connection import ServiceError
from texcore_service.client.forms import File, ImageSource
from texcore_service.client.jobs import JobCalls
from texcore_service.replies import Job, StoredImage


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

    def start_archive(self, database: str, archive: File, **fields: object) -> Job:
        return self._read(Job, self._post(f"/databases/{path_name(database)}/archives", archive=archive, **fields))

    def images(self, database: str, label: str | None = None) -> Iterator[StoredImage]:
        return self._list(replies.Page[StoredImage], f"/databases/{path_name(database)}/images", label=label)

    def image(self, database: str, id: str) -> StoredImage:
        return self._get(StoredImage, f"/databases/{path_name(database)}/images/{path_id(id)}")

    def image_file(self, database: str, id: str) -> bytes:
        return self._download(f"/databases/{path_name(database)}/files/{path_id(id)}")

    def delete_image(self, database: str, id: str) -> None:
        self._delete(f"/databases/{path_name(database)}/images/{path_id(id)}")
