"""`classify`, `describe`, `features` and `search`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from texcore_service.cli import options, runs
from texcore_service.cli.options import Commands, command
from texcore_service.cli.outputs import show
from texcore_service.cli.terminal import (
    counted,
    say,
    section,
    table,
    warn,
    warn_all,
)

if TYPE_CHECKING:
    from texcore_service.client import Client
    from texcore_service.replies import Classification
    from texcore_service.replies.queries import SearchResults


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

    parser = command(commands, features, "measure Haralick and other named features, as a table", runs.DESCRIPTION)
    runs.add_options(parser)
    options.add_annotations(parser, "a row for each of its regions")
    parser.add_argument(
        "--kinds", type=options.names, metavar="A,B", help="of haralick, sumdiff, wavelet (default: all)"
    )
    options.add_params(parser, "of one kind, such as haralick='{\"levels\": 32}'")

    parser = command(commands, search, "find the references that are most like some examples")
    options.add_model(parser)
    parser.add_argument("images", metavar="IMAGE", type=Path, nargs="*", help="liked examples")
    options.add_image_fields(parser)
    for flag, kind, metavar, meaning in (
        ("--like-id", str, "ID", "a liked stored image"),
        ("--unlike", Path, "IMAGE", "an unliked image"),
        ("--unlike-id", str, "ID", "an unliked stored image"),
    ):
        parser.add_argument(
            flag, type=kind, action="append", default=[], metavar=metavar, help=f"{meaning}; repeatable"
        )
    options.add_filter(parser)
    parser.add_argument("--top-k", type=int, metavar="K", help="matches on a page (default: 10)")
    parser.add_argument("--cursor", help="from the page before")
    parser.add_argument("--min-score", type=float, metavar="S", help="leave out matches that score lower")
    parser.add_argument("--one-per-picture", action="store_true", help="only the best region of an annotated picture")


def classify(client: Client, arguments: Namespace) -> None:
    fields: dict[str, Any] = options.given(arguments, "top_k", "filter") | {"params": dict(arguments.param) or None}
    if runs.is_run(arguments) or arguments.output:
        runs.run(client, arguments, "classify", arguments.model, **fields)
    else:
        fields |= options.given(arguments, *options.IMAGE_FIELDS)
        show(arguments, client.classify(arguments.model, arguments.image, **fields), _classification)


def describe(client: Client, arguments: Namespace) -> None:
    runs.run(client, arguments, "describe", arguments.model)


def search(client: Client, arguments: Namespace) -> None:
    like = [{"image": path} for path in arguments.images] + [{"image_id": id} for id in arguments.like_id]
    unlike = [*arguments.unlike, *({"image_id": id} for id in arguments.unlike_id)]
    if not like:
        arguments.usage_error("give an IMAGE or --like-id")
    if len(like) > 1 and (arguments.region or arguments.mask):
        arguments.usage_error("a region or mask goes with one liked example")
    like = [example | options.given(arguments, *options.IMAGE_FIELDS) for example in like]
    fields = options.given(arguments, "filter", "top_k", "cursor", "min_score", "one_per_picture")
    show(arguments, client.search(arguments.model, like, unlike, **fields), _matches)


def _matches(found: SearchResults) -> None:
    warn_all(found.warnings)
    if not found.matches:
        say("No matches.")
    table(
        ["match", "class", "score", "box", "metadata"],
        [
            (match.id, match.label, f"{match.score:.3f}", ",".join(map(str, match.bbox)), match.metadata)
            for match in found.matches
        ],
    )
    if found.next_cursor:
        warn(f"For the next page, add --cursor {found.next_cursor}")


def features(client: Client, arguments: Namespace) -> None:
    fields = options.given(arguments, "annotations", "class_names", "kinds")
    runs.run(client, arguments, "features", None, params=dict(arguments.param) or None, **fields)


def _classification(answer: Classification) -> None:
    warn_all(answer.warnings)
    x, y, width, height = answer.region.bbox
    verdict = "No label" if answer.label is None else answer.label
    say(f"{verdict} ({answer.model}, {counted(answer.region.pixels, 'pixel')} in {width} x {height} at {x},{y})")
    section(["class", "probability"], [(entry.label, f"{entry.probability:.3f}") for entry in answer.classes])
    section(["match", "class", "score"], [(match.id, match.label, f"{match.score:.3f}") for match in answer.matches])
