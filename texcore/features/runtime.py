"""Running ONNX models: the one place that chooses onnxruntime's execution providers and threads."""

import functools
import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from texcore.arrays import Floats
from texcore.errors import InputError
from texcore.kernels.threads import is_pooled, thread_count

CPU = "CPUExecutionProvider"
ACCELERATORS = ("CUDA", "MIGraphX", "OpenVINO", "Dml")
"""Used if installed, since only a build that was chosen for one has it. Stock builds also list Core ML and Azure."""
MAX_THREADS_PER_RUN = 4
CONTENTION_SECONDS = 1


@functools.cache
def providers() -> tuple[str, ...]:
    """`TEXCORE_PROVIDERS` in order of preference, or else the installed accelerators. The CPU comes last."""
    import onnxruntime  # slow to import

    installed = {name.removesuffix("ExecutionProvider").lower(): name for name in onnxruntime.get_available_providers()}
    stated = os.environ.get("TEXCORE_PROVIDERS", "").lower().replace("executionprovider", "").replace(",", " ").split()
    if missing := [name for name in stated if name not in installed]:
        raise InputError(
            "provider_unavailable",
            f"TEXCORE_PROVIDERS names {missing[0]}, but this build of onnxruntime has only {', '.join(installed)}.",
        )
    wanted = stated or map(str.lower, ACCELERATORS)
    return tuple(dict.fromkeys([*(installed[name] for name in wanted if name in installed), CPU]))


class Session:
    """Threads may share it. A lone run takes several cores, and runs that are side by side take one each."""

    def __init__(self, model: Callable[[], bytes]) -> None:
        self._model = model
        self._sessions: dict[int, Any] = {}
        self._opening, self._alone = threading.Lock(), threading.Lock()
        self._contended_until = 0.0

    def __call__(self, **inputs: Floats) -> list[Floats]:
        if not self._alone.acquire(blocking=False):
            self._contended_until = time.monotonic() + CONTENTION_SECONDS
            return self._run(1, inputs)
        try:
            shares_cores = is_pooled() or time.monotonic() < self._contended_until
            return self._run(1 if shares_cores else min(thread_count(), MAX_THREADS_PER_RUN), inputs)
        finally:
            self._alone.release()

    def _run(self, threads: int, inputs: Mapping[str, Floats]) -> list[Floats]:
        threads = threads if providers()[0] == CPU else 1
        if threads not in self._sessions:
            with self._opening:
                self._sessions[threads] = self._sessions.get(threads) or _open(self._model(), threads)
        outputs: list[Floats] = self._sessions[threads].run(None, inputs)
        return outputs


def _open(model: bytes, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Its threads sleep between runs.
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # It would keep a plan for every shape of region.
    return onnxruntime.InferenceSession(model, options, providers=providers())
