"""Asking a model about one image."""

from typing import Literal, overload

import httpx

from texcore_service import replies
from texcore_service.client.calls import Values, path_name
from texcore_service.client.forms import ImageSource
from texcore_service.client.jobs import JobCalls, OnProgress
from texcore_service.replies import Job

FileFormat = Literal["png", "overlay", "confidence", "geojson", "coco"]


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
        return self._connection.send(
            "GET", f"/jobs/{path_name(job_id)}/segmentation", params={"format": format}
        ).content
