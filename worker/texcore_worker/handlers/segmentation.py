"""Segmenting a large image in tiles. The job keeps the picture and the labels, so any format can be made later."""

import json

from texcore.region import Box, Region
from texcore.segmentation.result import Segmentation
from texcore.segmentation.tiling import segmentation_stages
from texcore.stages import Outputs, Progress, Stage
from texcore_service.renditions import summarise
from texcore_service.replies import Size
from texcore_service.store.images import restore_picture
from texcore_worker.assignment import Assignment, Plan


def plan(assignment: Assignment) -> Plan:
    job, store, request = assignment.job, assignment.store, assignment.job.request
    model = assignment.model_with(request["version_key"], *request.get("heads", ["pixels"]))

    def load() -> Region:
        return restore_picture(store, store.blobs.get(job.input_blob)).region()

    stages = segmentation_stages(model, load, Box(*request["box"]), request["params"])

    def report(part: int, outputs: Outputs, progress: Progress) -> bytes:
        segmentation = Segmentation.from_bytes(outputs(stages[-1].name)[0])
        size, cropped = Size(**request["image"]), request.get("cropped", False)
        summary = summarise(segmentation, job.subject, size, request["warnings"], cropped=cropped)
        (labels,) = assignment.output_blobs(stages[-1].name)
        kept = {"result": summary.model_dump(mode="json"), "input_blob": job.input_blob, "output_blob": labels}
        return json.dumps(kept).encode()

    return Plan([*stages, Stage("report", report)], lambda connection, output: json.loads(output))
