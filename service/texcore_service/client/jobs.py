"""Following and cancelling jobs."""

from collections.abc import Callable, Iterator

from texcore_service import replies
from texcore_service.client.calls import Calls, path_name
from texcore_service.client.connection import JobError
from texcore_service.replies import Job, JobKind, JobState

OnProgress = Callable[[Job], object]
"""Called with a job when it is accepted, about twice a second while it runs, and when it ends."""

PROGRESS_SECONDS = 0.5


class JobCalls(Calls):
    def job(self, id: str, wait: float = 0) -> Job:
        return self._get(Job, f"/jobs/{path_name(id)}", wait=wait)

    def jobs(self, state: JobState | None = None, kind: JobKind | None = None) -> Iterator[replies.JobSummary]:
        """Newest first."""
        return self._list(replies.Page[replies.JobSummary], "/jobs", state=state, kind=kind)

    def wait(self, job: Job | str, progress: OnProgress | None = None) -> Job:
        """The job once it has succeeded. Raises `JobError` if it fails or is cancelled."""
        job = self.job(job) if isinstance(job, str) else job
        while True:
            if progress:
                progress(job)
            if job.state == "succeeded":
                return job
            if job.state in ("failed", "cancelled"):
                raise JobError.of(job)
            job = self.job(job.id, PROGRESS_SECONDS if progress else self._poll_seconds)

    def cancel(self, job_id: str) -> Job:
        return self._read(Job, self._connection.send("POST", f"/jobs/{path_name(job_id)}/cancel"))

    def delete_job(self, id: str) -> None:
        self._delete(f"/jobs/{path_name(id)}")
