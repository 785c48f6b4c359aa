"""Starting with no compiled kernels, restarting, and each method's first query. The textures are synthetic."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Row, best_times, once
from tests.support.api import ok, texture_files, unseen
from tests.support.processes import Service, eventually
from texcore.kernels.threads import thread_count
from texcore.methods.registry import METHODS


def run(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        kernels = Path(scratch, "kernels")
        service = Service(Path(scratch), threads=thread_count(), NUMBA_CACHE_DIR=kernels)
        seconds, api, image = once(service.start), service.api, unseen("brick")
        try:
            yield Row("First start, until ready", seconds)
            seconds += once(lambda: eventually(lambda: "kernels compiled" in service.log.read_text(), 600))
            compiled = set(kernels.rglob("*.nbc"))
            yield Row("First start, until every kernel is compiled", seconds, note=f"{len(compiled)} kernels")
            database = api.database(texture_files())
            for method in reversed(METHODS):
                api.train(database, method, method=method)
            service.stop()
            yield Row("Restart, until ready", once(service.start), note="it loads the three newest models")
            queries = [("/classify-region", method) for method in METHODS] + [("/segment", "default")]
            for route, method in queries:
                ask = partial(api.form, route, model=method, image=image, region=[[2, 3], [60, 8], [50, 61], [5, 55]])
                first = once(lambda ask=ask: ok(ask()))
                yield Row(f"First {route}, {method}", first, note=f"then {best_times(ask)[0] * 1e3:.1f} ms")
            if late := set(kernels.rglob("*.nbc")) - compiled:
                raise RuntimeError(f"Kernels were compiled after the warm-up: {sorted(late)}")
        finally:
            service.stop()
