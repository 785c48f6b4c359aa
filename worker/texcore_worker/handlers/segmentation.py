"""Segmenting a large image in tiles. The job keeps the picture and the labels, so any format can be made later."""

import json

from texcore.region import Box
from texcore.segmentation.result import Segmentation
from texcore.segmentation.slides import SlideSegmentation, slide_stages
from texcore.segmentation.tiling import segmentation_stages
from texcore.stages import Outputs, Progress, Stage
from texcore_service.pictures import Picture
from texcore_service.renditions import summarise, summarise_slide
from texcore_service.replies import Size
from texcore_service.store.images import restore_picture
from texcore_worker.assignment import Assignment, Plan


def plan(assignment: Assignment) -> Plan:
    job, store, request = assignment.job, assignment.store, assignment.job.request
    model = assignment.model_with(request["version_key"], *request.get("heads", ["pixels"]))

    def picture() -> Picture:
        return restore_picture(store, store.blobs.get(job.input_blob))

    box, size, whole_slide = Box(*request["box"]), Size(**request["image"]), request.get("whole_slide")
    if whole_slide:
        stages = slide_stages(model, lambda: picture().image, box, request["params"])
    else:
        stages = segmentation_stages(model, lambda: picture().region(), box, request["params"])

    def report(part: int, outputs: Outputs, progress: Progress) -> bytes:
        output, warnings = outputs(stages[-1].name)[0], request["warnings"]
        if whole_slide:
            summary = summarise_slide(SlideSegmentation.from_bytes(output), job.subject, size, warnings)
        else:
            cropped = request.get("cropped", False)
            summary = summarise(Segmentation.from_bytes(output), job.subject, size, warnings, cropped=cropped)
        (labels,) = assignment.output_blobs(stages[-1].name)
        kept = {"result": summary.model_dump(mode="json"), "input_blob": job.input_blob, "output_blob": labels}
        return json.dumps(kept).encode()

    return Plan([*stages, Stage("report", report)], lambda connection, output: json.loads(output))
