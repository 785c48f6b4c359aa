"""The client: one method for each thing that the service does."""

import os
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, overload
from urllib.parse import quote

import httpx
from pydantic import ValidationError

from texcore_service import replies
from texcore_service.client.connection import Connection, JobError, ServiceError
from texcore_service.client.forms import File, ImageSource, form, to_json
from texcore_service.replies import Job, JobKind, JobState, ModelVersion, Reply, StoredImage

if TYPE_CHECKING:
    from texcore_service.client.adding import Added

Values = Mapping[str, Any]
OnProgress = Callable[[Job], object]
"""Called with a job when it is accepted, about twice a second while it runs, and when it ends."""
FileFormat = Literal["png", "overlay", "confidence", "geojson", "coco"]

PAGE_SIZE = 1000
PROGRESS_SECONDS = 0.5
POLL_SECONDS = 20


class Client:
    """`url` and `key` default to TEXCORE_URL and TEXCORE_API_KEY. Threads may share one client.

    An image or mask is a path, bytes, a binary file or a NumPy array. A region is a JSON value, its text, or a path.
    `**fields` go to the route as they are: `select`, `page`, `bands`, `class_names`, `image_id` or `database`.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float | None = 600, retry_seconds: float = 60
    ) -> None:
        self._connection = Connection(url, key, timeout, retry_seconds)
        self._poll_seconds = min(POLL_SECONDS, timeout / 2) if timeout else POLL_SECONDS
        self.url = self._connection.url

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Queries

    def classify(
        self,
        model: str,
        image: ImageSource | None = None,
        region: object = None,
        *,
        mask: ImageSource | None = None,
        top_k: int | None = None,
        filter: Values | None = None,
        params: Values | None = None,
        **fields: object,
    ) -> replies.Classification:
        fields |= {"region": region, "mask": mask, "top_k": top_k, "filter": filter, "params": params}
        return self._read(replies.Classification, self._post("/classify-region", model=model, image=image, **fields))

    def classify_regions(
        self,
        model: str,
        image: ImageSource | None = None,
        regions: object = None,
        *,
        annotations: ImageSource | None = None,
        **fields: object,
    ) -> replies.Classifications:
        """A list of regions, or all those of an annotation file. `fields` also takes the options of `classify`."""
        fields |= {"regions": regions, "annotations": annotations}
        return self._read(replies.Classifications, self._post("/classify-regions", model=model, image=image, **fields))

    def describe(
        self, model: str, image: ImageSource | None = None, region: object = None, **fields: object
    ) -> replies.Description:
        return self._read(
            replies.Description, self._post("/describe", model=model, image=image, region=region, **fields)
        )

    @overload
    def segment(
        self,
        model: str,
        image: ImageSource | None = None,
        region: object = None,
        *,
        format: Literal["json"] = "json",
        progress: OnProgress | None = None,
        **fields: object,
    ) -> replies.Segments: ...

    @overload
    def segment(
        self,
        model: str,
        image: ImageSource | None = None,
        region: object = None,
        *,
        format: FileFormat,
        progress: OnProgress | None = None,
        **fields: object,
    ) -> bytes: ...

    def segment(
        self,
        model: str,
        image: ImageSource | None = None,
        region: object = None,
        *,
        format: str = "json",
        progress: OnProgress | None = None,
        **fields: object,
    ) -> replies.Segments | bytes:
        """Waits for the job that a large image becomes. Any format but `json` gives a file's bytes."""
        response = self._post("/segment", model=model, image=image, region=region, format=format, **fields)
        if response.status_code == httpx.codes.ACCEPTED:
            job = self.wait(self._read(Job, response), progress)
            if format == "json":
                return replies.Segments.model_validate(job.result)
            return self.segmentation(job.id, format)
        return self._read(replies.Segments, response) if format == "json" else response.content

    def segmentation(self, job_id: str, format: str) -> bytes:
        """The result of a segmentation job, in any format."""
        return self._connection.send("GET", f"/jobs/{_name(job_id)}/segmentation", params={"format": format}).content

    # Databases

    def create_database(self, name: str, *, exist_ok: bool = False) -> replies.Database:
        try:
            return self._read(replies.Database, self._post_json("/databases", repeatable=exist_ok, name=name))
        except ServiceError as error:
            if exist_ok and error.code == "database_exists":
                return self.database(name)
            raise

    def database(self, name: str) -> replies.Database:
        return self._get(replies.Database, f"/databases/{_name(name)}")

    def databases(self) -> Iterator[replies.DatabaseSummary]:
        return self._list(replies.Page[replies.DatabaseSummary], "/databases")

    def delete_database(self, name: str) -> None:
        self._delete(f"/databases/{_name(name)}")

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
        return self._read(replies.Upload, self._post(f"/databases/{_name(database)}/images", image=image, **fields))

    def add_annotated_image(
        self, database: str, image: ImageSource, annotations: ImageSource, *, id: str | None = None, **fields: object
    ) -> replies.AnnotatedUpload:
        fields |= {"id": id or uuid.uuid4().hex, "image": image, "annotations": annotations}
        path = f"/databases/{_name(database)}/annotated-images"
        return self._read(replies.AnnotatedUpload, self._post(path, **fields))

    def add(
        self,
        database: str,
        path: str | os.PathLike[str],
        label: str | None = None,
        *,
        progress: Callable[[float], object] = lambda share: None,
    ) -> Added:
        """Send what is missing or changed of a folder, an archive or one image. Creates the database if need be.

        `label` overrides the class folders, and "" leaves the images unlabelled. `progress` is given 0 to 1.
        """
        from texcore_service.client.adding import add

        return add(self, database, path, label, progress)

    def start_archive(self, database: str, archive: File, **fields: object) -> Job:
        return self._read(Job, self._post(f"/databases/{_name(database)}/archives", archive=archive, **fields))

    def images(self, database: str, label: str | None = None) -> Iterator[StoredImage]:
        return self._list(replies.Page[StoredImage], f"/databases/{_name(database)}/images", label=label)

    def image(self, database: str, id: str) -> StoredImage:
        return self._get(StoredImage, f"/databases/{_name(database)}/images/{_escaped(id)}")

    def image_file(self, database: str, id: str) -> bytes:
        return self._connection.send("GET", f"/databases/{_name(database)}/files/{_escaped(id)}").content

    def delete_image(self, database: str, id: str) -> None:
        self._delete(f"/databases/{_name(database)}/images/{_escaped(id)}")

    # Models

    def start_training(
        self, database: str, name: str, method: str | None = None, params: Values | None = None, seed: int = 0
    ) -> Job:
        asked = self._post_json("/models", database=database, name=name, method=method, params=params, seed=seed)
        return self._read(Job, asked)

    def train(
        self,
        database: str,
        name: str,
        method: str | None = None,
        params: Values | None = None,
        seed: int = 0,
        *,
        progress: OnProgress | None = None,
    ) -> ModelVersion:
        job = self.wait(self.start_training(database, name, method, params, seed), progress)
        return ModelVersion.model_validate(job.result)

    def model(self, model: str) -> ModelVersion:
        return self._get(ModelVersion, f"/models/{_name(model)}")

    def models(self, name: str | None = None, database: str | None = None) -> Iterator[ModelVersion]:
        return self._list(replies.Page[ModelVersion], "/models", name=name, database=database)

    def delete_model(self, model: str) -> None:
        self._delete(f"/models/{_name(model)}")

    def export_model(self, model: str, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self._connection.send("GET", f"/models/{_name(model)}/export").content)

    def import_model(
        self, name: str, file: File, database: str | None = None, *, progress: OnProgress | None = None
    ) -> ModelVersion:
        job = self._read(Job, self._post("/model-imports", name=name, file=file, database=database))
        return ModelVersion.model_validate(self.wait(job, progress).result)

    def vectors(self, model: str) -> Iterator[replies.Vector]:
        with self._connection.stream(f"/models/{_name(model)}/vectors") as response:
            rest = b""
            for chunk in response.iter_bytes():  # `iter_lines` also splits at separators that a label may hold
                *lines, rest = (rest + chunk).split(b"\n")
                yield from map(replies.Vector.model_validate_json, lines)

    # Comparisons

    def start_comparison(
        self,
        database: str,
        methods: Sequence[str | Values] | None = None,
        protocol: str = "cross-validation",
        params: Values | None = None,
        seed: int = 0,
    ) -> Job:
        fields = {"database": database, "methods": methods, "protocol": protocol, "params": params, "seed": seed}
        return self._read(Job, self._post_json("/comparisons", repeatable=True, **fields))

    def compare(
        self,
        database: str,
        methods: Sequence[str | Values] | None = None,
        protocol: str = "cross-validation",
        params: Values | None = None,
        seed: int = 0,
        *,
        progress: OnProgress | None = None,
    ) -> Job:
        """The finished job: `result["rows"]` holds the scores, and `report` takes its `id`."""
        return self.wait(self.start_comparison(database, methods, protocol, params, seed), progress)

    def report(self, job_id: str, format: Literal["html", "csv"] = "html") -> bytes:
        file = {"html": "report.html", "csv": "rows.csv"}[format]
        return self._connection.send("GET", f"/comparisons/{_name(job_id)}/{file}").content

    # Jobs

    def job(self, id: str, wait: float = 0) -> Job:
        return self._get(Job, f"/jobs/{_name(id)}", wait=wait)

    def jobs(self, state: JobState | None = None, kind: JobKind | None = None) -> Iterator[replies.JobSummary]:
        """Newest first."""
        return self._list(replies.Page[replies.JobSummary], "/jobs", state=state, kind=kind)

    def wait(self, job: Job | str, progress: OnProgress | None = None) -> Job:
        """The job once it has succeeded. Raises `JobError` if it fails or is cancelled."""
        job = self.job(job) if isinstance(job, str) else job
        while True:
            if progress:
                progress(job)
            if job.state == "succeeded":
                return job
            if job.state in ("failed", "cancelled"):
                raise JobError.of(job)
            job = self.job(job.id, PROGRESS_SECONDS if progress else self._poll_seconds)

    def cancel(self, job_id: str) -> Job:
        return self._read(Job, self._connection.send("POST", f"/jobs/{_name(job_id)}/cancel"))

    def delete_job(self, id: str) -> None:
        self._delete(f"/jobs/{_name(id)}")

    def _get[R: Reply](self, reply: type[R], path: str, **query: Any) -> R:
        return self._read(reply, self._connection.send("GET", path, params=_given(query)))

    def _list[R: Reply](self, pages: type[replies.Page[R]], path: str, **query: object) -> Iterator[R]:
        cursor = None
        while True:
            page = self._get(pages, path, limit=PAGE_SIZE, cursor=cursor, **query)
            yield from page.items
            if (cursor := page.next_cursor) is None:
                return

    def _post(self, path: str, /, **fields: object) -> httpx.Response:
        """Repeatable: each is a query, names the id that it writes, or starts a job under its key."""
        with form(fields) as parts:
            return self._connection.send("POST", path, files=parts, headers={"Idempotency-Key": uuid.uuid4().hex})

    def _post_json(self, path: str, /, *, repeatable: bool = True, **fields: object) -> httpx.Response:
        headers = {"Content-Type": "application/json", "Idempotency-Key": uuid.uuid4().hex}
        body = to_json(_given(fields))
        return self._connection.send("POST", path, repeatable=repeatable, content=body, headers=headers)

    def _delete(self, path: str) -> None:
        """A second attempt could delete what someone has since made under that name."""
        self._connection.send("DELETE", path, repeatable=False)

    def _read[R: Reply](self, reply: type[R], response: httpx.Response) -> R:
        try:
            return reply.model_validate_json(response.content)
        except ValidationError as error:
            raise self._connection.stranger(response) from error


def _given(fields: Values) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _escaped(id: str) -> str:
    """Dots too, or the id `..` would name the database."""
    return quote(id, safe="", errors="surrogateescape").replace(".", "%2E")


def _name(name: str) -> str:
    if not name or "/" in name:
        raise ServiceError("invalid_request", f"{name!r} is not a name: it is empty or holds a slash.")
    return _escaped(name)
