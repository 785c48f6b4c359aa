"""Asking a model about one image."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal, overload

import httpx

from texcore_service import replies
from texcore_service.client.calls import Values, path_name
from texcore_service.client.forms import ImageSource, as_json_fields
from texcore_service.client.jobs import JobCalls, OnProgress
from texcore_service.replies import Job
from texcore_service.replies.anomalies import Anomalies
from texcore_service.replies.batches import Batch
from texcore_service.replies.features import FeatureTable
from texcore_service.replies.images import ImageInfo
from texcore_service.replies.queries import SearchResults

FileFormat = Literal["png", "tiff", "overlay", "confidence", "geojson", "coco", "objects", "geotiff", "map-geojson"]


class QueryCalls(JobCalls):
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

    def search(
        self,
        model: str,
        like: object,
        unlike: object = (),
        *,
        filter: Values | None = None,
        top_k: int | None = None,
        cursor: str | None = None,
        **fields: object,
    ) -> SearchResults:
        """One page of matches. `like` and `unlike` are each an example or a list of them.

        An example is an image, a vector, or a dict such as `{"image_id": id}` or `{"image": path, "region": points}`.
        """
        fields |= {"like": _examples(like), "unlike": _examples(unlike), "filter": filter, "top_k": top_k}
        return self._read(
            SearchResults, self._post_json("/search", repeatable=True, model=model, cursor=cursor, **fields)
        )

    def features(self, image: ImageSource | None = None, region: object = None, **fields: object) -> FeatureTable:
        """Named features, of `kinds` haralick, sumdiff and wavelet, for a region or for each of `annotations`."""
        return self._read(FeatureTable, self._post("/features", image=image, region=region, **fields))

    def image_info(self, image: ImageSource | None = None, **fields: object) -> ImageInfo:
        """Its size, channels, pages, levels and georeference, as the service reads them."""
        return self._read(ImageInfo, self._post("/image-info", image=image, **fields))

    def preview(self, image: ImageSource | None = None, size: int | None = None, **fields: object) -> bytes:
        """An 8-bit PNG of the image or its `bbox`, with sides of at most `size`."""
        return self._post("/preview", image=image, size=size, **fields).content

    def classify_images(
        self, model: str, images: Sequence[ImageSource] | None = None, **fields: object
    ) -> Batch[replies.Classification]:
        """Up to 32 `images` or `image_ids` in one request, with the options of `classify`."""
        response = self._post("/batches/classify", model=model, images=images, **fields)
        return self._read(Batch[replies.Classification], response)

    def measure_images(self, images: Sequence[ImageSource] | None = None, **fields: object) -> Batch[FeatureTable]:
        """`features` of each image."""
        return self._read(Batch[FeatureTable], self._post("/batches/features", images=images, **fields))

    def describe_images(
        self, model: str, images: Sequence[ImageSource] | None = None, **fields: object
    ) -> Batch[replies.Description]:
        response = self._post("/batches/describe", model=model, images=images, **fields)
        return self._read(Batch[replies.Description], response)

    @overload
    def segment(
        self,
        model: str | None,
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
        model: str | None,
        image: ImageSource | None = None,
        region: object = None,
        *,
        format: FileFormat,
        progress: OnProgress | None = None,
        **fields: object,
    ) -> bytes: ...

    def segment(
        self,
        model: str | None,
        image: ImageSource | None = None,
        region: object = None,
        *,
        format: str = "json",
        progress: OnProgress | None = None,
        **fields: object,
    ) -> replies.Segments | bytes:
        """Waits for the job that a large image becomes. Any format but `json` gives a file's bytes.

        With `annotations`, such as a label image of strokes, it learns from those, and `model` may be None.
        """
        response = self._post("/segment", model=model, image=image, region=region, format=format, **fields)
        if response.status_code == httpx.codes.ACCEPTED:
            job = self.wait(self._read(Job, response), progress)
            if format == "json":
                return replies.Segments.model_validate(job.result)
            return self.segmentation(job.id, format)
        return self._read(replies.Segments, response) if format == "json" else response.content

    @overload
    def defects(
        self,
        model: str,
        image: ImageSource | None = None,
        region: object = None,
        *,
        format: Literal["json"] = "json",
        **fields: object,
    ) -> Anomalies: ...

    @overload
    def defects(
        self,
        model: str,
        image: ImageSource | None = None,
        region: object = None,
        *,
        format: Literal["png", "overlay", "geojson"],
        **fields: object,
    ) -> bytes: ...

    def defects(
        self,
        model: str,
        image: ImageSource | None = None,
        region: object = None,
        *,
        format: str = "json",
        **fields: object,
    ) -> Anomalies | bytes:
        """A score, a decision at `false_alarm_rate`, and a map. Any format but `json` gives a file's bytes."""
        response = self._post("/anomalies", model=model, image=image, region=region, format=format, **fields)
        return self._read(Anomalies, response) if format == "json" else response.content

    def segmentation(self, job_id: str, format: str) -> bytes:
        """The result of a segmentation job, in any format."""
        return self._connection.send(
            "GET", f"/jobs/{path_name(job_id)}/segmentation", params={"format": format}
        ).content


def _examples(given: Any) -> list[dict[str, object]]:
    examples = given if isinstance(given, list | tuple) and not _is_vector(given) else [given]
    return [
        as_json_fields(one if isinstance(one, Mapping) else {"vector" if _is_vector(one) else "image": one})
        for one in examples
    ]


def _is_vector(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], Real)
    return getattr(value, "ndim", None) == 1
