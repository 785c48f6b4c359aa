"""Comparing methods, evaluating a model, and auditing labels."""

from collections.abc import Sequence
from typing import Literal

from texcore_service.client.calls import Values, path_name
from texcore_service.client.jobs import JobCalls, OnProgress
from texcore_service.replies import Job
from texcore_service.replies.quality import Audit, Evaluation


class StudyCalls(JobCalls):
    def start_comparison(
        self,
        database: str,
        methods: Sequence[str | Values] | None = None,
        protocol: str = "cross-validation",
        params: Values | None = None,
        seed: int = 0,
    ) -> Job:
        fields = {"database": database, "methods": methods, "protocol": protocol, "params": params, "seed": seed}
        return self._read(Job, self._post_json("/comparisons", repeatable=True, **fields))

    def compare(
        self,
        database: str,
        methods: Sequence[str | Values] | None = None,
        protocol: str = "cross-validation",
        params: Values | None = None,
        seed: int = 0,
        *,
        progress: OnProgress | None = None,
    ) -> Job:
        """The finished job: `result["rows"]` holds the scores, and `report` takes its `id`."""
        return self.wait(self.start_comparison(database, methods, protocol, params, seed), progress)

    def report(self, job_id: str, format: Literal["html", "csv"] = "html") -> bytes:
        file = {"html": "report.html", "csv": "rows.csv"}[format]
        return self._download(f"/comparisons/{path_name(job_id)}/{file}")

    def start_evaluation(self, model: str, database: str) -> Job:
        return self._read(Job, self._post_json("/evaluations", model=model, database=database))

    def evaluate(self, model: str, database: str, *, progress: OnProgress | None = None) -> Evaluation:
        """Score a trained model on the labelled images of another database."""
        return Evaluation.model_validate(self.wait(self.start_evaluation(model, database), progress).result)

    def start_audit(self, model: str, database: str | None = None) -> Job:
        return self._read(Job, self._post_json("/audits", model=model, database=database))

    def audit(self, model: str, database: str | None = None, *, progress: OnProgress | None = None) -> Audit:
        """Likely wrong labels and duplicates, by default in the model's own database."""
        return Audit.model_validate(self.wait(self.start_audit(model, database), progress).result)
