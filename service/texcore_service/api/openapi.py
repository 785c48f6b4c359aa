"""The parts of the OpenAPI document that FastAPI cannot infer."""

import json
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import Response
from pydantic import WithJsonSchema

from texcore.params import Params
from texcore_service.api.access import OPEN_PATHS
from texcore_service.api.fields import FORM, JSON, Body, json_fields
from texcore_service.api.problems import MEDIA_TYPE

PNG = "image/png"
PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}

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
    return WithJsonSchema(
        {"type": "object", "anyOf": [params.model_json_schema() for params in dict.fromkeys(choices)]}
    )


def complete(document: dict[str, Any]) -> dict[str, Any]:
    """Add the key, the problem replies, and the schemas that request bodies refer to."""
    components = document["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"key": []}, {}]
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = {"description": "Refused: `detail` says why.", "content": PROBLEM}
            operation["responses"]["503"] = {"description": "Busy, or a store is down: retry.", "content": PROBLEM}
            for form in operation.get("requestBody", {}).get("content", {}).values():
                components["schemas"].update(form["schema"].pop("$defs", {}))
    return document


def documented(model: type[Body], *media_types: str) -> dict[str, Any]:
    """The `openapi_extra` of a route that uses `with_body`."""
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    as_base64 = json.loads(json.dumps(schema).replace('"format": "binary"', '"contentEncoding": "base64"'))
    encoding = {name: {"contentType": JSON} for name in json_fields(model)}
    forms = {JSON: {"schema": as_base64}, FORM: {"schema": schema, "encoding": encoding}}
    return {"requestBody": {"required": True, "content": {kind: forms[kind] for kind in media_types or (JSON,)}}}
