"""The workbench and the API reference, which are plain files in `web`."""

from pathlib import Path

from fastapi import APIRouter, Response

from texcore_service import demo
from texcore_service.api.openapi import PNG
from texcore_service.errors import RefusedError

MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
FILES = {path.name: path for path in (Path(__file__).parents[1] / "web").iterdir() if path.suffix in MEDIA_TYPES}

router = APIRouter(include_in_schema=False)


@router.get("/")
def workbench() -> Response:
    return static_file("index.html")


@router.get("/docs")
def api_reference() -> Response:
    return static_file("docs.html")


@router.get("/static/demo.png")
def demo_picture() -> Response:
    return Response(demo.query_png(), media_type=PNG)


@router.get("/static/{name}")
def static_file(name: str) -> Response:
    """Never cached, so that a browser cannot mix the modules of two releases."""
    if name not in FILES:
        raise RefusedError(404, "not_found", "The workbench has no such file.")
    path = FILES[name]
    return Response(path.read_bytes(), headers={"Cache-Control": "no-cache"}, media_type=MEDIA_TYPES[path.suffix])
