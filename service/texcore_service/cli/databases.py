"""`add` and `info`: putting images into a database, and seeing how a file is read."""

from argparse import ArgumentTypeError, Namespace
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
    warn_all,
    warn_of_files,
)

if TYPE_CHECKING:
    from texcore_service.client import Client
    from texcore_service.client.adding import Added
    from texcore_service.replies import Reply
    from texcore_service.replies.images import ImageInfo
    from texcore_service.replies.imports import ImportPlan, ImportResult

MAX_EXAMPLES = 5


def add_commands(commands: Commands) -> None:
    parser = command(commands, add, "add images to a database", "Run it again to send only what is missing or changed.")
    parser.add_argument("database", metavar="DATABASE", help="created if need be")
    parser.add_argument(
        "path", metavar="FOLDER", type=Path, help="class folders or a data set; a zip or tar of that; or one image"
    )
    parser.add_argument("--dry-run", action="store_true", help="show how the folder would be read, and store nothing")
    parser.add_argument("--replace", action="store_true", help="overwrite ids that are stored with other content")
    options.add_pixel_size(parser)
    fix = parser.add_argument_group("corrections").add_argument
    fix("--label", help="the class of one image, or of all the images in a folder")
    fix("--class-level", type=int, metavar="N", help="which folder is the class: 1 outermost, -1 innermost, 0 none")
    fix("--label-column", metavar="NAME", help="the column of a table that holds the class")
    fix("--rename", type=_renaming, action="append", default=[], metavar="OLD=NEW", help="of a class; repeatable")
    fix("--ignore", action="append", metavar="PATTERN", help="paths to pass over, such as '*/thumbs/*'; repeatable")
    fix("--no-pair-masks", dest="pair_masks", action="store_false", help="take a_mask.png and masks/a.png for images")
    fix("--encoding", metavar="NAME", help="of names and tables that are not Unicode, such as cp932 or gbk")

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
    corrections = options.given(arguments, "label", "class_level", "label_column", "ignore", "pair_masks", "encoding")
    corrections["rename"] = dict(arguments.rename)
    with progress_bar() as draw:
        if arguments.dry_run:
            outcome: Reply = client.plan(arguments.path, progress=partial(draw, "reading"), **corrections)
        else:
            corrections |= options.given(arguments, "replace", "pixel_size")
            outcome = client.add(arguments.database, arguments.path, progress=partial(draw, "adding"), **corrections)
    show(arguments, outcome, show_plan if arguments.dry_run else _added)


def _added(outcome: Added) -> None:
    warn_all(outcome.warnings)
    warn_of_files("Skipped", outcome.skipped)
    say(import_counts(outcome, len(outcome.skipped)))
    if outcome.left_out:
        say("What was left out is stored with other content. To overwrite that, add --replace.")
    database, classes = outcome.database, counted(len(outcome.database.classes), "class", "classes")
    say(f"{database.name} holds {counted(database.image_count, 'image')} in {classes}.")
    section(["class", "images"], [(entry.label, entry.image_count) for entry in database.classes], MAX_LISTED)


def import_counts(counts: Added | ImportResult, skipped: int) -> str:
    replaced = f", replaced {counts.replaced:,}" if counts.replaced else ""
    left_out = f", left out {counts.left_out:,}" if counts.left_out else ""
    return f"Added {counts.added:,}, unchanged {counts.unchanged:,}{replaced}{left_out}, skipped {skipped:,}."


def show_plan(plan: ImportPlan) -> None:
    warn_all(plan.warnings)
    say(f"Would add {counted(plan.image_count, 'image')} ({plan.unlabelled_count:,} unlabelled). Nothing was stored.")
    paired = f"With masks {plan.mask_count:,}, annotations {plan.annotation_count:,}, metadata {plan.metadata_count:,}."
    say(f"{paired} Skipped {plan.skipped_count:,}, ignored {plan.ignored_count:,}.")
    for heading, counts in (("class", plan.classes), ("class of shapes", plan.shape_labels)):
        section([heading, "images"], [(entry.label, entry.image_count) for entry in counts], MAX_LISTED)
    section(["split", "images"], list(plan.splits.items()), MAX_LISTED)
    levels = [(level, ", ".join(folders[:MAX_EXAMPLES])) for level, folders in enumerate(plan.folder_levels, 1)]
    section(["--class-level", "folders, such as"], levels if len(levels) > 1 else [])
    images = [(image.id, image.label, image.mask or image.annotations, image.metadata) for image in plan.images]
    section(["image", "class", "paired with", "metadata"], images, MAX_EXAMPLES)
    section(["skipped", "reason"], [(file.name, file.reason) for file in plan.skipped], MAX_LISTED)


def _renaming(text: str) -> tuple[str, str]:
    old, equals, new = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"{text!r} is not OLD=NEW")
    return old, new
