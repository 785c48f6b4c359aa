import io
import json
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
import shapely

from tests.support.api import QUICK_FTCM, png, texture_files, textures, unique, unseen, zipped
from texcore.images import open_image
from texcore.region import Box
from texcore_service.client import JobError, ServiceError, calls

SQUARE = [[8, 8], [56, 8], [56, 56], [8, 56]]


@pytest.fixture
def database(client):
    return client.create_database(unique("db")).name


def test_importing_the_client_loads_nothing_heavy():
    code = "import sys, texcore_service.client; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "numba", "scipy", "fastapi", "sqlalchemy", "PIL"} & set(loaded)


def test_every_form_of_an_image_gives_one_answer(client, model, tmp_path):
    pixels, path = textures(64, 1)["brick"], tmp_path / 'a "picture" é.png'
    path.write_bytes(png(pixels))
    forms = (path, str(path), path.read_bytes(), io.BytesIO(png(pixels)), pixels, np.asfortranarray(pixels))
    first, *others = (client.classify(model, image) for image in forms)
    assert first.label == "brick"
    assert all(other == first for other in others)


def test_every_form_of_a_region_gives_one_answer(client, model, tmp_path):
    image, path, mask = unseen("denim"), tmp_path / "square.json", np.zeros((64, 64), bool)
    path.write_text(json.dumps(SQUARE))
    mask[8:56, 8:56] = True
    expected = client.classify(model, image, mask=mask)
    assert expected.region.bbox == (8, 8, 48, 48)
    forms = (SQUARE, np.array(SQUARE), json.dumps(SQUARE), path, str(path), shapely.Polygon(SQUARE))
    assert all(client.classify(model, image, region) == expected for region in forms)


@pytest.mark.parametrize("bands", [(), (1,), (3,)])
@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i2", "u4", "f2", "f4", "f8"])
def test_arrays_arrive_exactly(client, database, dtype, bands):
    values = np.random.default_rng(0).random((20, 3, *bands))
    pixels = (values if dtype[0] == "f" else values * np.iinfo(dtype).max).astype(dtype)
    stored = client.image_file(database, client.add_image(database, pixels).id)
    samples, _ = open_image(stored).samples(Box(0, 0, 3, 20))
    assert samples.dtype == pixels.dtype.newbyteorder("=")
    assert np.array_equal(samples, np.atleast_3d(pixels))


def test_the_last_of_two_or_four_bands_is_alpha_unless_it_holds_data(client, database):
    data = np.random.default_rng(0).integers(0, 256, (10, 12, 6), np.uint8)
    assert [len(client.image_info(data[..., :bands]).channels) for bands in (2, 3, 4, 6)] == [2, 3, 4, 6]
    data[..., [1, 3]] = 255
    data[:4, :, [1, 3]] = 0
    assert [client.add_image(database, data[..., :bands]).region.pixels for bands in (2, 3, 4, 6)] == [72, 120, 72, 120]
    assert PIL.Image.open(io.BytesIO(client.preview(data, bands=[5], bbox=[0, 0, 9, 8]))).size == (9, 8)


def test_what_is_not_an_image_is_refused_before_sending(client, model):
    with pytest.raises(ValueError, match="height, width"):
        client.classify(model, np.zeros(9))
    with pytest.raises(TypeError, match="NumPy array"):
        client.classify(model, [[1, 2]])
    with pytest.raises(ValueError, match="mask="):
        client.classify(model, unseen("brick"), np.ones((64, 64), bool))


def test_a_refusal_is_raised_with_its_code_and_detail(client):
    with pytest.raises(ServiceError) as caught:
        client.classify("absent", unseen("brick"))
    assert (caught.value.status, caught.value.code) == (404, "model_not_found")
    assert "absent" in caught.value.detail


@pytest.mark.parametrize("id", ["..", "a/../b", "a b/c#1?d=%2F", "/é//", "."])
def test_any_id_names_only_its_own_image(client, database, id):
    client.add_image(database, unseen("dots"), id="b")
    client.add_image(database, unseen("dots"), id=id, metadata={"n": np.int64(3)})
    assert client.image(database, id).metadata == {"n": 3}
    client.delete_image(database, id)
    assert [image.id for image in client.images(database)] == ["b"]


def test_a_name_cannot_reach_another_route(client, database):
    client.add_image(database, unseen("dots"), id="b")
    with pytest.raises(ServiceError, match="slash"):
        client.delete_database(f"{database}/images/b")
    assert client.database(database).image_count == 1


def test_lists_run_through_every_page(client, database, monkeypatch):
    monkeypatch.setattr(calls, "PAGE_SIZE", 2)
    ids = [client.add_image(database, unseen("dots", 16), "dots").id for _ in range(5)]
    assert [image.id for image in client.images(database, "dots")] == ids
    assert database in {entry.name for entry in client.databases()}


def test_training_reports_progress_and_the_model_can_be_moved(client, trained, tmp_path):
    seen, name, file = [], unique("model"), tmp_path / "model.safetensors"
    version = client.train(trained["database"], name, **QUICK_FTCM, progress=seen.append)
    assert version == client.model(name)
    assert seen[0].progress < seen[-1].progress == 1
    client.export_model(name, file)
    copy = client.import_model(name, file, trained["database"])
    assert [entry.version for entry in client.models(name)] == [2, 1]
    assert {vector.id for vector in client.vectors(copy.model)} == set(texture_files())
    client.delete_model(name)
    assert not list(client.models(name))


def test_a_job_that_fails_or_is_cancelled_raises(client, database, trained):
    with pytest.raises(JobError) as caught:
        client.wait(client.start_archive(database, zipped({"a.png": b"no"})))
    assert (caught.value.code, caught.value.job.state) == ("empty_archive", "failed")
    job = client.start_training(trained["database"], unique("model"), "ftcm")
    client.cancel(job.id)
    with pytest.raises(JobError, match="cancelled"):
        client.wait(job.id)


def test_segmenting_by_a_job_gives_what_a_direct_answer_does(client, model):
    image, seen = unseen("tartan"), []
    assert client.segment(model, image, background=True, progress=seen.append) == client.segment(model, image)
    assert seen[-1].kind == "segmentation"
    labels = client.segment(model, image, format="png", background=True)
    assert labels == client.segment(model, image, format="png")
    assert PIL.Image.open(io.BytesIO(labels)).size == (64, 64)


def test_many_regions_annotations_and_vectors(client, model, database):
    image = unseen("brick")
    found = client.classify_regions(model, image, [SQUARE, {"bbox": [0, 0, 1, 1]}], top_k=1)
    assert [outcome.status for outcome in found.results] == [200, 422]
    assert client.describe(model, image, SQUARE).region == found.results[0].answer.region
    labels = np.repeat(np.array([1, 2], np.uint8), 32)[None].repeat(64, 0)
    added = client.add_annotated_image(database, image, labels, class_names=["background", "left", "right"])
    assert [(item.label, item.region.pixels) for item in added.items] == [("left", 2048), ("right", 2048)]
