"""The client: a method for each thing that the service does, and those that work through whole folders."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from texcore_service.client.databases import DatabaseCalls
from texcore_service.client.models import ModelCalls
from texcore_service.client.queries import QueryCalls
from texcore_service.client.studies import StudyCalls

if TYPE_CHECKING:
    from texcore_service.client.adding import Added
    from texcore_service.client.runs import RunSummary
    from texcore_service.client.tasks import TaskName
    from texcore_service.replies.imports import ImportPlan

DEFAULT_PARALLEL = 4


class Client(QueryCalls, DatabaseCalls, ModelCalls, StudyCalls):
    """`url` and `key` default to TEXCORE_URL and TEXCORE_API_KEY. Threads may share one client.

    An image or mask is a path, bytes, a binary file or a NumPy array. A region is a JSON value, its text, or a path.
    `**fields` go to the route as they are: `select`, `page`, `bands`, `class_names`, `image_id` or `database`.
    """

    def add(
        self,
        database: str,
        path: str | os.PathLike[str],
        label: str | None = None,
        *,
        replace: bool = False,
        pixel_size: float | None = None,
        progress: Callable[[float], object] = lambda share: None,
        **corrections: object,
    ) -> Added:
        """Send what the database lacks of a folder, an archive or one image. Creates the database if need be.

        An id that is stored with other content is left out, or with `replace`, overwritten under its old metadata.
        `label` overrides the class folders, and "" leaves the images unlabelled. `corrections` are those of an archive,
        such as `class_level` or `encoding`. `progress` is given 0 to 1.
        """
        from texcore_service.client.adding import Adding
        from texcore_service.client.folders import checked_corrections

        adding = Adding(self, database, replace, pixel_size, progress)
        return adding.add(Path(path), checked_corrections({"label": label, **corrections}))

    def plan(
        self,
        path: str | os.PathLike[str],
        label: str | None = None,
        *,
        progress: Callable[[float], object] = lambda share: None,
        **corrections: object,
    ) -> ImportPlan:
        """A dry run of `add`: the classes, what is paired, and what is skipped and why. Nothing is sent."""
        from texcore_service.client.adding import plan
        from texcore_service.client.folders import checked_corrections

        return plan(Path(path), checked_corrections({"label": label, **corrections}), progress)

    def run(
        self,
        task: TaskName,
        model: str | None,
        folder: str | os.PathLike[str] | None = None,
        *,
        output: str | os.PathLike[str],
        database: str | None = None,
        save: str | os.PathLike[str] | None = None,
        parallel: int = DEFAULT_PARALLEL,
        progress: Callable[[float], object] = lambda share: None,
        **fields: object,
    ) -> RunSummary:
        """Do a task on every image of a folder, an archive or a `database`, into a .csv or .jsonl file.

        Rows that `output` already has from the same model, fields and files are kept. An image that fails gets a row
        with its error. `save` is a folder for each image's result in `format`. `progress` is given 0 to 1.
        """
        from texcore_service.client.runs import Run

        given = {name: value for name, value in fields.items() if value is not None}
        run = Run(self, task, model, given, Path(output), Path(save) if save else None, parallel, progress)
        if folder is not None and database is None:
            return run.over_folder(Path(folder))
        if database is not None and folder is None:
            return run.over_database(database)
        raise TypeError("Give either a folder or a database.")
