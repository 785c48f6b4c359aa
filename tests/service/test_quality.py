import json

import numpy as np

from tests.support.api import ok, png, refused, texture_files, textures, unseen

LABELS = sorted(textures(64, 0))


def test_an_evaluation_scores_a_test_set_and_names_mistakes_and_training_images(api, model):
    files = {f"{label}/new.png": unseen(label) for label in LABELS}
    files |= {"brick/wrong.png": unseen("dots", 64, 2), "dots/old.png": texture_files()["dots/1.png"]}
    database = api.database(files)
    result = api.result(api.post("/evaluations", json={"model": model, "database": database}))
    assert result["accuracy"] == round(100 * (len(files) - 1) / len(files), 2)
    assert result["accuracy_interval"][0] < result["unseen_accuracy"] < result["accuracy"]
    assert (result["trained_on"], result["segmentation"]) == (["dots/old.png"], None)
    (mistake,) = result["mistakes"]
    assert (mistake["id"], mistake["label"], mistake["predicted"]) == ("brick/wrong.png", "brick", "dots")
    assert api.get(mistake["thumbnail"]).headers["content-type"] == "image/png"
    refused(api.post("/evaluations", json={"model": model, "database": api.database()}), 422, "no_references")


def test_an_evaluation_gives_iou_where_there_are_masks(api, model):
    database, halves = api.database(), {"brick": [[0, 0], [96, 96]], "dots": [[96, 0], [192, 96]]}
    shapes = [{"label": label, "shape_type": "rectangle", "points": box} for label, box in halves.items()]
    image = png(np.hstack([textures(96, 1)[label] for label in halves]))
    ok(
        api.form(
            f"/databases/{database}/annotated-images", image=image, annotations=json.dumps({"shapes": shapes}).encode()
        )
    )
    scores = api.result(api.post("/evaluations", json={"model": model, "database": database}))["segmentation"]
    assert [(row["label"], row["pixels"]) for row in scores["classes"]] == [("brick", 96 * 96), ("dots", 96 * 96)]
    assert 70 < scores["mean_iou"] <= scores["pixel_accuracy"]


def test_an_audit_finds_the_wrong_label_and_the_copy(api):
    files = {f"{label}/{n}.png": unseen(label, 64, n) for label in LABELS[:3] for n in range(5)}
    files |= {f"{LABELS[0]}/wrong.png": unseen(LABELS[1], 64, 7), f"{LABELS[2]}/copy.png": files[f"{LABELS[2]}/0.png"]}
    model = api.train(api.database(files), method="sumdiff")["name"]
    result = api.result(api.post("/audits", json={"model": model}))
    assert [(s["id"], s["suggested"]) for s in result["suspect_labels"]] == [(f"{LABELS[0]}/wrong.png", LABELS[1])]
    assert result["duplicates"] == result["exact_duplicates"] == [[f"{LABELS[2]}/0.png", f"{LABELS[2]}/copy.png"]]
    elsewhere = api.result(api.post("/audits", json={"model": model, "database": api.database(files)}))
    assert elsewhere["suspect_labels"][0]["score"] == result["suspect_labels"][0]["score"]
