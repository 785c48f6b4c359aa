"""What the commands that call the service share: how one is declared, common options, and the types of values."""

import argparse
import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from texcore_service.client import Client

type Commands = argparse._SubParsersAction[ArgumentParser]

SETTINGS = "TEXCORE_URL says where it is (default: http://127.0.0.1:8000), and TEXCORE_API_KEY holds its key."
LAYER_FIELDS = ("page", "bands", "level", "pixel_size")
IMAGE_FIELDS = ("region", "mask", "select", *LAYER_FIELDS)
METRES_PER_UNIT = {"nm": 1e-9, "um": 1e-6, "µm": 1e-6, "μm": 1e-6, "mm": 1e-3, "cm": 1e-2, "km": 1e3, "m": 1}


def command(
    commands: Commands, action: Callable[[Client, Namespace], None], summary: str, more: str = ""
) -> ArgumentParser:
    """A subcommand with the name of its `action`."""
    description = f"{summary[0].upper()}{summary[1:]}. {more}"
    parser = commands.add_parser(
        action.__name__, help=summary, description=description, epilog=f"Calls the service. {SETTINGS}"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON value and nothing else")
    parser.set_defaults(run=_run, action=action, usage_error=parser.error)
    return parser


def _run(arguments: Namespace) -> None:
    from texcore_service.cli.running import run

    sys.exit(run(arguments))


def given(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="name, or name@3 for one version")


def add_image_fields(parser: ArgumentParser) -> None:
    """Those of `IMAGE_FIELDS`."""
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--region", type=region, help="[[x,y],...], other JSON, or a GeoJSON, COCO or LabelMe file")
    where.add_argument("--bbox", dest="region", type=bbox, metavar="X,Y,W,H", help="a box, from the top left")
    where.add_argument("--mask", type=Path, metavar="FILE", help="an image that is black outside the region")
    parser.add_argument("--select", metavar="LABEL", help="which shape or label, if the region or mask has several")
    add_layer_fields(parser)


def add_layer_fields(parser: ArgumentParser) -> None:
    """Those of `LAYER_FIELDS`."""
    parser.add_argument("--page", type=int, metavar="N", help="which page of a stack, from 0")
    parser.add_argument("--bands", type=integers, metavar="B,B,...", help="which channels, from 0 (default: all)")
    parser.add_argument("--level", type=int, metavar="N", help="which level of a pyramid, from 0")
    add_pixel_size(parser)


def add_pixel_size(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--pixel-size", type=metres, metavar="LENGTH", help="such as 0.25um, 2mm or 0.3m (default: what the file says)"
    )


def add_annotations(parser: ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--annotations",
        type=Path,
        metavar="FILE",
        help=f"{purpose}: a label image, LabelMe, GeoJSON, COCO, VOC or YOLO",
    )
    parser.add_argument("--class-names", type=names, metavar="A,B,...", help="the labels of its values 0, 1, 2...")


def add_params(parser: ArgumentParser, which: str) -> None:
    parser.add_argument(
        "-p", "--param", action="append", type=setting, default=[], metavar="NAME=VALUE", help=f"a parameter {which}"
    )


def add_filter(parser: ArgumentParser) -> None:
    parser.add_argument("--filter", type=json_value, metavar="JSON", help='which references may match: {"site": "b"}')


def add_seed(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="default: 0")


def add_no_wait(parser: ArgumentParser) -> None:
    parser.add_argument("--no-wait", action="store_true", help="print the job and leave it running")


def json_value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not JSON ({error}); put it in single quotes") from None


def region(text: str) -> str | Path:
    if os.path.exists(text):  # noqa: PTH110  (`Path.exists` raises for a long outline)
        return Path(text)
    if not text.lstrip().startswith(("[", "{")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a file, nor JSON like [[0,0],[9,0],[9,9]]; or use --bbox")
    return text


def setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def integers(text: str) -> list[int]:
    try:
        return [int(number) for number in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not whole numbers with commas between") from None


def bbox(text: str) -> dict[str, list[int]]:
    return {"bbox": integers(text)}


def metres(text: str) -> float:
    """A bare number is in metres, as in the API."""
    unit = next((unit for unit in METRES_PER_UNIT if text.endswith(unit)), "m")
    try:
        return float(f"{float(text.removesuffix(unit)) * METRES_PER_UNIT[unit]:.12g}")
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a length like 0.25um, 2mm or 0.3m") from None


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a count from 1")
    return int(text)
