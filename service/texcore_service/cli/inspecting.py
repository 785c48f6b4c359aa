"""`defects`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from texcore_service.cli import options, runs
from texcore_service.cli.options import Commands, command
from texcore_service.cli.outputs import format_of, show_or_save
from texcore_service.cli.terminal import MAX_LISTED, say, section, warn_all

if TYPE_CHECKING:
    from texcore_service.client import Client
    from texcore_service.replies.anomalies import Anomalies

FORMATS = ("overlay", "png", "geojson", "json")
FORMAT_OF_ENDING = {".png": "overlay", ".geojson": "geojson", ".json": "json"}


def add_commands(commands: Commands) -> None:
    parser = command(commands, defects, "find defects in an image or a folder", runs.DESCRIPTION)
    options.add_model(parser)
    runs.add_options(parser, "; or one image's .png (overlay), .geojson or .json", formats=FORMATS)
    parser.add_argument(
        "--false-alarm-rate", type=float, metavar="R", help="the share of sound images that may be called anomalous"
    )


def defects(client: Client, arguments: Namespace) -> None:
    fields = options.given(arguments, "false_alarm_rate")
    if runs.is_run(arguments, ".csv", ".jsonl"):
        runs.run(client, arguments, "defects", arguments.model, **fields)
        return
    format = format_of(arguments, FORMAT_OF_ENDING)
    fields |= options.given(arguments, *options.IMAGE_FIELDS)
    fields["include_map"] = bool(arguments.json or arguments.output)
    show_or_save(
        arguments, client.defects(arguments.model, arguments.image, format=format, **fields), format, _decision
    )


def _decision(found: Anomalies) -> None:
    warn_all(found.warnings)
    verdict = "Anomalous" if found.anomalous else "Sound"
    say(f"{verdict} ({found.model}, score {found.score:.3f}, threshold {found.threshold:.3f})")
    rows = [(",".join(map(str, defect.bbox)), defect.area, f"{defect.score:.3f}") for defect in found.defects]
    section(["box", "pixels", "score"], rows, MAX_LISTED)
