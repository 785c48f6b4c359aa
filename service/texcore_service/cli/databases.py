"""`add` and `info`: putting images into a database, and seeing how a file is read."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from texcore_service.cli import options
from texcore_service.cli.options import Commands, command
from texcore_service.cli.outputs import show
from texcore_service.cli.terminal import (
    MAX_LISTED,
    counted,
    progress_bar,
    say,
    section,
    warn_of_files,
)

if TYPE_CHECKING:
    from texcore_service.client import Client
    from texcore_service.client.adding import Added
    from texcore_service.replies.images import ImageInfo


def add_commands(commands: Commands) -> None:
    parser = command(commands, add, "add images to a database", "Run it again to send only what is missing or changed.")
    parser.add_argument("database", metavar="DATABASE", help="created if need be")
    parser.add_argument(
        "path", metavar="FOLDER", type=Path, help="holds a folder for each class; or a zip or tar of that; or one image"
    )
    parser.add_argument("--label", help="the class of one image, or of all the images in a folder")

    parser = command(commands, info, "show an image's size, channels, levels and georeference")
    parser.add_argument("image", metavar="IMAGE", type=Path)
    options.add_layer_fields(parser)


def info(client: Client, arguments: Namespace) -> None:
    show(arguments, client.image_info(arguments.image, **options.given(arguments, *options.LAYER_FIELDS)), _info)


def _info(found: ImageInfo) -> None:
    say(f"{found.width} x {found.height}, {found.media_type}, {counted(found.page_count, 'page')}")
    say(f"Channels: {', '.join(found.channels)}")
    if len(found.levels) > 1:
        say(f"Levels: {', '.join(f'{width} x {height}' for width, height in found.levels)}")
    if found.pixel_size:
        say(f"Pixel size: {found.pixel_size:g} m")
    if found.crs:
        say(f"Coordinate system: {found.crs}")


def add(client: Client, arguments: Namespace) -> None:
    with progress_bar() as draw:
        added = client.add(arguments.database, arguments.path, arguments.label, progress=partial(draw, "adding"))
    show(arguments, added, _added)


def _added(outcome: Added) -> None:
    warn_of_files("Skipped", outcome.skipped)
    replacing = f" (replacing {outcome.replaced:,})" if outcome.replaced else ""
    database = outcome.database
    say(f"Added {outcome.imported:,}{replacing}, unchanged {outcome.unchanged:,}, skipped {len(outcome.skipped):,}.")
    classes = counted(len(database.classes), "class", "classes")
    say(f"{database.name} holds {counted(database.image_count, 'image')} in {classes}.")
    section(["class", "images"], [(entry.label, entry.image_count) for entry in database.classes], MAX_LISTED)
