"""The API reference: Swagger UI, from the files of an installed package, so that it needs no network."""

from importlib.resources import files
from typing import Literal

from fastapi import APIRouter, Response

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>API · texcore</title>
<link rel="icon" href="/static/icon.svg">
<link rel="stylesheet" href="/static/reference/swagger-ui.css">
<script defer src="/static/reference/swagger-ui-bundle.js"></script>
<script defer src="/static/reference/start.js"></script>
<main id="reference"><noscript>This page needs JavaScript. It shows /openapi.json.</noscript></main>
</html>
"""
START = 'SwaggerUIBundle({url: "/openapi.json", dom_id: "#reference", deepLinking: true, validatorUrl: null});'
"""In a file of its own, since the content security policy allows no inline script."""

router = APIRouter(include_in_schema=False)


@router.get("/docs")
def api_reference() -> Response:
    return Response(PAGE, media_type="text/html")


@router.get("/static/reference/{name}")
def reference_file(name: Literal["start.js", "swagger-ui-bundle.js", "swagger-ui.css"]) -> Response:
    content = START if name == "start.js" else files("fastapi_swagger.resources").joinpath(name).read_bytes()
    return Response(content, media_type="text/css" if name.endswith(".css") else "text/javascript")
