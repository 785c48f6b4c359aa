"""Liveness, readiness and Prometheus metrics."""

from collections.abc import Iterator
from contextlib import suppress

import sqlalchemy as sa
from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from texcore_service.api.context import Context, Service
from texcore_service.api.openapi import file_reply
from texcore_service.errors import RefusedError
from texcore_service.replies import Health
from texcore_service.store import OUTAGES, tables

router = APIRouter(tags=["operation"])


class Gauges(Collector):
    def __init__(self, context: Context) -> None:
        self._context = context

    def collect(self) -> Iterator[GaugeMetricFamily]:
        context = self._context
        yield GaugeMetricFamily("texcore_computing_requests", "Requests computing or waiting to", context.computing)
        yield GaugeMetricFamily("texcore_model_cache_bytes", "Loaded models and indexes", context.runtime.models.nbytes)
        with suppress(*OUTAGES), context.store.read() as connection:
            for table in (tables.jobs, tables.tasks):
                gauge = GaugeMetricFamily(f"texcore_{table.name}", f"All {table.name}, by state", labels=["state"])
                counts = connection.execute(sa.select(table.c.state, sa.func.count()).group_by(table.c.state))
                for state, count in {"queued": 0, "running": 0, **{row[0]: row[1] for row in counts}}.items():
                    gauge.add_metric([state], count)
                yield gauge


@router.get("/health/live")
async def live() -> Health:
    """The process answers."""
    return Health()


@router.get("/health/ready")
def ready(context: Service) -> Health:
    """Queries can be answered at full speed."""
    if not context.runtime.ready.is_set() or context.runtime.closing.is_set():
        raise RefusedError(503, "not_ready", "The service is warming up or shutting down.")
    with context.store.read() as connection:
        connection.execute(sa.select(1))
    return Health()


@router.get("/metrics", **file_reply("text/plain"))
def metrics(context: Service) -> Response:
    return Response(generate_latest(context.metrics), media_type=CONTENT_TYPE_LATEST)
