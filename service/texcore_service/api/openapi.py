"""The parts of the OpenAPI document that FastAPI cannot infer."""

import json
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import Response
from pydantic import WithJsonSchema

from texcore.params import Params
from texcore_service.api.access import OPEN_PATHS
from texcore_service.api.fields import FORM, JSON, Body, json_fields
from texcore_service.api.job_results import typed_job
from texcore_service.api.problems import MEDIA_TYPE

PNG = "image/png"
REF = "#/components/schemas/{model}"
BINARY = {"type": "string", "format": "binary"}
PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": REF.format(model="Problem")}}}

_SCALAR = {"anyOf": [{"type": kind} for kind in ("string", "number", "boolean", "null")]}
_VALUES = [*_SCALAR["anyOf"], {"type": "array", "items": _SCALAR}]
_BOUNDS = {name: {"anyOf": [{"type": "number"}, {"type": "string"}]} for name in ("gte", "gt", "lte", "lt")}
_OPERATORS = {"type": "object", "properties": {"in": _VALUES[-1], "ne": {"anyOf": _VALUES}, **_BOUNDS}}
FilterJson = Annotated[
    dict[str, Any], WithJsonSchema({"type": "object", "additionalProperties": {"anyOf": [*_VALUES, _OPERATORS]}})
]
"""Checked by `Filter.parse`."""


def file_reply(media_type: str) -> dict[str, Any]:
    """The route options of a reply that is not JSON."""
    return {"response_class": Response, "responses": {200: {"content": {media_type: {}}}}}


def one_of_params(choices: Iterable[type[Params]]) -> WithJsonSchema:
    """For a `params` field, which the core checks once it knows the method or protocol."""
    return WithJsonSchema({"anyOf": [params.model_json_schema(ref_template=REF) for params in dict.fromkeys(choices)]})


def complete(document: dict[str, Any]) -> dict[str, Any]:
    """Add the key, the problem replies and the jobs' results, and give every schema of a request body a name."""
    components, schemas = document["components"], document["components"]["schemas"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    job = typed_job().json_schema(ref_template=REF)
    schemas |= job.pop("$defs") | schemas | {"Job": job}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"key": []}, {}]
            operation["responses"].pop("422", None)
            for response in operation["responses"].values():
                for media_type, content in response.get("content", {}).items():
                    content.setdefault("schema", {"type": "object"} if media_type.endswith("+json") else BINARY)
            operation["responses"]["4XX"] = {"description": "Refused: `detail` says why.", "content": PROBLEM}
            operation["responses"]["503"] = {"description": "Busy, or a store is down: retry.", "content": PROBLEM}
            operation["responses"]["5XX"] = {"description": "Damaged data, a full disk or a fault.", "content": PROBLEM}
            for form in operation.get("requestBody", {}).get("content", {}).values():
                form["schema"] = _named(form["schema"], schemas)
    for schema in schemas.values():
        for field in schema.get("properties", {}).values():
            field.pop("title", None)  # generators would name a class after each, and the names would clash
    return document


def _named(schema: Any, schemas: dict[str, Any]) -> Any:
    """With each model's schema moved to `schemas`, and a reference in its place."""
    if isinstance(schema, list):
        return [_named(item, schemas) for item in schema]
    if not isinstance(schema, dict):
        return schema
    inner = {name: _named(value, schemas) for name, value in schema.items()}
    inner.pop("$defs", None)
    if not isinstance(title := inner.get("title"), str) or "properties" not in inner:
        return inner
    schemas[title] = inner
    return {"$ref": REF.format(model=title)}


def _as_one_part(field: dict[str, Any]) -> dict[str, Any]:
    """A form's JSON field. OpenAPI sends an object as JSON, but a list as repeated fields, so that becomes text."""
    notes = {"description": f"{field.get('description', '')} As JSON.".strip()}
    choices = [choice for choice in _choices(field) if choice.get("type") != "null"]
    objects = [choice for choice in choices if choice.get("type") == "object" or "$ref" in choice]
    if objects == choices:
        return field
    text = {"type": "string", "contentMediaType": JSON, "contentSchema": field}
    return notes | ({"anyOf": [*objects, text]} if objects else text)


def _choices(schema: dict[str, Any]) -> list[dict[str, Any]]:
    return [leaf for choice in schema["anyOf"] for leaf in _choices(choice)] if "anyOf" in schema else [schema]


def documented(model: type[Body], *media_types: str) -> dict[str, Any]:
    """The `openapi_extra` of a route that uses `with_body`."""
    schema = model.model_json_schema(ref_template=REF)
    as_base64 = json.loads(json.dumps(schema).replace('"format": "binary"', '"contentEncoding": "base64"'))
    encoding = {name: {"contentType": JSON} for name in json_fields(model)}
    fields = {name: _as_one_part(own) if name in encoding else own for name, own in schema["properties"].items()}
    as_form = schema | {"title": f"{schema['title']}Form", "properties": fields}
    forms = {JSON: {"schema": as_base64}, FORM: {"schema": as_form, "encoding": encoding}}
    return {"requestBody": {"required": True, "content": {kind: forms[kind] for kind in media_types or (JSON,)}}}
