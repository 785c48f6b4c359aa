"""Comparing methods."""

from collections.abc import Sequence
from typing import Literal

from texcore_service.client.calls import Values, path_name
from texcore_service.client.jobs import JobCalls, OnProgress
from texcore_service.replies import Job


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
