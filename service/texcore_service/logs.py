"""One stream of structured logs: JSON lines, or plain text on a terminal."""

import logging
import sys

import structlog
from structlog.typing import Processor


def configure_logs() -> None:
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        structlog.processors.format_exc_info,
    ]
    render: Processor = (
        structlog.dev.ConsoleRenderer(repr_native_str=True, exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        [*shared, render], logger_factory=structlog.WriteLoggerFactory(sys.stderr), cache_logger_on_first_use=True
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[libraries], level=logging.WARNING, force=True)
    logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # it remarks on every odd colour profile
    logging.captureWarnings(True)
