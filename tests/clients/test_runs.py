import csv
import json
import shutil

import numpy as np
import PIL.Image
import pytest

from tests.support.api import png, textures, unique, unseen
from texcore_service.client import ServiceError, runs
from texcore_service.client.tables import Table

LABELS = ("basket", "brick", "denim")
FILES = {f"{label}/{seed}.png": unseen(label, seed=seed) for label in LABELS for seed in (1, 2)}


def rows_of(table):
    with table.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file) if table.suffix == ".csv" else map(json.loads, file))


def counts(summary):
    return summary.answered, summary.kept, len(summary.failed)


@pytest.fixture(params=["rows.csv", "rows.jsonl"])
def table(request, tmp_path):
    return tmp_path / request.param


def test_a_bad_file_costs_only_its_own_row(client, model, folder_of, table):
    bad = {"basket/0.png": b"", "brick/cut.png": unseen("brick")[:300], "denim/tiny.png": png(np.zeros((1, 1), "u1"))}
    folder, shares = folder_of(FILES | bad | {"notes.txt": b""}), []
    (folder / "denim/gone.png").symlink_to("nothing")
    summary = client.run("classify", model, folder, output=table, progress=shares.append)
    rows = {row["image"]: row for row in rows_of(table)}
    assert list(rows) == sorted([*FILES, *bad, "denim/gone.png"])
    assert {name for name, row in rows.items() if row["error"]} == {*bad, "denim/gone.png"}
    assert all(rows[name]["label"] == rows[name]["given_label"] == name.partition("/")[0] for name in FILES)
    assert (counts(summary), [file.name for file in summary.skipped]) == ((6, 0, 4), ["photos/notes.txt"])
    assert shares == sorted(shares) and shares[-1] == 1


def test_an_interrupted_run_resumes_to_the_same_table(client, model, folder_of, table, monkeypatch):
    monkeypatch.setattr(runs, "MAX_BATCH_IMAGES", 2)
    folder, whole = folder_of(FILES | {"basket/0.png": b"no"}), table.with_stem("whole")
    client.run("describe", model, folder, output=whole)

    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.run("describe", model, folder, output=table, progress=interrupt)
    assert rows_of(table) == rows_of(whole)[:4]
    assert counts(client.run("describe", model, folder, output=table)) == (3, 3, 1)
    assert table.read_bytes() == whole.read_bytes()
    table.write_bytes(whole.read_bytes()[:-40])
    assert client.run("describe", model, folder, output=table).kept >= 4
    assert table.read_bytes() == whole.read_bytes()


def test_a_row_is_kept_only_for_the_same_file_model_and_fields(client, trained, folder_of, table, tmp_path):
    folder, name = folder_of(FILES), unique("model")
    client.export_model(trained["name"], tmp_path / "model")
    client.import_model(name, tmp_path / "model")
    client.run("classify", name, folder, output=table)
    (folder / "brick/1.png").write_bytes(unseen("dots"))
    (folder / "basket/2.png").unlink()
    assert counts(client.run("classify", name, folder, output=table)) == (1, 4, 0)
    assert [row["label"] for row in rows_of(table)] == ["basket", "dots", "brick", "denim", "denim"]
    assert counts(client.run("classify", name, folder, output=table, region={"bbox": [0, 0, 48, 48]})) == (5, 0, 0)
    client.import_model(name, tmp_path / "model")
    assert counts(client.run("classify", name, folder, output=table, region={"bbox": [0, 0, 48, 48]})) == (5, 0, 0)


def test_a_folder_its_archive_and_its_database_give_the_same_vectors(client, model, folder_of, tmp_path):
    mask = np.zeros((64, 64), np.uint8)
    mask[:40] = 255
    folder, database = folder_of(FILES | {"brick/1.mask.png": png(mask)}), unique("db")
    archive = shutil.make_archive(tmp_path / "archive", "gztar", folder)
    client.add(database, folder)
    found = []
    for source in ({"folder": folder}, {"folder": archive}, {"database": database}):
        client.run("describe", model, output=(table := tmp_path / "rows.jsonl"), **source)
        found.append({row["image"]: (row["given_label"], row["vector"]) for row in rows_of(table)})
    assert found[0] == found[1] == found[2]
    assert found[0]["brick/1.png"][1] == client.describe(model, FILES["brick/1.png"], mask=mask).vector


