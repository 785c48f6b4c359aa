"""The routes, assembled."""

import functools
from importlib.metadata import version

from fastapi import FastAPI
from prometheus_client import ProcessCollector

from texcore_service.api import (
    anomalies,
    batches,
    comparisons,
    databases,
    edits,
    features,
    health,
    images,
    jobs,
    models,
    pages,
    problems,
    quality,
    queries,
    reference,
    search,
    segment,
)
from texcore_service.api.access import Keys
from texcore_service.api.context import Context
from texcore_service.api.gate import Gate
from texcore_service.api.openapi import complete
from texcore_service.runtime import Runtime


def create_app(runtime: Runtime, keys: Keys) -> FastAPI:
    app = FastAPI(
        title="texcore",
        summary="Finds and labels textures.",
        version=version("texcore"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(problems.EXPECTED, problems.handle),
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.context = context = Context(runtime)
    context.metrics.register(health.Gauges(context))
    ProcessCollector(registry=context.metrics)
    app.add_middleware(Gate, keys=keys, metrics=context.metrics)
    for resource in (
        queries,
        anomalies,
        batches,
        search,
        features,
        segment,
        databases,
        images,
        edits,
        models,
        quality,
        comparisons,
        jobs,
        health,
        reference,
        pages,
    ):
        app.include_router(resource.router)
    inferred = app.openapi
    app.openapi = functools.cache(lambda: complete(inferred()))  # type: ignore[method-assign]
    return app
