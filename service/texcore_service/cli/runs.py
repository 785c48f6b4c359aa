"""What lets a command about one image also run over a folder or a database."""

import json
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from texcore_service.cli import options
from texcore_service.cli.outputs import check_writable, show
from texcore_service.cli.terminal import counted, plain, print_json, progress_bar, say, warn, warn_of_files

if TYPE_CHECKING:
    from texcore_service.client import Client
    from texcore_service.client.runs import RunSummary
    from texcore_service.client.tasks import TaskName

ARCHIVE_ENDINGS = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")
DESCRIPTION = "A folder, an archive or --database gives a row per image. Run it again to resume into the same --output."


def add_options(parser: ArgumentParser, output_help: str = "", *, formats: tuple[str, ...] = ()) -> None:
    parser.add_argument("image", metavar="IMAGE", type=Path, nargs="?", help="or a folder or an archive of images")
    options.add_image_fields(parser)
    parser.add_argument("--database", metavar="NAME", help="instead of IMAGE: every image of this database")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=f"a .csv or .jsonl table{output_help}")
    parser.add_argument("--parallel", type=options.count, metavar="N", help="images at a time (default: 4)")
    parser.set_defaults(save=None, format=None)
    if formats:
        parser.add_argument("--save", type=Path, metavar="FOLDER", help="save each image's result there, in --format")
        parser.add_argument(
            "--format", choices=formats, help="of one image's FILE (default: by its ending), or of --save's (png)"
        )


def is_run(arguments: Namespace, *table_endings: str) -> bool:
    """Whether the command is about many images, or its output has one of those endings."""
    _check_source(arguments)
    image = arguments.image
    to_table = arguments.output and arguments.output.suffix.lower() in table_endings
    return bool(
        image is None or to_table or arguments.save or image.is_dir() or image.name.lower().endswith(ARCHIVE_ENDINGS)
    )


def run(client: Client, arguments: Namespace, task: TaskName, model: str | None, **fields: Any) -> None:
    """Without `--output`, the table goes to stdout once it is whole."""
    from texcore_service.client import ServiceError

    _check_source(arguments)
    check_writable(arguments.output)
    fields |= options.given(arguments, "database", "save", "format", "parallel", *options.IMAGE_FIELDS)
    with tempfile.TemporaryDirectory() as scratch:
        output = arguments.output or Path(scratch, "rows.jsonl" if arguments.json else "rows.csv")
        try:
            with progress_bar() as draw:
                summary = client.run(
                    task, model, arguments.image, output=output, progress=partial(draw, task), **fields
                )
        except KeyboardInterrupt:
            warn(
                "The same command resumes the run." if arguments.output else "Only a run with --output can be resumed."
            )
            raise
        warn_of_files("Skipped", summary.skipped)
        warn_of_files("Failed on", summary.failed)
        if summary.failed and not summary.answered and not summary.kept:
            raise ServiceError("no_answers", f"No image could be answered. The first: {summary.failed[0].reason}")
        if arguments.output:
            show(arguments, summary, _summary)
        else:
            _print_table(output, as_json=arguments.json)


def _check_source(arguments: Namespace) -> None:
    if (arguments.image is None) == (arguments.database is None):
        arguments.usage_error("give either an image, a folder or --database")


def _summary(summary: RunSummary) -> None:
    images = counted(summary.answered + summary.kept + len(summary.failed), "image")
    counts = f"answered {summary.answered:,}, kept {summary.kept:,}, failed {len(summary.failed):,}"
    say(f"Saved {summary.output} with {images}: {counts}.")


def _print_table(path: Path, *, as_json: bool) -> None:
    with path.open(encoding="utf-8", newline="") as lines:
        if as_json:
            print_json(list(map(json.loads, lines)))
        elif sys.stdout.isatty():
            sys.stdout.writelines(f"{plain(line.rstrip())}\n" for line in lines)
        else:
            sys.stdout.writelines(lines)