def test_names_stay_text_in_a_spreadsheet_and_numbers_stay_numbers(tmp_path):
    path, names = tmp_path / "rows.csv", ["=1+1", "@SUM(A1)", '-2,"x"\n+3', "é"]
    table = Table(path, "run", lambda record: [{record["image"]: -1.5}])
    for number, name in enumerate(names):
        table.add({"image": name, "given_label": name, "error": None, "fingerprint": f"run-{number}"})
    guarded = [f"'{name}" for name in names[:3]] + names[3:]
    assert [(row["image"], row["given_label"]) for row in rows_of(path)] == list(zip(guarded, guarded, strict=True))
    assert [row[name] for row, name in zip(rows_of(path), guarded, strict=True)] == ["-1.5"] * 4
    assert all(Table(path, "run", list).has_answer(f"run-{number}") for number in range(4))


def test_a_file_that_no_run_wrote_is_left_alone(client, model, folder_of, table):
    table.write_text(text := '{"image": "a.png"}\n' if table.suffix == ".jsonl" else "image,label\na.png,oak\n")
    with pytest.raises(ServiceError, match="choose another name"):
        client.run("classify", model, folder_of(FILES), output=table)
    assert table.read_text() == text


def test_a_request_that_no_image_could_pass_stops_the_run_and_spares_the_table(client, model, folder_of, table):
    folder = folder_of(FILES)
    client.run("classify", model, folder, output=table)
    before = table.read_bytes()
    with pytest.raises(ServiceError, match="top_k"):
        client.run("classify", model, folder, output=table, top_k=0)
    assert table.read_bytes() == before


def test_segmenting_saves_a_file_per_image_and_does_not_read_them_back(client, model, folder_of, tmp_path):
    folder, table = folder_of({"a.png": unseen("brick"), "a.tif": unseen("denim")}), tmp_path / "rows.csv"
    options = {"output": table, "save": folder / "labels"}
    client.run("segment", model, folder, **options)
    assert [row["pixels_brick"] for row in rows_of(table)] == ["4096", "0"]
    assert PIL.Image.open(folder / "labels/a.png.png").getpixel((30, 30)) == 2
    (folder / "labels/a.tif.png").unlink()
    assert counts(client.run("segment", model, folder, **options)) == (1, 1, 0)
    assert len(rows_of(table)) == len(list((folder / "labels").iterdir())) == 2


def test_no_id_saves_outside_the_folder(client, model, tmp_path):
    database, save = client.create_database(unique("db")).name, tmp_path / "deep/saved"
    for id in ("../a", f"{tmp_path}/b", "c", "./c"):
        client.add_image(database, unseen("dots", 32), id=id)
    client.run("segment", model, database=database, output=tmp_path / "rows.csv", save=save, format="geojson")
    assert len(list(save.rglob("*.geojson"))) == len(list(tmp_path.rglob("*.geojson"))) == 4


def test_objects_get_a_row_each(command, model, folder_of, tmp_path):
    halves = np.hstack([textures(64, 1)[label] for label in ("brick", "denim")])
    folder = folder_of({"one.png": unseen("dots"), "two.png": png(halves)})
    command("segment", model, folder, "--format", "objects", "-o", "all.csv", "--pixel-size", "1mm")
    command("segment", model, folder / "two.png", "-o", "two.csv", "--pixel-size", "1mm")
    (one, *two), alone = rows_of(tmp_path / "all.csv"), rows_of(tmp_path / "two.csv")
    assert (one["label"], float(one["area_m2"])) == ("dots", 0.004096)
    assert {"brick", "denim"} <= {row["label"] for row in two}
    assert [{name: row[name] for name in alone[0]} for row in two] == alone
    assert (
        command("segment", model, folder, "--format", "objects", "-o", "all.csv", "--pixel-size", "1mm", "--json")[
            "kept"
        ]
        == 2
    )


def test_features_get_a_row_per_image_or_per_annotated_region(client, command, folder_of, tmp_path):
    folder, halves = folder_of(FILES), np.repeat(np.array([1, 2], np.uint8), 32)[None].repeat(64, 0)
    command("features", folder, "--kinds", "haralick", "-o", "all.csv")
    alone = client.features(FILES["denim/2.png"], kinds=["haralick"])
    assert [float(rows_of(tmp_path / "all.csv")[-1][name]) for name in alone.columns] == alone.rows[0].values
    (tmp_path / "halves.png").write_bytes(png(halves))
    command(
        "features",
        folder / "brick/1.png",
        "--annotations",
        "halves.png",
        "--class-names",
        "background,a,=b",
        "-o",
        "two.csv",
    )
    assert [(row["region_label"], row["pixels"]) for row in rows_of(tmp_path / "two.csv")] == [
        ("a", "2048"),
        ("'=b", "2048"),
    ]
