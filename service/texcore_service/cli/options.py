"""The arguments of the commands that call the service."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

SETTINGS = "TEXCORE_URL says where it is (default: http://127.0.0.1:8000), and TEXCORE_API_KEY holds its key."
SEGMENT_FORMATS = ("overlay", "png", "confidence", "geojson", "coco", "json")


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    def command(name: str, summary: str, more: str = "") -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}. {more}"
        parser = commands.add_parser(
            name, help=summary, description=description, epilog=f"Calls the service. {SETTINGS}"
        )
        parser.add_argument("--json", action="store_true", help="print one JSON value and nothing else")
        parser.set_defaults(run=_run, command=name, usage_error=parser.error)
        return parser

    _add(command("add", "add images to a database", "Run it again to send only what is missing or changed."))
    _train(command("train", "train a model on a database"))
    _classify(command("classify", "classify an image or a region of it"))
    _segment(command("segment", "label every pixel of an image"))
    _compare(command("compare", "compare methods on a database"))
    _jobs(command("jobs", "list, follow or cancel jobs"))


def _run(arguments: argparse.Namespace) -> None:
    from texcore_service.cli.running import run

    sys.exit(run(arguments))


def _add(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("database", metavar="DATABASE", help="created if need be")
    parser.add_argument(
        "path", metavar="FOLDER", type=Path, help="holds a folder for each class; or a zip or tar of that; or one image"
    )
    parser.add_argument("--label", help="the class of one image, or of all the images in a folder")


def _train(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("database", metavar="DATABASE")
    parser.add_argument("--name", metavar="MODEL", help="default: the database's; a name in use gets a new version")
    parser.add_argument("--method", metavar="M", help="such as patchnet or ftcm; GET /methods lists them all")
    _params(parser, "of the method, such as rotation_invariant=true")
    _job(parser)


def _classify(parser: argparse.ArgumentParser) -> None:
    _query(parser)
    parser.add_argument("--top-k", type=int, metavar="K", help="how many classes and matches (default: 5)")
    parser.add_argument("--filter", type=_json, metavar="JSON", help='which references may match: {"site": "b"}')
    _params(parser, "of the search, such as min_score=0.5")


def _segment(parser: argparse.ArgumentParser) -> None:
    _query(parser)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="save the result instead of listing areas")
    parser.add_argument(
        "--format",
        choices=SEGMENT_FORMATS,
        help="of FILE; png holds class indices (default: overlay for .png, geojson for .geojson, json for .json)",
    )
    _params(parser, "of the segmenter, such as sigma=8")


def _compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("database", metavar="DATABASE")
    parser.add_argument(
        "--method",
        "--methods",
        dest="methods",
        action="extend",
        nargs="+",
        type=_candidates,
        metavar="M",
        help="names, or JSON objects with a grid of parameters",
    )
    parser.add_argument(
        "--protocol", default="cross-validation", help="cross-validation (the default), irregular-regions or mosaics"
    )
    _params(parser, "of the protocol, such as folds=3")
    _reports(parser)
    _job(parser)


def _jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", nargs="?", help="show this job")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--wait", action="store_true", help="follow the job until it ends")
    action.add_argument("--cancel", action="store_true", help="cancel the job")
    _reports(parser)
    parser.add_argument("--state", help="list only those that are queued, running, succeeded, failed or cancelled")
    parser.add_argument("--limit", type=_count, default=20, metavar="N", help="list the newest N (default: 20)")


def _query(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="name, or name@3 for one version")
    parser.add_argument("image", metavar="IMAGE", type=Path)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--region", type=_region, help="[[x,y],...], other JSON, or a GeoJSON, COCO or LabelMe file")
    where.add_argument("--bbox", dest="region", type=_bbox, metavar="X,Y,W,H", help="a box, from the top left")
    where.add_argument("--mask", type=Path, metavar="FILE", help="an image that is black outside the region")
    parser.add_argument("--select", metavar="LABEL", help="which shape or label, if the region or mask has several")
    parser.add_argument("--page", type=int, metavar="N", help="which page of a stack, from 0")
    parser.add_argument("--bands", type=_integers, metavar="R,G,B", help="one or three bands, from 0")


def _params(parser: argparse.ArgumentParser, which: str) -> None:
    parser.add_argument(
        "-p", "--param", action="append", type=_param, default=[], metavar="NAME=VALUE", help=f"a parameter {which}"
    )


def _reports(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", type=Path, metavar="FILE", help="save the comparison as an HTML page")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="save the comparison's rows")


def _job(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    parser.add_argument("--no-wait", action="store_true", help="print the job and leave it running")


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not JSON ({error}); put it in single quotes") from None


def _candidates(text: str) -> list[Any]:
    return [_json(text)] if text.lstrip().startswith("{") else text.replace(",", " ").split()


def _region(text: str) -> str | Path:
    if os.path.exists(text):  # noqa: PTH110  (`Path.exists` raises for a long outline)
        return Path(text)
    if not text.lstrip().startswith(("[", "{")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a file, nor JSON like [[0,0],[9,0],[9,9]]; or use --bbox")
    return text


def _param(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _integers(text: str) -> list[int]:
    try:
        return [int(number) for number in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not whole numbers with commas between") from None


def _bbox(text: str) -> dict[str, list[int]]:
    return {"bbox": _integers(text)}


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a count")
    return int(text)
