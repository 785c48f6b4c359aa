"""`segment`: with a model, from strokes, or both."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from texcore_service.cli import options, runs
from texcore_service.cli.options import Commands, command
from texcore_service.cli.outputs import format_of, show_or_save
from texcore_service.cli.waiting import following

if TYPE_CHECKING:
    from texcore_service.client import Client

FORMATS = ("overlay", "png", "tiff", "confidence", "geojson", "coco", "objects", "geotiff", "map-geojson", "json")
FORMAT_OF_ENDING = {
    ".png": "overlay",
    ".geojson": "geojson",
    ".csv": "objects",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".json": "json",
}


def add_commands(commands: Commands) -> None:
    more = f"{runs.DESCRIPTION} With --format objects and no --save, it has a row per object."
    parser = command(commands, segment, "label every pixel of an image or a folder", more)
    parser.add_argument("model", metavar="MODEL", nargs="?", help="name or name@3; optional with --annotations")
    output = "; or one image's .png (overlay), .geojson, .csv (objects), .tif (labels) or .json"
    runs.add_options(parser, output, formats=FORMATS)
    options.add_annotations(parser, "strokes on this image to learn from")
    parser.add_argument("--method", help="with --annotations: default, or patchnet, which downloads nothing")
    options.add_params(parser, "of the segmenter, such as smoothness=2")


def segment(client: Client, arguments: Namespace) -> None:
    from texcore_service.cli.results import areas

    if arguments.annotations and arguments.model and not arguments.image:
        arguments.model, arguments.image = None, Path(arguments.model)
    if not (arguments.model or arguments.annotations):
        arguments.usage_error("give a MODEL or --annotations")
    fields: dict[str, Any] = options.given(arguments, "annotations", "class_names", "method")
    fields["params"] = dict(arguments.param) or None
    if runs.is_run(arguments):
        _segment_many(client, arguments, fields)
        return
    format = format_of(arguments, FORMAT_OF_ENDING)
    fields |= options.given(arguments, *options.IMAGE_FIELDS)
    with following(client, cancel=True) as progress:
        found = client.segment(arguments.model, arguments.image, format=format, progress=progress, **fields)
    show_or_save(arguments, found, format, areas)


def _segment_many(client: Client, arguments: Namespace, fields: dict[str, Any]) -> None:
    if arguments.annotations:
        arguments.usage_error("--annotations are one image's. To segment others, `add` them with it and `train`")
    by_object = arguments.format == "objects" and not arguments.save
    if by_object:
        arguments.format = None
    runs.run(client, arguments, "objects" if by_object else "segment", arguments.model, **fields)
