"""Where a command's result goes: to the terminal, as JSON, or into a file."""

import errno
import os
from argparse import Namespace
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from texcore_service.cli.terminal import print_json, say

if TYPE_CHECKING:
    from texcore_service.replies import Reply


def show(arguments: Namespace, reply: Reply, view: Callable[[Any], None]) -> None:
    if arguments.json:
        print_json(reply.model_dump(mode="json"))
    else:
        view(reply)


def check_writable(output: Path | None, *inputs: object) -> None:
    """Before the work, not after it."""
    if output is None:
        return
    if output.is_dir() or not os.access(output if output.exists() else output.parent, os.W_OK):
        raise OSError(errno.EACCES, "No file can be written there", str(output))
    if output.exists() and any(isinstance(path, Path) and output.samefile(path) for path in inputs):
        raise OSError(errno.EEXIST, "That is also an input, so choose another name for the result", str(output))


def format_of(arguments: Namespace, format_of_ending: Mapping[str, str]) -> Any:
    """The format of one image's result, from `--format` or the ending of `--output`, which is checked."""
    output = arguments.output
    format = arguments.format or (format_of_ending.get(output.suffix.lower()) if output else "json")
    if format is None:
        arguments.usage_error(f"name a file that ends in {', '.join(format_of_ending)}, or give --format")
    if format != "json" and not output:
        arguments.usage_error(f"--format {format} needs --output FILE")
    check_writable(output, *(value for name, value in vars(arguments).items() if name != "output"))
    return format


def show_or_save(arguments: Namespace, result: Any, format: str, view: Callable[[Any], None]) -> None:
    """`result` is a reply, or a file's bytes."""
    if not (output := arguments.output):
        show(arguments, result, view)
        return
    output.write_bytes(result if isinstance(result, bytes) else result.model_dump_json().encode())
    if arguments.json:
        print_json({"output": str(output), "format": format})
    else:
        say(f"Saved {output} ({format}).")
