"""`segment`."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from texcore_service.cli import options, runs
from texcore_service.cli.options import Commands, command
from texcore_service.cli.outputs import format_of, show_or_save
from texcore_service.cli.waiting import following

if TYPE_CHECKING:
    from texcore_service.client import Client


FORMATS = ("overlay", "png", "confidence", "geojson", "coco", "json")
FORMAT_OF_ENDING = {".png": "overlay", ".geojson": "geojson", ".json": "json"}


def add_commands(commands: Commands) -> None:
    parser = command(commands, segment, "label every pixel of an image or a folder", runs.DESCRIPTION)
    options.add_model(parser)
    runs.add_options(parser, "; or one image's .png (overlay), .geojson or .json", formats=FORMATS)
    options.add_params(parser, "of the segmenter, such as sigma=8")


def segment(client: Client, arguments: Namespace) -> None:
    from texcore_service.cli.results import areas

    fields: dict[str, Any] = {"params": dict(arguments.param) or None}
    if runs.is_run(arguments):
        runs.run(client, arguments, "segment", arguments.model, **fields)
        return
    format = format_of(arguments, FORMAT_OF_ENDING)
    fields |= options.given(arguments, *options.IMAGE_FIELDS)
    with following(client, cancel=True) as progress:
        found = client.segment(arguments.model, arguments.image, format=format, progress=progress, **fields)
    show_or_save(arguments, found, format, areas)
