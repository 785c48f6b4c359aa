"""Writes a data folder and its answers. Run once for each released format: `python -m tests.stored.record NAME`."""

import base64
import io
import json
import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import PIL.Image

from tests.support.api import QUICK_FTCM, ok, png, textures, zipped
from tests.support.processes import Service

LABELS = ("brick", "dots")


def answers(api, query):
    """All that the API shows of what is stored."""
    images, models, jobs = (ok(api.get(path))["items"] for path in ("/databases/kept/images", "/models", "/jobs"))
    found = {"database": ok(api.get("/databases/kept")), "images": images, "models": models}
    found["jobs"] = [ok(api.get(f"/jobs/{job['id']}")) for job in jobs]
    found["file sizes"] = [len(api.get(f"/databases/kept/files/{image['id']}").content) for image in images]
    for version in models:
        model = version["model"]
        found[model] = {
            "references": ok(api.get(f"/models/{model}/references")),
            "query": api.classify(model, query, region={"bbox": [0, 0, 32, 48]}),
            "stored region": ok(api.form("/classify-region", model=model, image_id="corner")),
        }
        if version["can_segment"]:
            found[model]["shares"] = shares(api.form("/segment", model=model, image=query, format="png").content)
    segmentation = next(job for job in found["jobs"] if job["kind"] == "segmentation")
    found["segmentation"] = shares(api.get(f"/jobs/{segmentation['id']}/segmentation?format=png").content)
    assert found["segmentation"] == shares(base64.b64decode(segmentation["result"]["labels_png"]))
    return found


def shares(file):
    labels = np.asarray(PIL.Image.open(io.BytesIO(file)))
    return (np.bincount(labels.ravel()) / labels.size).tolist()


def record(target):
    query = png(np.hstack([textures(48, 1)[label] for label in LABELS]))
    with tempfile.TemporaryDirectory() as folder:
        with Service(Path(folder), garbage_seconds=1) as service:
            api = service.api
            ok(api.post("/databases", json={"name": "kept"}))
            files = {f"{label}/1.png": png(textures(64, 0)[label]) for label in LABELS}
            api.result(api.form("/databases/kept/archives", archive=zipped(files)))
            for request in (QUICK_FTCM, {"method": "sumdiff"}, {"method": "patchnet"}):
                api.train("kept", request["method"], **request)
            ok(api.form("/segment", model="patchnet", image=query))  # which fits its head
            corner = {"id": "corner", "label": "brick", "region": [[0, 0], [40, 0], [0, 40]], "metadata": {"é": [1]}}
            ok(api.form("/databases/kept/images", image=query, **corner))
            api.result(api.form("/segment", model="ftcm", image=query, background=True))
            expected = answers(api, query)
            time.sleep(5)  # for the jobs' scratch blobs to be collected
        with closing(sqlite3.connect(service.data_dir / "texcore.db")) as database:
            database.executescript("PRAGMA journal_mode = DELETE; VACUUM")
        shutil.copytree(service.data_dir, target / "data", ignore=shutil.ignore_patterns("reserved-space"))
    (target / "query.png").write_bytes(query)
    (target / "answers.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    record(Path(__file__).with_name(sys.argv[1]))
