"""Training, listing and moving models."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from texcore_service import replies
from texcore_service.client.calls import Values, path_name
from texcore_service.client.forms import File
from texcore_service.client.jobs import JobCalls, OnProgress
from texcore_service.replies import Job, ModelVersion


class ModelCalls(JobCalls):
    def start_training(
        self,
        database: str,
        name: str,
        method: str | None = None,
        params: Values | None = None,
        seed: int = 0,
        *,
        heads: Sequence[str] | None = None,
    ) -> Job:
        """`heads` (pixels, anomalies) are fitted at once. Any other is fitted when it is first needed."""
        fields = {"database": database, "name": name, "method": method, "params": params, "seed": seed, "heads": heads}
        return self._read(Job, self._post_json("/models", repeatable=True, **fields))

    def train(
        self,
        database: str,
        name: str,
        method: str | None = None,
        params: Values | None = None,
        seed: int = 0,
        *,
        heads: Sequence[str] | None = None,
        progress: OnProgress | None = None,
    ) -> ModelVersion:
        job = self.wait(self.start_training(database, name, method, params, seed, heads=heads), progress)
        return ModelVersion.model_validate(job.result)

    def model(self, model: str) -> ModelVersion:
        return self._get(ModelVersion, f"/models/{path_name(model)}")

    def models(self, name: str | None = None, database: str | None = None) -> Iterator[ModelVersion]:
        return self._list(replies.Page[ModelVersion], "/models", name=name, database=database)

    def delete_model(self, model: str) -> None:
        self._delete(f"/models/{path_name(model)}")

    def export_model(self, model: str, path: str | os.PathLike[str], *, fit_heads: bool = True) -> None:
        """Waits for the heads that have not been fitted, or without `fit_heads`, leaves them out."""
        Path(path).write_bytes(self._download(f"/models/{path_name(model)}/export", fit_heads=fit_heads))

    def import_model(
        self, name: str, file: File, database: str | None = None, *, progress: OnProgress | None = None
    ) -> ModelVersion:
        job = self._read(Job, self._post("/model-imports", name=name, file=file, database=database))
        return ModelVersion.model_validate(self.wait(job, progress).result)

    def vectors(self, model: str) -> Iterator[replies.Vector]:
        with self._connection.stream(f"/models/{path_name(model)}/vectors") as response:
            rest = b""
            for chunk in response.iter_bytes():  # `iter_lines` also splits at separators that a label may hold
                *lines, rest = (rest + chunk).split(b"\n")
                yield from map(replies.Vector.model_validate_json, lines)
