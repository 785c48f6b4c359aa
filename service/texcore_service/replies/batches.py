"""One query's answers for many images."""

from texcore_service.replies.base import Problem, Reply


class Outcome[T](Reply):
    answer: T | None = None
    error: Problem | None = None


class Batch[T](Reply):
    results: list[Outcome[T]]
    """One for each image, in order, with an `answer` or an `error`."""
