import json
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from tests.support.api import QUICK_FTCM, ok, texture_files, unseen
from tests.support.processes import Service
from texcore.methods.registry import METHODS
from texcore_service.api.job_results import typed_job
from texcore_service.replies import JobKind

TYPING = {"type", "$ref", "anyOf", "oneOf", "enum"}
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


@pytest.fixture(scope="module")
def document(embedded):
    return ok(embedded.api.get("/openapi.json"))


def test_every_method_and_both_body_forms_are_in_the_document(document):
    assert document["components"]["schemas"]["NewModel"]["properties"]["method"]["anyOf"][0]["enum"] == list(METHODS)
    forms = document["paths"]["/classify-region"]["post"]["requestBody"]["content"]
    assert forms.keys() == {"application/json", "multipart/form-data"}


def test_a_forms_lists_are_json_text_and_not_repeated_fields(document):
    fields = document["components"]["schemas"]["OneRegionForm"]["properties"]
    assert (fields["bands"]["type"], fields["bands"]["contentSchema"]["anyOf"][0]["type"]) == ("string", "array")
    assert [choice["type"] for choice in fields["region"]["anyOf"]] == ["object", "string"]


def test_every_reply_every_field_and_every_kind_of_job_has_a_type(document):
    schemas, operations = document["components"]["schemas"], [o for p in document["paths"].values() for o in p.values()]
    replies = {
        f"{operation['operationId']} {status} {media_type}": content["schema"]
        for operation in operations
        for status, reply in operation["responses"].items()
        for media_type, content in reply.get("content", {}).items()
    }
    fields = {f"{name}.{key}": own for name, s in schemas.items() for key, own in s.get("properties", {}).items()}
    assert [name for name, schema in (replies | fields).items() if not schema.keys() & TYPING] == []
    assert schemas["Job"]["discriminator"]["mapping"].keys() == set(get_args(JobKind))
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document))) <= schemas.keys()


def test_jobs_results_are_what_the_document_says_and_no_more(embedded):
    api = embedded.api
    database = api.database(dict(list(texture_files().items())[:2]))
    model = api.train(database)["name"]
    quick = {
        "cross-validation": {"regions": 10},
        "irregular-regions": {"experiments": [2, 5]},
        "mosaics": {"mosaics": 1},
    }
    for protocol, params in quick.items():
        asked = {
            "protocol": protocol,
            "params": params,
            "methods": [QUICK_FTCM if protocol == "mosaics" else "sumdiff"],
        }
        api.result(api.post("/comparisons", json={"database": database, **asked}))
    api.result(api.post("/evaluations", json={"model": model, "database": database}))
    api.result(api.post("/audits", json={"model": model}))
    api.result(api.form("/segment", model=model, image=unseen("dots"), background=True))
    jobs = [ok(api.get(f"/jobs/{job['id']}")) for job in ok(api.get("/jobs", params={"limit": 20}))["items"]]
    assert {job["kind"] for job in jobs} >= {"archive", "training", "comparison", "evaluation", "audit", "segmentation"}
    typed = typed_job()
    for job in jobs:
        typed.validate_python(job, extra="forbid")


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
