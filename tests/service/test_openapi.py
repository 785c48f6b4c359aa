import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import ok, texture_files
from tests.support.processes import Service
from texcore.methods.registry import METHODS

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Most requests name things that exist, so that they get past the 404s. Nothing is deleted or waits long.
CONFIG = """
[dictionaries]
databases = { values = ["demo"] }
models = { values = ["demo", "demo@1"] }
ids = { values = ["dots/1.png", "JOB"] }

[parameters]
"path.name" = { dictionary = "databases", probability = 0.8 }
"path.model" = { dictionary = "models", probability = 0.8 }
"path.id" = { dictionary = "ids", probability = 0.8 }
"body.model" = { dictionary = "models", probability = 0.8 }
"body.image_id" = { dictionary = "ids", probability = 0.8 }

[[operations]]
include-method = "DELETE"
parameters = { "path.name" = "absent", "path.model" = "absent" }

[[operations]]
include-operation-id = "get_job"
parameters = { "query.wait" = 0.01 }
"""


def test_every_method_and_both_body_forms_are_in_the_document(embedded):
    paths = ok(embedded.api.get("/openapi.json"))["paths"]
    training = paths["/models"]["post"]["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert training["method"]["anyOf"][0]["enum"] == list(METHODS)
    assert paths["/classify-region"]["post"]["requestBody"]["content"].keys() == {
        "application/json",
        "multipart/form-data",
    }


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_undocumented_reply(tmp_path):
    with Service(tmp_path) as service:
        api = service.api
        ok(api.post("/databases", json={"name": "demo"}))
        for id, data in texture_files(64).items():
            ok(api.form("/databases/demo/images", image=data, id=id, label=id.split("/")[0]))
        api.train("demo", "demo")
        job = api.ended(ok(api.form("/segment", model="demo", image_id="dots/1.png", background=True)))
        (tmp_path / "schemathesis.toml").write_text(CONFIG.replace("JOB", job["id"]))
        options = ["--checks", CHECKS, "--seed", "1", "--max-examples", "8", "--suppress-health-check", "all"]
        options += ["--phases", "examples,coverage,fuzzing", "--generation-database", "none", "--no-color"]
        command = [Path(sys.executable).with_name("st"), "run", f"{service.url}/openapi.json", *options]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert run.returncode == 0, run.stdout + run.stderr
