"""The workbench, which is plain files in `web`, and its demos' files."""

from pathlib import Path

from fastapi import APIRouter, Response

from texcore_service import demo
from texcore_service.api.openapi import PNG
from texcore_service.errors import RefusedError

WEB = Path(__file__).parents[1] / "web"
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".png": PNG,
    ".zip": "application/zip",
}
FILES = demo.FILES | {
    path.relative_to(WEB).as_posix(): path.read_bytes for path in WEB.rglob("*") if path.suffix in MEDIA_TYPES
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def workbench() -> Response:
    return static_file("index.html")


@router.get("/static/{name:path}")
def static_file(name: str) -> Response:
    """Never cached, so that a browser cannot mix the modules of two releases."""
    if name not in FILES:
        raise RefusedError(404, "not_found", "The workbench has no such file.")
    return Response(FILES[name](), headers={"Cache-Control": "no-cache"}, media_type=MEDIA_TYPES[Path(name).suffix])
