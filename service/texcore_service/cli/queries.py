"""`classify` and `describe`."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from texcore_service.cli import options, runs
from texcore_service.cli.options import Commands, command
from texcore_service.cli.outputs import show
from texcore_service.cli.terminal import (
    counted,
    say,
    section,
    warn_all,
)

if TYPE_CHECKING:
    from texcore_service.client import Client
    from texcore_service.replies import Classification


def add_commands(commands: Commands) -> None:
    parser = command(commands, classify, "classify a region, an image or a folder", runs.DESCRIPTION)
    options.add_model(parser)
    runs.add_options(parser)
    parser.add_argument(
        "--top-k", type=int, metavar="K", help="how many classes and matches (default: 5; 3 in a table)"
    )
    options.add_filter(parser)
    options.add_params(parser, "of the search, such as min_score=0.5")

    parser = command(commands, describe, "give the vectors of images, as a table", runs.DESCRIPTION)
    options.add_model(parser)
    runs.add_options(parser)


def classify(client: Client, arguments: Namespace) -> None:
    fields: dict[str, Any] = options.given(arguments, "top_k", "filter") | {"params": dict(arguments.param) or None}
    if runs.is_run(arguments) or arguments.output:
        runs.run(client, arguments, "classify", arguments.model, **fields)
    else:
        fields |= options.given(arguments, *options.IMAGE_FIELDS)
        show(arguments, client.classify(arguments.model, arguments.image, **fields), _classification)


def describe(client: Client, arguments: Namespace) -> None:
    runs.run(client, arguments, "describe", arguments.model)


def _classification(answer: Classification) -> None:
    warn_all(answer.warnings)
    x, y, width, height = answer.region.bbox
    verdict = "No label" if answer.label is None else answer.label
    say(f"{verdict} ({answer.model}, {counted(answer.region.pixels, 'pixel')} in {width} x {height} at {x},{y})")
    section(["class", "probability"], [(entry.label, f"{entry.probability:.3f}") for entry in answer.classes])
    section(["match", "class", "score"], [(match.id, match.label, f"{match.score:.3f}") for match in answer.matches])
